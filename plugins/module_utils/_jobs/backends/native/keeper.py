# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The keeper: an idle pod that holds a queued job's admission while its training pods are replaced."""

from __future__ import annotations

from typing import Any

from ...._kube.resources import Object
from ...._programs.common.names import JOB_LABEL, KEEPER_ROLE, ROLE_LABEL
from ...model.intent import Intent
from .supervision import supervisor_template

#: It outlasts SIGTERM, so that a preemption or a drain leaves the supervisor its grace period to make new pods.
_PROGRAM = "import signal\nsignal.signal(signal.SIGTERM, signal.SIG_IGN)\nwhile True: signal.pause()"
#: Kueue takes the parameters of a group's ProvisioningRequest from the annotations of any one of its pods.
_PROVISIONING_PREFIX = "provreq.kueue.x-k8s.io/"


def keeper_template(intent: Intent[Any]) -> Object:
    """It goes where the supervisor may, with its image and without its token. The supervisor adds the job's name."""
    template = supervisor_template(intent, is_queued=True, command=["python3", "-ISc", _PROGRAM])
    labels = {key: value for key, value in template["metadata"]["labels"].items() if key != JOB_LABEL}
    shared = {key: value for key, value in intent.live.annotations.items() if key.startswith(_PROVISIONING_PREFIX)}
    annotations = {**template["metadata"]["annotations"], **shared}
    return {
        "metadata": {**template["metadata"], "labels": {**labels, ROLE_LABEL: KEEPER_ROLE}, "annotations": annotations},
        "spec": {**template["spec"], "automountServiceAccountToken": False},
    }
