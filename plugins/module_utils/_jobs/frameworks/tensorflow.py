# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""TensorFlow: a chief, workers, parameter servers and evaluators that find each other in TF_CONFIG."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar

from ..._core import values
from ..._core.errors import InputError
from ..._core.task import Params
from ..._kube.resources import Object
from ..._pods.builder import build_pod
from ..._pods.settings import pod_settings
from ..._pods.templates import main_container, variable
from ..model.framework import Framework
from ..model.gang import GANG_OPTIONS, Gang, read_gang
from ..model.intent import MAX_REPLICAS, Intent, Role
from ..model.options import ROLE_OPTION, TENSORBOARD_OPTIONS, Options
from ..model.workload import Decides, Group, Network, Restarts, Workload

#: Each role, and TensorFlow's own spelling of it in a TFJob.
ROLES = {"chief": "Chief", "master": "Master", "worker": "Worker", "ps": "PS", "evaluator": "Evaluator"}
PORT = 2222


@dataclass(frozen=True)
class TensorFlowOptions:
    """The fields' names are stored in clusters: never rename one."""

    success_policy: str = "Default"
    enable_dynamic_worker: bool = False
    scheduling_policy: Gang = field(default_factory=Gang)
    operator_fields: Object = field(default_factory=dict)
    wait_for_evaluator: bool = False


class TensorFlow(Framework[TensorFlowOptions]):
    options: ClassVar[Options] = {
        **TENSORBOARD_OPTIONS,
        **dict.fromkeys(ROLES, ROLE_OPTION),
        "success_policy": {"type": "str"},
        "enable_dynamic_worker": {"type": "bool"},
        "wait_for_evaluator": {"type": "bool"},
        **GANG_OPTIONS,
    }
    container = "tensorflow"
    leaders = ("chief", "master", "worker")
    if_cut_off: ClassVar[dict[str, str]] = {"evaluator": "To let it finish, set wait_for_evaluator: true."}

    def read(self, params: Params, subject: str) -> tuple[dict[str, Role], TensorFlowOptions]:
        dynamic = bool(params.get("enable_dynamic_worker"))
        roles = _roles(params, dynamic)
        if "chief" in roles and "master" in roles:
            raise InputError("chief and master are two names for the pod that decides a job. Keep one.")
        decider = self.deciding_role(roles)
        if decider not in roles:
            raise InputError(
                "The job could never finish: give it a chief, a master or a worker with at least 1 replica."
            )
        if roles[decider].pod.restart_policy == "Always":
            raise InputError(f"restart_policy: with Always, {decider} could never finish the job. Use OnFailure.")
        success = values.choice(params.get("success_policy") or "Default", "success_policy", ("Default", "AllWorkers"))
        if (success == "AllWorkers" or dynamic) and "worker" not in roles:
            option = "enable_dynamic_worker" if dynamic else "success_policy"
            raise InputError(f"{option} needs workers. Add a worker role.")
        awaited = bool(params.get("wait_for_evaluator")) and "evaluator" in roles
        if awaited and roles["evaluator"].pod.restart_policy == "Always":
            raise InputError("restart_policy: with Always, the evaluator could never finish the job. Use OnFailure.")
        gang = read_gang(params)
        return roles, TensorFlowOptions(success, dynamic, gang, params.get("operator_fields") or {}, awaited)

    def workload(self, intent: Intent[TensorFlowOptions]) -> Workload:
        leader = self.deciding_role(intent.roles)
        deciders = {leader: Decides.FIRST}
        if intent.own.success_policy == "AllWorkers":
            deciders["worker"] = Decides.ALL
        if intent.own.wait_for_evaluator:
            deciders["evaluator"] = Decides.ALL
        groups = [
            replace(Group.of(intent, role, deciders.get(role)), restarts=_restarts(intent, role), hosts=role == leader)
            for role in intent.roles
        ]
        gang, fields = intent.own.scheduling_policy, intent.own.operator_fields
        return Workload(intent, groups, named=True, gang=gang, operator_fields=fields)

    def connect(self, workload: Workload, network: Network | None) -> Workload:
        if network is None:
            return workload
        addresses = {group.role: f"{network.pod_hosts[group.role]}:{_port(group)}" for group in workload.groups}
        cluster = {
            group.role: [addresses[group.role].format(index=index) for index in range(group.replicas)]
            for group in workload.groups
        }

        def configured(group: Group) -> Group:
            # Workers that come and go know only themselves among them.
            itself = {network.own_index: addresses[group.role].format(index=network.own_index)}
            known: Object = {**cluster, group.role: itself} if group.resizable else cluster
            return replace(group, pod=group.pod.adding([_tf_config(known, group.role, network.own_index)]))

        return replace(workload, groups=list(map(configured, workload.groups)))

    def advice(self, intent: Intent[TensorFlowOptions]) -> Iterator[str]:
        if intent.policy.clean_pod_policy == "None" and "ps" in intent.roles:
            yield (
                f"With clean_pod_policy None, the parameter servers of {intent.name} keep running after it has"
                " finished."
            )


def _roles(params: Params, dynamic: bool) -> dict[str, Role]:
    given = {role: params[role] for role in ROLES if params.get(role) is not None} or {"worker": {}}
    roles = {}
    for role, options in given.items():
        count = options.get("replicas")
        limit = 1 if role in ("chief", "master") else MAX_REPLICAS
        replicas = 1 if count is None else values.whole_number(count, f"{role}.replicas", maximum=limit)
        if replicas:
            pod = pod_settings(params, options, role, trains=role != "ps")
            roles[role] = Role(pod, replicas, resizable=dynamic and role == "worker")
    return roles


def _restarts(intent: Intent[TensorFlowOptions], role: str) -> Restarts:
    if role == "evaluator" or intent.roles[role].resizable:
        return Restarts.ALONE
    # Workers keep no state where parameter servers do.
    return Restarts.ALONE_IF_NOTICED if role == "worker" and "ps" in intent.roles else Restarts.TOGETHER


def _tf_config(cluster: Object, role: str, index: str) -> Object:
    """As the operators write it. Kubernetes fills in each pod's index."""
    config = {"cluster": cluster, "task": {"type": role, "index": None}, "environment": "cloud"}
    return variable("TF_CONFIG", json.dumps(config, separators=(",", ":")).replace('"index":null', f'"index":{index}'))


def _port(group: Group) -> int:
    ports = main_container(build_pod(group.pod)).get("ports", [])
    return int(next((port.get("containerPort", PORT) for port in ports if port.get("name") == "tfjob-port"), PORT))
