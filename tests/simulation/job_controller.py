"""The Job controller of Kubernetes 1.34, for the fields that the collection sets."""

import collections
import itertools

from .objects import (
    INDEX,
    condition,
    has_ended,
    index_of,
    is_deleted,
    name_of,
    owner_of,
    reference_to,
    uid_of,
    with_condition,
)
from .store import merged

FINALIZER = "batch.kubernetes.io/job-tracking"
#: It gathers the changes of a Job's pods for this long. A pod can be deleted and exit 0 in that time.
BATCH_SECONDS = 1
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 10, 600
MODELLED = {
    *("backoffLimit", "backoffLimitPerIndex", "completionMode", "completions", "parallelism"),
    *("podReplacementPolicy", "suspend", "template", "ttlSecondsAfterFinished"),
}


class JobController:
    def __init__(self, store):
        self.store, self.clock = store, store.clock
        #: Until then it does nothing, as when it is overloaded or changes its leader.
        self.behind_until = 0
        self._failures = collections.defaultdict(list)
        self._suffixes = itertools.count(1)
        store.watchers.append(self._notice)

    def _notice(self, old, new):
        obj = new or old
        if obj["kind"] == "Job" and not (old and new and old["spec"] == new["spec"]):
            self.clock.once_after(0.1, self._sync, name_of(obj), uid_of(obj))
        elif obj["kind"] == "Pod" and owner_of(obj)["kind"] == "Job":
            self.clock.once_after(BATCH_SECONDS, self._sync, owner_of(obj)["name"], owner_of(obj)["uid"])

    def _sync(self, name, uid):
        if self.clock.now < self.behind_until:
            self.clock.once_after(self.behind_until - self.clock.now, self._sync, name, uid)
            return
        job, pods = self.store.get("Job", name, uid), self.store.pods_of({"metadata": {"uid": uid}})
        if job is None or condition(job, "Complete", "Failed"):
            self._release(pods)
            return
        spec = job["spec"]
        assert spec.keys() <= MODELLED and not spec.get("backoffLimitPerIndex"), f"not modelled: {spec.keys()}"
        assert spec["podReplacementPolicy"] == "TerminatingOrFailed"
        counted = [pod for pod in pods if _is_tracked(pod) and (has_ended(pod) or is_deleted(pod))]
        status = self._counting(job, counted)
        active = [pod for pod in pods if not has_ended(pod) and not is_deleted(pod)]
        ending = condition(job, "FailureTarget", "SuccessCriteriaMet") or _ending(spec, status)
        if ending:
            for pod in active:
                self.store.delete("Pod", name_of(pod))
            status["active"], counted = 0, pods
        else:
            status["active"] = self._manage(job, status, active)
        status["conditions"] = self._conditions(job, ending, all(map(has_ended, pods)))
        if not spec.get("suspend"):
            status["startTime"] = job["status"].get("startTime", self.clock.stamp())
        self.store.patch("Job", name, {"status": status})
        self._release(counted)

    def _counting(self, job, pods):
        """A pod that is being deleted has failed, unless it has succeeded by the time that it is first seen so."""
        spec, status = job["spec"], job["status"]
        pods = [pod for pod in pods if not _is_indexed(spec) or index_of(pod) < spec["completions"]]
        good = [pod for pod in pods if pod["status"]["phase"] == "Succeeded"]
        bad = [pod for pod in pods if pod not in good]
        self._failures[uid_of(job)] += [self.clock.now - BATCH_SECONDS] * len(bad)
        counts = {"succeeded": status.get("succeeded", 0) + len(good), "failed": status.get("failed", 0) + len(bad)}
        if not _is_indexed(spec):
            return counts
        wanted = set(range(spec["completions"]))
        completed = (_parsed(status.get("completedIndexes")) | set(map(index_of, good))) & wanted
        failed = (_parsed(status.get("failedIndexes")) | set(map(index_of, bad))) & wanted - completed
        indexes = {"completedIndexes": _intervals(completed), "failedIndexes": _intervals(failed)}
        return {**counts, **indexes, "succeeded": len(completed)}

    def _manage(self, job, status, active):
        """Starts and stops pods, and says how many are active then. Those that it stops are never counted."""
        spec = job["spec"]
        if spec.get("suspend"):
            wanted = set()
        elif _is_indexed(spec):
            wanted = (
                set(range(spec["completions"])) - _parsed(status["completedIndexes"]) - _parsed(status["failedIndexes"])
            )
        else:
            wanted = {index_of(spec["template"])}
        surplus = [pod for pod in active if index_of(pod) not in wanted]
        self._release(surplus)
        for pod in surplus:
            self.store.delete("Pod", name_of(pod))
        missing = sorted(wanted - set(map(index_of, active)))
        if missing and (delay := self._backoff(job)) > 0:
            self.clock.once_after(delay, self._sync, name_of(job), uid_of(job))
            missing = []
        for index in missing:
            self._start(job, index)
        return len(active) - len(surplus) + len(missing)

    def _backoff(self, job):
        failures = self._failures[uid_of(job)]
        if not failures or "backoffLimitPerIndex" in job["spec"]:
            return 0
        delay = min(FIRST_BACKOFF_SECONDS * 2 ** (len(failures) - 1), LONGEST_BACKOFF_SECONDS)
        return round(failures[-1] + delay - self.clock.now, 2)

    def _start(self, job, index):
        template, is_indexed = job["spec"]["template"], _is_indexed(job["spec"])
        place = {INDEX: str(index)} if is_indexed else {}
        labels = {"batch.kubernetes.io/controller-uid": uid_of(job), "batch.kubernetes.io/job-name": name_of(job)}
        metadata = {
            "name": "-".join([name_of(job), *place.values(), f"p{next(self._suffixes)}"]),
            "labels": {**labels, **place},
            "annotations": place,
            "ownerReferences": [reference_to(job)],
            "finalizers": [FINALIZER],
        }
        self.store.create({"kind": "Pod", "metadata": merged(template["metadata"], metadata), "spec": template["spec"]})

    def _conditions(self, job, ending, have_pods_ended):
        conditions, now = job["status"].get("conditions", []), self.clock.stamp()
        if ending:
            last = "Failed" if ending["type"] == "FailureTarget" else "Complete"
            for kind in (ending["type"], last) if have_pods_ended else (ending["type"],):
                conditions = with_condition(conditions, kind, True, now, ending["reason"])
        elif job["spec"].get("suspend") or condition(job, "Suspended"):
            conditions = with_condition(conditions, "Suspended", job["spec"].get("suspend"), now)
        return conditions

    def _release(self, pods):
        for pod in filter(_is_tracked, pods):
            self.store.patch("Pod", name_of(pod), {"metadata": {"finalizers": None}})


def _ending(spec, status):
    failed, completions = _parsed(status.get("failedIndexes")), spec.get("completions", 1)
    if "backoffLimitPerIndex" not in spec and status["failed"] > spec.get("backoffLimit", 6):
        return {"type": "FailureTarget", "reason": "BackoffLimitExceeded"}
    if failed and len(failed) + status["succeeded"] >= completions:
        return {"type": "FailureTarget", "reason": "FailedIndexes"}
    if status["succeeded"] >= completions:
        return {"type": "SuccessCriteriaMet", "reason": "CompletionsReached"}
    return None


def _is_tracked(pod):
    return FINALIZER in pod["metadata"].get("finalizers", ())


def _is_indexed(spec):
    return spec.get("completionMode") == "Indexed"


def _intervals(indexes):
    runs = itertools.groupby(enumerate(sorted(indexes)), lambda each: each[1] - each[0])
    bounds = ([index for _, index in run] for _, run in runs)
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in bounds)


def _parsed(intervals):
    bounds = [part.split("-") for part in intervals.split(",")] if intervals else []
    return {index for each in bounds for index in range(int(each[0]), int(each[-1]) + 1)}
