# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The versioned record that a job carries in its annotations."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any

from ..._core.errors import KubetrainError
from ..._core.records import as_record
from ..._kube.resources import Object, dig, without_empty
from ..._pods.templates import template_gpus
from ..._programs.common.names import FORMER_KIND_LABEL, INTENT_ANNOTATION, LIVE_ANNOTATION, RUN_ANNOTATION
from ..._programs.common.pod_group import Queueing
from .intent import Intent, Live, TensorBoard
from .options import INTERRUPTION_OPTIONS, QUEUE_OPTIONS
from .output import Output
from .placement import Placement
from .sealing import FORMATS, format_of, sealed
from .state import Size

LIVE_FORMAT = 1


@dataclass(frozen=True)
class Record:
    kind: str
    #: As `Intent.identity` gave it, sealed.
    identity: Object
    live: Live

    @property
    def output(self) -> Output | None:
        stored = self.identity.get("output")
        return Output(stored["claim"], stored["path"]) if stored else None

    @property
    def sizes(self) -> dict[str, Size]:
        return {
            role: Size(self.live.replicas.get(role, settings.get("replicas", 1)), _gpus(settings))
            for role, settings in self.identity["roles"].items()
        }


def sub_paths_of(identity: Object) -> list[tuple[str, str]]:
    """Each that `data` names, with its claim."""
    mounts = (mount for each in (identity, *identity["roles"].values()) for mount in (each.get("data") or {}).values())
    return [(mount["claim"], mount["sub_path"]) for mount in mounts if mount.get("sub_path")]


def anchor_metadata(intent: Intent[Any], placement: Placement, labels: dict[str, str] | None = None) -> Object:
    """The metadata of a job's anchor, with its record. `labels` are the backend's; the user's win over them."""
    identity = sealed(intent.identity)
    stored = {"version": format_of(identity), "kind": intent.kind, "intent": identity}
    annotations = {INTENT_ANNOTATION: _dump(stored), LIVE_ANNOTATION: dump_live(intent.live)}
    of_run = {RUN_ANNOTATION: placement.run_name, **placement.ledger.annotation, **placement.inputs.annotation}
    former = without_empty({FORMER_KIND_LABEL: intent.formerly})
    return {
        "name": intent.name,
        "namespace": intent.namespace,
        "labels": {**(labels or {}), **placement.anchor_labels(intent), **intent.own_labels, **former},
        "annotations": {**intent.live.annotations, **annotations, **({} if intent.timing else without_empty(of_run))},
    }


def dump_live(live: Live) -> str:
    """Of labels and annotations only the keys matter: they tell the user's entries from those of other controllers."""
    keys = {part: dict.fromkeys(getattr(live, part), "") for part in ("labels", "annotations")}
    return _dump({"version": LIVE_FORMAT, **without_empty({**live_settings(live), **keys})})


def live_settings(live: Live) -> Object:
    """Those besides labels and annotations, as they are stored."""
    settings = {"suspended": live.suspended, "replicas": live.replicas, "tensorboard": as_record(live.tensorboard)}
    return dict(sealed({**settings, **given_settings(live)}))


def given_settings(live: Live) -> Object:
    """Those of interruptions and queues that the task has set."""
    return {
        name: getattr(live, name) for name in (*INTERRUPTION_OPTIONS, *QUEUE_OPTIONS) if getattr(live, name) is not None
    }


def read_record(anchor: Object) -> Record | None:
    """The anchor's record; None for an object that the collection did not make."""
    stored, live = read_annotation(anchor, INTENT_ANNOTATION), read_annotation(anchor, LIVE_ANNOTATION) or {}
    if not stored or not isinstance(dig(stored, "intent", "roles"), dict):
        return None
    settings = {key: live[key] for key in Live.__dataclass_fields__ if key in live}
    for part in ("labels", "annotations"):
        actual = labels_of(anchor) if part == "labels" else anchor["metadata"].get(part) or {}
        settings[part] = {key: actual[key] for key in settings.get(part, {}) if key in actual}
    if board := settings.pop("tensorboard", None):
        settings["tensorboard"] = TensorBoard(board["log_dir"], board.get("image"))
    return Record(str(stored.get("kind")), stored["intent"], Live(**settings))


def labels_of(anchor: Object) -> dict[str, str]:
    """With the queue and the priority of its pods, where only they carry those."""
    queueing = Queueing.of(anchor)
    return {**(anchor["metadata"].get("labels") or {}), **(queueing.labels if queueing else {})}


def read_annotation(anchor: Object, name: str) -> Object | None:
    try:
        stored = json.loads(dig(anchor, "metadata", "annotations", name) or "null")
    except ValueError:
        return None
    return stored if isinstance(stored, dict) else None


def require_known_format(anchor: Object) -> None:
    """A record from a later release cannot be compared, and guessing could train again."""
    version = (read_annotation(anchor, INTENT_ANNOTATION) or {}).get("version", 1)
    if version not in FORMATS:
        raise KubetrainError(
            f"Job {anchor['metadata']['name']} was recorded in format {version}, and this release of kubetrain.core"
            f" reads up to format {FORMATS[-1]}. Upgrade the collection."
        )


def _gpus(settings: Object) -> int:
    return template_gpus(settings.get("pod_template")) or settings.get("gpus", template_gpus(settings.get("template")))


def _dump(value: Object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
