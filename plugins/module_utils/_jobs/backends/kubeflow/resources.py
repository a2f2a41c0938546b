# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Where the Training Operator's kinds of job differ."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ...._core.errors import InputError
from ...._kube.resources import Object
from ...._pods.templates import field_variable
from ...._programs.common.names import RUN_VARIABLE
from ...model.workload import Decides, Network, Workload
from .backend import LABEL_PREFIX, Kubeflow

_INDEX_VARIABLE = "KUBETRAIN_INDEX"


class TFJobs(Kubeflow):
    """The operator connects the pods."""

    def __init__(self, replica_types: Mapping[str, str]) -> None:
        super().__init__("TFJob", "tf", replica_types)

    def review(self, workload: Workload) -> Iterator[str]:
        groups = workload.groups
        awaited = [group.role for group in groups if group.decides is Decides.ALL and group.role != "worker"]
        if awaited:
            raise InputError(f"The operator cannot wait for the {awaited[0]}. Remove that, or use backend: native.")
        deciders = [group.role for group in groups if group.decides]
        if len(deciders) > 1:
            raise InputError(
                f"success_policy: the operator lets the {deciders[0]} alone decide. Remove it, or use backend: native."
            )
        yield from super().review(workload)

    def decides(self, spec: Object) -> Decides:
        return Decides.ALL if spec.get("successPolicy") == "AllWorkers" else Decides.FIRST

    def own_fields(self, workload: Workload) -> Object:
        return {
            "successPolicy": "AllWorkers" if any(group.decides is Decides.ALL for group in workload.groups) else None,
            "enableDynamicWorker": any(group.resizable for group in workload.groups) or None,
        }


class PyTorchJobs(Kubeflow):
    """Only a job without a Master waits for every pod, and the operator tells its pods nothing of each other."""

    pod_variables = (field_variable(_INDEX_VARIABLE, f"metadata.labels['{LABEL_PREFIX}replica-index']"),)

    def __init__(self, replica_types: Mapping[str, str]) -> None:
        super().__init__("PyTorchJob", "pytorch", replica_types)

    def review(self, workload: Workload) -> Iterator[str]:
        if self.flat:
            raise InputError("This cluster's PyTorchJob operator is older than Kubeflow 1.4. Use backend: native.")
        leader, *others = workload.groups
        if others or leader.resizable:
            decider = f"its {leader.role}" if others else "any one of its pods"
            yield (
                f"The operator ends {workload.intent.name} as soon as {decider} has succeeded, while others may still"
                " be saving. To wait for all, use backend: native."
            )
        if workload.intent.pod_count > 1 and not leader.resizable and leader.restart_policy != "Never":
            yield (
                f"The operator restarts a pod of {workload.intent.name} by itself, and its peers only once they have"
                " crashed too. To restart them together, use backend: native."
            )
        yield from super().review(workload)

    def decides(self, spec: Object) -> Decides | None:
        return None if "elasticPolicy" in spec else Decides.ALL

    def network(self, workload: Workload) -> Network:
        """The operator gives each pod a Service of its own name."""
        job = f"$({RUN_VARIABLE})" if workload.intent.timing else workload.intent.name
        hosts = {group.role: f"{job}-{group.role}-{{index}}" for group in workload.groups}
        return Network(f"$({_INDEX_VARIABLE})", hosts, {}, ())

    def own_fields(self, workload: Workload) -> Object:
        limits, slots = workload.groups[0].limits, workload.groups[0].slots
        return {
            "nprocPerNode": slots and str(slots),
            "elasticPolicy": limits and {"minReplicas": limits.minimum, "maxReplicas": limits.maximum},
        }
