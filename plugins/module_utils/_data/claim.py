# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the claim itself: making it, growing it, and its copy of the receipt."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._core import values
from .._core.errors import ApiError, InputError, KubetrainError
from .._core.task import Params
from .._kube.client import Client
from .._kube.resources import CLAIM, Object, dig, without_empty
from .._pods.claim_contents import CHANGING, RECEIPT
from .._programs.loader.receipt import SourceRecord, dump_receipt

#: On a new claim. Without it, the dataset role cannot tell from the labels whether a step has run there.
SINCE_LABEL = "kubetrain.io/since"
_ACCESS_MODES = {"RWO": "ReadWriteOnce", "RWX": "ReadWriteMany", "ROX": "ReadOnlyMany", "RWOP": "ReadWriteOncePod"}


@dataclass(frozen=True)
class ClaimIntent:
    """Settings that are left out accept whatever an existing claim has."""

    name: str
    size: str | None
    storage_class: str | None
    access_modes: list[str]
    labels: dict[str, str]

    @classmethod
    def from_params(cls, params: Params) -> ClaimIntent:
        size, storage_class = (str(params[key] or "").strip() for key in ("size", "storage_class"))
        modes = [_ACCESS_MODES.get(mode.strip().upper(), mode) for mode in params["access_modes"] or [] if mode.strip()]
        return cls(
            name=values.object_name(params["name"], "name"),
            size=values.byte_size(size, "size") if size else None,
            storage_class=values.object_name(storage_class, "storage_class") if storage_class else None,
            access_modes=sorted({values.choice(mode, "access_modes", (*_ACCESS_MODES.values(),)) for mode in modes}),
            labels=values.labels(params["labels"], "labels"),
        )


def title(claim: Object) -> str:
    return f"claim {claim['metadata']['namespace']}/{claim['metadata']['name']}"


def requested_size(claim: Object) -> str:
    return str(dig(claim, "spec", "resources", "requests", "storage"))


def describe(claim: Object) -> Object:
    return {
        **{key: claim["metadata"].get(key) for key in ("name", "namespace", "uid")},
        "labels": claim["metadata"].get("labels") or {},
        "size": requested_size(claim),
        "storage_class": claim["spec"].get("storageClassName"),
        "access_modes": claim["spec"]["accessModes"],
        "phase": dig(claim, "status", "phase"),
    }


def claim_manifest(intent: ClaimIntent, namespace: str) -> Object:
    if not intent.size:
        raise InputError(f"There is no claim {namespace}/{intent.name}. Give size to create it, or check the name.")
    spec = {
        "accessModes": intent.access_modes or ["ReadWriteOnce"],
        "resources": {"requests": {"storage": intent.size}},
        "storageClassName": intent.storage_class,
    }
    labels = {"app.kubernetes.io/managed-by": "kubetrain", SINCE_LABEL: "1.1", **intent.labels}
    return CLAIM.manifest({"name": intent.name, "namespace": namespace, "labels": labels}, spec=without_empty(spec))


def require_usable(claim: Object) -> None:
    if claim["metadata"].get("deletionTimestamp"):
        raise KubetrainError(
            f"The {title(claim)} is being deleted. Remove the pods that still mount it, then run again."
        )
    if claim["spec"].get("volumeMode") == "Block":
        raise KubetrainError(f"The {title(claim)} is a raw block device, which holds no files. Use another claim.")


def claim_patch(intent: ClaimIntent, claim: Object) -> Object:
    """What brings an existing claim to the intent. Refuses whatever would take a new claim."""
    spec = claim["spec"]
    patch: Object = {}
    for option, wanted, found in (
        ("storage_class", intent.storage_class, spec.get("storageClassName")),
        ("access_modes", intent.access_modes, sorted(spec["accessModes"])),
    ):
        if wanted and wanted != found:
            raise KubetrainError(
                f"The {title(claim)} has {option} {found}, not {wanted}, and a claim is never made again. "
                f"Leave out {option}, or load a claim of another name."
            )
    size = requested_size(claim)
    growth = values.parse_quantity(intent.size or size, "size") - values.parse_quantity(size, "size")
    if growth < 0:
        raise KubetrainError(
            f"The {title(claim)} has size {size} and cannot shrink to {intent.size}. Keep or omit its size."
        )
    if growth:
        patch["spec"] = {"resources": {"requests": {"storage": intent.size}}}
    if not intent.labels.items() <= (claim["metadata"].get("labels") or {}).items():
        patch["metadata"] = {"labels": intent.labels}
    return patch


def patch_claim(client: Client, claim: Object, patch: Object, dry_run: bool = False) -> Object:
    metadata = claim["metadata"]
    guarded = {**patch, "metadata": {**patch.get("metadata", {}), "uid": metadata["uid"]}}
    try:
        return client.patch(CLAIM, metadata["namespace"], metadata["name"], guarded, dry_run)
    except ApiError as error:
        if "spec" in patch and re.search(r"resize|immutable", error.server_message):
            raise KubetrainError(
                f"The {title(claim)} cannot grow from {requested_size(claim)} to {requested_size(patch)}: only a bound "
                "claim whose storage class allows volume expansion can. Keep its size, or load a larger claim."
            ) from None
        raise


def receipt_text(claim: Object, records: list[SourceRecord]) -> str:
    return dump_receipt(records, claim_uid=claim["metadata"]["uid"])


def note_records(client: Client, claim: Object, records: list[SourceRecord]) -> Object:
    notes = {RECEIPT: receipt_text(claim, records), CHANGING: None}
    return patch_claim(client, claim, {"metadata": {"annotations": notes}})


def note_changing(client: Client, claim: Object) -> Object:
    """While files move, no receipt may vouch for either state."""
    return patch_claim(client, claim, {"metadata": {"annotations": {RECEIPT: None, CHANGING: "true"}}})
