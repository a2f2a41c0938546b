# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Stores the verdict of a job that no supervisor has judged, so that later runs report the same without its pods."""

from __future__ import annotations

from collections.abc import Collection
from contextlib import suppress

from ..._core.errors import ApiError
from ..._kube.client import Client
from ..._kube.resources import Object
from ..._programs.common.verdict import Outcome, evidence_of, verdict_patch
from .logs import job_secrets, logs_to_store
from .status import Observation

LONGEST_LOG = 4000


def lacks_verdict(seen: Observation) -> bool:
    return seen.state.finished and not seen.job.verdict and not seen.job.kind.runs


def store_verdict(client: Client, seen: Observation, secrets: Collection[str]) -> bool:
    """Whether the job has one now. It may be gone, or the account may only read, and no result depends on that."""
    if lacks_verdict(seen):
        with suppress(ApiError):
            client.patch(seen.job.backend.resource, seen.job.namespace, seen.job.name, _patch(seen, secrets))
            return True
    return bool(seen.job.verdict)


def _patch(seen: Observation, secrets: Collection[str]) -> Object:
    job, state, logs = seen.job, seen.state, logs_to_store(seen)
    secrets = {*secrets, *job_secrets(job)}  # The task's own may be newer.
    pods = (seen.culprit, *(problem.pod for problem in seen.problems), seen.deciding_pod, *seen.cut_off)
    evidence = (evidence_of(pod, logs.get(pod["metadata"]["name"], ""), LONGEST_LOG, secrets) for pod in pods if pod)
    outcome = Outcome(state.phase, state.reason, state.message)
    patch = verdict_patch(job.uid, outcome, state.completion_time, evidence, secrets)
    patch["metadata"]["annotations"].update(seen.ledger.annotation if job.ledger else {})
    return patch
