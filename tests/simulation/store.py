"""The API server's store, for one namespace. A write makes a new object, so readers share what they get."""

import io
import itertools
import json
from urllib.error import HTTPError

from .objects import has_ended, is_deleted, name_of, owner_of, uid_of, with_condition

DEFAULT_GRACE_SECONDS = 30


def refusal(code, message):
    return HTTPError("", code, message, {}, io.BytesIO(json.dumps({"message": message}).encode()))


def merged(target, patch):
    """RFC 7386."""
    result = dict(target) if isinstance(target, dict) else {}
    for key, value in patch.items():
        if value is None:
            result.pop(key, None)
        else:
            result[key] = merged(result.get(key), value) if isinstance(value, dict) else value
    return result


class Store:
    def __init__(self, clock):
        self.clock = clock
        self.objects = {"ConfigMap": {}, "Job": {}, "Pod": {}, "StatefulSet": {}}
        #: Each is called with an object before and after a write. None stands for its absence.
        self.watchers = []
        #: Each may change a pod that is about to be created.
        self.webhooks = []
        self._versions, self._uids = itertools.count(1), itertools.count(1)
        self._deleted_at = {}

    def get(self, kind, name, uid=None):
        found = self.objects[kind].get(name)
        return found if found and uid in (None, uid_of(found)) else None

    def all(self, kind):
        return list(self.objects[kind].values())

    def pods_of(self, owner):
        uid = uid_of(owner)
        return [pod for pod in self.objects["Pod"].values() if owner_of(pod).get("uid") == uid]

    def create(self, manifest):
        kind, name = manifest["kind"], name_of(manifest)
        if name in self.objects[kind]:
            raise refusal(409, f'{kind} "{name}" already exists')
        for webhook in self.webhooks if kind == "Pod" else ():
            manifest = webhook(manifest)
        metadata = {**manifest["metadata"], "uid": f"uid-{next(self._uids)}", "creationTimestamp": self.clock.stamp()}
        status = {"phase": "Pending"} if kind == "Pod" else {}
        return self._write(None, {**manifest, "metadata": metadata, "status": status})

    def patch(self, kind, name, patch):
        old, asked = self.get(kind, name), patch.get("metadata", {})
        if old is None:
            return None
        if asked.get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            raise refusal(409, "the object has been modified")
        if asked.get("uid") not in (None, uid_of(old)):
            raise refusal(422, "metadata.uid: field is immutable")
        new = merged(old, patch)
        return old if new == old else self._write(old, new)

    def delete(self, kind, name, uid=None, grace=None):
        """Only a pod that a kubelet may be running gets a grace period. A second deletion can only shorten it."""
        old = self.get(kind, name)
        if old is None:
            return None
        if uid not in (None, uid_of(old)):
            raise refusal(409, "the UID in the precondition does not match")
        if kind != "Pod" or has_ended(old) or "nodeName" not in old["spec"]:
            grace = 0
        elif grace is None:
            grace = old["spec"].get("terminationGracePeriodSeconds", DEFAULT_GRACE_SECONDS)
        if is_deleted(old) and grace >= old["metadata"]["deletionGracePeriodSeconds"]:
            return old
        began = self._deleted_at.setdefault(uid_of(old), self.clock.now)
        marks = {"deletionTimestamp": self.clock.stamp(began - self.clock.now + grace + 0.001)}
        return self._write(old, merged(old, {"metadata": {**marks, "deletionGracePeriodSeconds": grace}}))

    def disrupt(self, pod, reason, grace=None):
        """As the eviction API, the scheduler and the node's controllers delete a pod: they first say why."""
        conditions = pod["status"].get("conditions", [])
        conditions = with_condition(conditions, "DisruptionTarget", True, self.clock.stamp(), reason)
        self.patch("Pod", name_of(pod), {"status": {"conditions": conditions}})
        self.delete("Pod", name_of(pod), grace=grace)

    def _write(self, old, new):
        metadata = new["metadata"] = {**new["metadata"], "resourceVersion": str(next(self._versions))}
        self.objects[new["kind"]][metadata["name"]] = new
        for watcher in self.watchers:
            watcher(old, new)
        if metadata.get("deletionGracePeriodSeconds") == 0 and not metadata.get("finalizers"):
            del self.objects[new["kind"]][metadata["name"]]
            for watcher in self.watchers:
                watcher(new, None)
        return new
