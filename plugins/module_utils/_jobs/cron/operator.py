# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""A cron as a KubeDL Cron that holds a TFJob."""

from __future__ import annotations

import re

from ..._errors import ApiError, InputError, KubetrainError
from ..._kube.admission import temporary_name
from ..._kube.client import Client
from ..._kube.helper_pods import merge_template
from ..._kube.resources import Object, Resource, without_empty
from ..backend import Draft, Job, Warn
from ..intent import Intent
from ..pod_builder import field_variable
from ..record import anchor_metadata
from ..supervision import Fit, fitting, unchanged
from ..tfjob.operator import TFJOB_RESOURCE, OperatorTFJob, arena_labels, has_run_policy, operator_advice, tfjob_spec
from .backend import CronBackend, run_metadata
from .intent import RUN_SUFFIX, run_intent

CRON_RESOURCE = Resource("apps.kubedl.io/v1alpha1", "Cron", "crons")
#: On a run and its pods, this is how Arena finds the one from the other.
_MADE_BY_CRON = {"createdBy": "Cron"}


class OperatorCron(CronBackend):
    name = "operator"
    resource = CRON_RESOURCE
    also_needs = (TFJOB_RESOURCE,)
    run_backend = OperatorTFJob()
    template_path = ("template", "workload")
    run_label = "kubedl.io/cron-name"

    def draft(self, client: Client, intent: Intent, run_name: str, warn: Warn) -> Draft:
        if "starting_deadline_seconds" in intent.policy:
            raise InputError(
                "The cron operator cannot honour starting_deadline_seconds. Remove it, or use backend: native."
            )
        for warning in operator_advice(intent):
            warn(warning)
        anchor = self.manifest(intent, has_run_policy(client), fitting(client, intent, warn))
        _try_a_run(client, intent, anchor["spec"]["template"]["workload"], warn)
        return Draft(anchor)

    def manifest(self, intent: Intent, run_policy: bool, fit: Fit = unchanged) -> Object:
        # Each TFJob schema comes with an operator that has its own label for the job's name.
        label = "training.kubeflow.org/job-name" if run_policy else "tf-job-name"
        run_name = field_variable("KUBETRAIN_RUN_NAME", f"metadata.labels['{label}']")

        def fit_for_arena(role: str, template: Object) -> Object:
            return fit(role, merge_template({"metadata": {"labels": _MADE_BY_CRON}}, template))

        # With a name of its own the workload would run once only.
        workload = TFJOB_RESOURCE.manifest(
            run_metadata(intent, {**arena_labels(intent), **_MADE_BY_CRON}),
            spec=tfjob_spec(run_intent(intent), run_name, run_policy, fit_for_arena),
        )
        # One controller reads the type here, another in the workload.
        template = {"apiVersion": workload["apiVersion"], "kind": workload["kind"], "workload": workload}
        spec = {**without_empty(self.timing(intent)), "template": template}
        return CRON_RESOURCE.manifest(anchor_metadata(intent, None, arena_labels(intent)), spec=spec)

    def timing(self, intent: Intent) -> Object:
        policy = intent.policy
        prefix = f"CRON_TZ={policy['time_zone']} " if "time_zone" in policy else ""
        return {
            "schedule": prefix + policy["schedule"],
            "concurrencyPolicy": policy["concurrency_policy"],
            "historyLimit": policy["history_limit"],
            "deadline": policy.get("end_time"),
            "suspend": intent.live.suspended,
        }

    def settings(self, job: Job) -> Object:
        spec = job.anchor["spec"]
        zoned = re.fullmatch(r"(?:CRON_)?TZ=(\S+) +(.*)", spec["schedule"])
        return {
            "schedule": zoned[2] if zoned else spec["schedule"],
            "time_zone": zoned[1] if zoned else None,
            "concurrency_policy": spec.get("concurrencyPolicy", "Allow"),
            "history_limit": spec.get("historyLimit"),
            "end_time": spec.get("deadline"),
        }


def _try_a_run(client: Client, intent: Intent, workload: Object, warn: Warn) -> None:
    """The Cron's schema takes any workload, and a bad one would only fail to appear at each tick."""
    identity = {"name": temporary_name(intent.name + "0" * RUN_SUFFIX), "namespace": intent.namespace}
    try:
        client.create(TFJOB_RESOURCE, merge_template(workload, {"metadata": identity}), dry_run=True)
    except ApiError as error:
        if 'cannot create resource "tfjobs"' in error.server_message:
            warn(f"You may not create TFJobs, so the runs of {intent.name} could not be tried beforehand.")
        elif "exceeded quota" not in error.server_message:
            cause = str(error).partition(": ")[2]
            raise KubetrainError(
                f"The cluster would refuse the runs of {intent.kind} {intent.namespace}/{intent.name}: {cause}"
                " Correct what it names, or use backend: native."
            ) from None
