"""Reading Kubernetes objects. The simulation shares none of this with the product that it judges."""

INDEX = "batch.kubernetes.io/job-completion-index"
ORDINAL = "apps.kubernetes.io/pod-index"
ROLE = "kubetrain.io/role"


def name_of(obj):
    return obj["metadata"]["name"]


def uid_of(obj):
    return obj["metadata"]["uid"]


def owner_of(obj):
    return obj["metadata"].get("ownerReferences", [{}])[0]


def reference_to(owner):
    return {"apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": name_of(owner), "uid": uid_of(owner)}


def is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def has_ended(pod):
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def role_of(pod):
    return pod["metadata"]["labels"][ROLE]


def index_of(pod):
    metadata = pod["metadata"]
    return int(metadata.get("annotations", {}).get(INDEX, metadata["labels"].get(ORDINAL, 0)))


def replica_of(pod):
    """Such as `worker-1`, or `supervisor`."""
    return "supervisor" if role_of(pod) == "supervisor" else f"{role_of(pod)}-{index_of(pod)}"


def condition(obj, *types):
    """The first of these types that holds."""
    conditions = obj["status"].get("conditions", ())
    return next((each for each in conditions if each["type"] in types and each["status"] == "True"), None)


def with_condition(conditions, kind, holds, now, reason=None):
    """A condition keeps its time for as long as it keeps its status."""
    status = str(bool(holds))
    since = next(
        (each["lastTransitionTime"] for each in conditions if (each["type"], each["status"]) == (kind, status)), now
    )
    new = {"type": kind, "status": status, "lastTransitionTime": since, **({"reason": reason} if reason else {})}
    return sorted([*(each for each in conditions if each["type"] != kind), new], key=lambda each: each["type"])
