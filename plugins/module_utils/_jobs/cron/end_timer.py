# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`end_time` on the native backend: a second CronJob starts a small pod shortly before, which suspends the first."""

from __future__ import annotations

import hashlib
import json
from datetime import timedelta

from ..._kube.client import Client, ignoring
from ..._kube.helper_pods import PYTHON_IMAGE, helper_container, helper_image, merge_template, program_source
from ..._kube.resources import CRON_JOB, Object, dig
from ..._programs import end_timer as program
from ..backend import Job, Warn
from ..helper_template import helper_template
from ..intent import Intent
from ..names import JOB_LABEL, PREFIX, ROLE_LABEL, SUPERVISOR_ROLE
from ..pod_builder import field_variable
from ..pods import owner_uids
from ..supervision import ACCOUNT, Fit, fitting
from .intent import end_of, has_ended
from .schedule import now

ROLE = "end-timer"
#: Time enough to be scheduled and to pull the image.
HEAD_START = timedelta(minutes=10)
_MADE_FOR = f"{PREFIX}made-for"


def needs_timer(intent: Intent) -> bool:
    return "end_time" in intent.policy and not has_ended(intent.policy)


def end_timer(intent: Intent, fit: Fit) -> Object:
    name, end = _name(intent), end_of(intent.policy)
    assert end is not None
    arguments = [intent.name, name, intent.policy["end_time"], str(end.timestamp())]
    container = helper_container(
        SUPERVISOR_ROLE,
        helper_image(intent.helpers.supervisor_image, "KUBETRAIN_SUPERVISOR_IMAGE", PYTHON_IMAGE),
        ["python3", "-c", program_source(program), *arguments],
        env=[field_variable("KUBETRAIN_NAMESPACE", "metadata.namespace")],
    )
    pod = {
        "restartPolicy": "OnFailure",
        "serviceAccountName": intent.helpers.supervisor_service_account or ACCOUNT,
        "automountServiceAccountToken": True,
        "containers": [container],
    }
    template = fit(SUPERVISOR_ROLE, helper_template(intent, SUPERVISOR_ROLE, pod, grace_seconds=1))
    start = end - HEAD_START
    # A CronJob ignores ticks from before it was made.
    imminent = start <= now() + timedelta(minutes=2)
    spec = {
        "schedule": "@every 2s" if imminent else f"{start.minute} {start.hour} {start.day} {start.month} *",
        "timeZone": "UTC",
        "concurrencyPolicy": "Forbid",
        "successfulJobsHistoryLimit": 0,
        "jobTemplate": {"spec": {"backoffLimit": 1_000_000, "template": template}},
    }
    metadata = {
        "name": name,
        "namespace": intent.namespace,
        "labels": {JOB_LABEL: intent.name, ROLE_LABEL: ROLE},
        "annotations": {_MADE_FOR: _purpose(intent)},
    }
    return CRON_JOB.manifest(metadata, spec=spec)


def converge_timer(client: Client, intent: Intent, job: Job, check_mode: bool, warn: Warn) -> list[str]:
    """Makes, renews or removes the cron's timer, and returns its name if it had to."""
    found = client.get(CRON_JOB, intent.namespace, _name(intent))
    if found and dig(found, "metadata", "labels", ROLE_LABEL) != ROLE:
        found = None
    current = found and job.uid in owner_uids(found) and dig(found, "metadata", "annotations", _MADE_FOR)
    if current == _purpose(intent) or not (found or needs_timer(intent)):
        return []
    if found and not check_mode:
        client.delete(CRON_JOB, found, "Background")
    if needs_timer(intent) and not check_mode:
        owned = {"metadata": {"ownerReferences": [CRON_JOB.owner_reference(job.anchor)]}}
        with ignoring(409):  # Another playbook has just made it.
            client.create(CRON_JOB, merge_template(end_timer(intent, fitting(client, intent, warn)), owned))
    return [f"{CRON_JOB.kind}/{_name(intent)}"]


def _name(intent: Intent) -> str:
    return f"{intent.name}-end"


def _purpose(intent: Intent) -> str:
    settings = [intent.policy.get("end_time"), intent.policy.get("helpers")]
    return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()
