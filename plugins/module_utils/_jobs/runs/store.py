# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads and writes run records."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace

from ..._core.errors import KubetrainError
from ..._kube.client import Client, ignoring
from ..._kube.resources import CLAIM, CONFIG_MAP, dig, overwriting
from ..._programs.common.times import now
from ..model.job import Job
from ..observe.logs import logs_to_store, with_logs
from ..observe.status import Observation
from .run import RECALLED_ANNOTATION, RECORD_LABEL, RECORDED_LINES, RETIRED_ANNOTATION, Run, record_name

_ATTEMPTS = 5


def list_runs(client: Client, namespace: str | None, labels: str = "") -> list[Run]:
    """Oldest first."""
    listed = client.list(CONFIG_MAP, namespace, ",".join(filter(None, (RECORD_LABEL, labels)))).items
    return sorted(map(Run.read, listed), key=lambda run: run.age)


def find_run(client: Client, job: Job) -> Run | None:
    stored = client.get(CONFIG_MAP, job.namespace, record_name(str(job.run_name)))
    return Run.read(stored) if stored else None


def is_recorded(run: Run | None, job: Job, finished: bool) -> bool:
    """Whether the record has all that is worth a write: this job, its labels and its outcome."""
    if run is None or (run.result["uid"], run.result["labels"]) != (job.uid, job.labels):
        return False
    return run.has_outcome or not finished


def record_run(client: Client, seen: Observation, last: bool = False) -> Run:
    """Brings the job's record up to date. Before the job's deletion, `last` keeps how far an unfinished one got."""
    job = seen.job
    assert job.record and job.output
    for _attempt in range(_ATTEMPTS):
        found = find_run(client, job)
        if found and (is_recorded(found, job, seen.state.finished or last) or _is_ahead(found, seen)):
            return found
        if found and found.has_outcome and found.result["uid"] == job.uid:
            run = replace(
                found, result={**found.result, "labels": job.labels}, label_keys=sorted(job.record.live.labels)
            )
        else:
            logged = (
                with_logs(client, seen, RECORDED_LINES) if (seen.state.finished or last) and not seen.logs else seen
            )
            logged = replace(logged, logs=logs_to_store(logged))
            run = Run.of(logged, client.get(CLAIM, job.namespace, job.output.claim))
        if found is None and seen.state.finished and not _exists(client, job):
            return run  # It has been pruned since it was seen, and a record would vouch for its folder.
        with ignoring(404, 409):  # Another task has just written it.
            _write(client, run, found, {RETIRED_ANNOTATION: None} if found else {})
            return run
    raise KubetrainError(f"The record of {job} keeps being changed by others. Try again.")


def note_recall(client: Client, run: Run, others: Iterable[Run]) -> bool:
    """Writes its labels and inputs, and that it is wanted, so that pruning spares it. False if another was quicker."""
    # The others' times are the API server's, and this machine's clock may lag.
    moment = max(now(), *(other.age[0] for other in others))
    with ignoring(404, 409):
        _write(client, run, run, {RECALLED_ANNOTATION: moment})
        return True
    return False


def annotate(client: Client, run: Run, notes: Mapping[str, str | None], exact: bool = True) -> Run | None:
    """None where the record has gone, or with `exact` has changed since it was read."""
    version = {"resourceVersion": dig(run.stored, "metadata", "resourceVersion")} if exact else {}
    with ignoring(404, 409):
        patch = {"metadata": {**version, "annotations": notes}}
        return Run.read(client.patch(CONFIG_MAP, client.namespace, record_name(run.run_name), patch))
    return None


def require_rights(client: Client, subject: str) -> None:
    lacking = [verb for verb in ("create", "patch") if not client.allowed(verb, CONFIG_MAP, client.namespace)]
    if lacking:
        raise KubetrainError(
            f"The runs of {subject} are recorded in ConfigMaps, which you may not {' or '.join(lacking)}. Ask an"
            " administrator for the rights in docs/awx/runs-role.yml."
        )


def _exists(client: Client, job: Job) -> bool:
    return bool(dig(client.get(job.backend.resource, job.namespace, job.name), "metadata", "uid") == job.uid)


def _is_ahead(found: Run, seen: Observation) -> bool:
    """Whether another task has resumed the run in a later job."""
    return bool(found.result["creation_time"] > seen.job.anchor["metadata"]["creationTimestamp"])


def _write(client: Client, run: Run, found: Run | None, notes: Mapping[str, str | None]) -> None:
    manifest = run.manifest()
    manifest["metadata"]["annotations"] |= notes
    if found is None or found.stored is None:
        client.create(CONFIG_MAP, manifest)
        return
    old, new = found.stored["metadata"], manifest["metadata"]
    metadata = {**new, "labels": overwriting(old["labels"], new["labels"]), "resourceVersion": old["resourceVersion"]}
    client.patch(CONFIG_MAP, new["namespace"], new["name"], {"metadata": metadata, "data": manifest["data"]})
