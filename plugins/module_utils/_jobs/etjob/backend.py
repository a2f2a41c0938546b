# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the two backends of an elastic job have in common."""

from __future__ import annotations

from dataclasses import replace

from ..._kube.diagnosis import Finding, container_statuses
from ..._kube.resources import Object, dig
from ..._programs.elastic_pod import EXIT_NO_SSHD, EXIT_NO_USER
from ..backend import Backend, Job
from .intent import CONTAINER, KIND, LAUNCHER, WORKER, Limits

#: The launcher's init container on the native backend.
AWAIT_CONTAINER = "await-workers"


class ElasticBackend(Backend):
    kind = KIND

    def deciding_role(self, job: Job) -> str:
        return LAUNCHER

    def size(self, job: Job) -> int:
        return int(dig(self.role_sizes(job), WORKER, "replicas") or 0)

    def limits(self, job: Job) -> Limits:
        return Limits.of(job.record.identity if job.record else {})

    def describe(self, job: Job) -> Object:
        limits = self.limits(job)
        return {"workers": self.size(job), "min_workers": limits.minimum, "max_workers": limits.maximum}

    def refine(self, job: Job, pod: Object, finding: Finding | None) -> Finding | None:
        """Names what the image lacks, where a container that runs none of the user's code has ended."""
        settings = dig(job.record.identity, "roles", WORKER) if job.record else None
        serves = self.pod_place(pod)[0] == WORKER and "command" not in (settings or {})
        for status in container_statuses(pod):
            ended = dig(status, "state", "terminated") or dig(status, "lastState", "terminated")
            ours = status["name"] == AWAIT_CONTAINER or (serves and status["name"] == CONTAINER)
            lack = _lack(ended) if ended and ours and not status.get("ready") else None
            if lack:
                return replace(lack, cause=f"the image of pod {pod['metadata']['name']} {lack.cause}")
        return finding


def _lack(ended: Object) -> Finding | None:
    if ended.get("reason") == "StartError" and '"python3"' in ended.get("message", ""):
        advice = "An elastic job's image needs python3, ssh and sshd."
        return Finding("MissingPython", "has no python3", advice, hopeless=True)
    if ended.get("exitCode") == EXIT_NO_SSHD:
        advice = "The launcher reaches workers by ssh: install openssh-server and openssh-client in the image."
        return Finding("MissingSshd", "has no sshd", advice, hopeless=True)
    if ended.get("exitCode") == EXIT_NO_USER:
        advice = "ssh needs one: add the user to the image, with a shell, or run as a user that it has."
        return Finding("UnknownUser", "has no entry in /etc/passwd for its user", advice, hopeless=True)
    return None
