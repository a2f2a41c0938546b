# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: the receipt that a load would leave. Check mode starts no pod, so servers are asked from this machine."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

from .._programs.loader.hub import Hub
from .._programs.loader.problem import Problem
from .._programs.loader.progress import Progress
from .._programs.loader.receipt import Order, SourceRecord, displaced, inner_path, validator_of
from .._programs.loader.tree import FILE, Entry, Manifest, content_digest, digest_of, is_under, join
from .._programs.loader.web import WebSource
from .sources import Source

ASKING_SECONDS = 5
_ASKED_AT_ONCE = 16


@dataclass
class Prediction:
    records: list[SourceRecord]
    #: Keys of the sources whose files would be written.
    written: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def predict(held: list[SourceRecord], sources: list[Source]) -> Prediction:
    orders = [source.order for source in sources]
    loaded = {record.key: record for record in held}
    with ThreadPoolExecutor(_ASKED_AT_ONCE) as pool:
        futures = [pool.submit(_next_record, source, loaded.get(source.order.key)) for source in sources]
    coming, warnings = {}, []
    for source, future in zip(sources, futures, strict=True):
        try:
            if record := future.result():
                coming[record.key] = record
        except Problem as problem:
            warnings.append(f"Check mode cannot tell whether {source.order.origin} has new data: {problem}")
    leaving, keys = displaced(held, orders), {order.key for order in orders}
    others = [record for record in held if record.manifest and record not in leaving and record.key not in keys]
    for order in orders:
        if not any(map(order.continues, held)) and (met := [r for r in others if _meet(r, coming[order.key])]):
            warnings.append(
                f"Check mode cannot tell whether {order.origin} replaces {met[0].origin}, lies beside it or is refused:"
                " that depends on their files."
            )
            leaving += met if order.dest or order.replace else []  # The likeliest outcome.
    staying = [record for record in held if record not in leaving and record.key not in coming]
    return Prediction([*staying, *coming.values()], set(coming), warnings)


def _meet(one: SourceRecord, other: SourceRecord) -> bool:
    return one.dest == other.dest and (is_under(one.place, other.place) or is_under(other.place, one.place))


def _next_record(source: Source, loaded: SourceRecord | None) -> SourceRecord | None:
    """None if the source would not be written. A record that is only predicted has no manifest."""
    order = source.order
    if not loaded:
        record = SourceRecord(order.key, order.dest, order.origin, order.key, "", int(order.is_one_file), 0)
        record, files = replace(record, address=order.address, task=order.key[:8]), _known_files(source)
        return replace(record, digest=content_digest(files), inner=inner_path(order.dest, files)) if files else record
    if order.refresh == "never" or order.checksum or not loaded.manifest:
        return None
    version = _current_version(order, loaded)
    if version != (loaded.commit or loaded.validator):
        return replace(loaded, digest=digest_of([order.key, version]), manifest="")
    if order.refresh == "always" and order.kind != "hf":
        raise Problem("its server states the same version, and with refresh: always only a download can tell.")
    return None


def _known_files(source: Source) -> Manifest:
    """Empty where only a download or unpacking tells."""
    order = source.order
    if order.checksum.startswith("sha256:") and not order.extract:
        return {order.dest: Entry(FILE, order.size, order.checksum.removeprefix("sha256:"))}
    return {join(order.dest, path): entry for path, entry in source.manifest.items()}


def _current_version(order: Order, loaded: SourceRecord) -> str:
    if order.kind not in ("http", "hf"):
        raise Problem("only a pod can list a bucket.")
    if order.secret:
        raise Problem(f"only a pod reads Secret {order.secret}.")
    if order.kind == "hf":
        return Hub(order, {}, Progress(), ASKING_SECONDS).pin()
    if not loaded.validator:
        raise Problem("its server stated no ETag or date.")
    if not (version := WebSource(order, {}, Progress(), ASKING_SECONDS).current_version()):
        raise Problem("this machine cannot reach its server, or gets no ETag or date from it.")
    return validator_of(version)
