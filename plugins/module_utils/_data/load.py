# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: brings a task's sources onto a claim, starting a loader only when the receipt leaves a doubt."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field

from .._core.errors import KubetrainError
from .._core.task import Params, Progress
from .._kube.client import Client
from .._kube.resources import CLAIM, POD, Object, dig
from .._pods.claim_contents import CHANGING, RECEIPT, noted_records
from .._programs.loader.problem import Problem
from .._programs.loader.receipt import Order, SourceRecord, displaced, parse_receipt
from .._programs.loader.tree import is_under
from .claim import note_changing, note_records, title
from .holders import Users, holders_of, readers_of, users_of
from .loader_pod import LOAD, LoaderPod, is_leaving, loader_manifest, pod_name, remove_pod
from .permissions import as_permitted_user
from .prediction import predict
from .session import Denied, Session, in_loader
from .sources import Source


@dataclass
class Loaded:
    claim: Object
    before: list[SourceRecord]
    after: list[SourceRecord]
    #: Keys of the sources whose files were written, or in check mode would be.
    written: set[str] = field(default_factory=set)
    damaged: list[str] = field(default_factory=list)
    changed: bool = False
    warnings: list[str] = field(default_factory=list)


def resolved(session: Session, source: Source) -> Source:
    """Only the bucket knows whether a URL without a slash at its end is an object or a prefix."""
    if source.as_prefix and session.ask("is_prefix", order=asdict(source.order))["is_prefix"]:
        return Source(source.as_prefix)
    return source


def stage(session: Session, index: int, source: Source, verify: bool, warnings: list[str]) -> list[str]:
    """Has the loader get one source ready, and sends what it asks for. Returns the paths found damaged."""
    session.send({"request": "stage", "index": index, "verify": verify})
    message = session.receive()
    while "result" not in message:
        if "send_manifest" in message:
            session.send({"manifest": source.manifest})
            message = session.receive()
        elif "send_files" in message:
            paths = message["send_files"]
            message = session.upload(source.folder_pieces(paths), sum(source.manifest[path].size for path in paths))
        else:
            message = session.upload(source.file_pieces(message["send_from"]), source.order.size - message["send_from"])
    warnings += message["result"]["warnings"]
    return list(message["result"]["damaged"])


class Load:
    def __init__(self, client: Client, params: Params, claim: Object, sources: list[Source]) -> None:
        self._client, self._params, self._claim, self.sources = client, params, claim, sources
        self._must_look = bool(params["verify"]) or any(order.refresh != "never" for order in self._orders)
        # Outlives a reconnection, after which the loader finds nothing left to do.
        self._outcome: Loaded | None = None
        self._warnings: list[str] = []

    @property
    def _orders(self) -> list[Order]:
        return [source.order for source in self.sources]

    def refuse_swap_under_job(self) -> None:
        """The refusal that needs no pod. The loader's own, before it commits, knows each file."""
        self._refuse_replacing([r for r in displaced(noted_records(self._claim) or [], self._orders) if r.dest])

    def _refuse_replacing(self, records: list[SourceRecord]) -> None:
        readers = self._readers() if records else Users()
        self._refuse(readers, {f for f in _busy(readers) if any(is_under(record.place, f) for record in records)})

    def predict(self) -> Loaded:
        records = noted_records(self._claim) or []
        coming = predict(records, self.sources)
        self._refuse_replacing([record for record in records if record not in coming.records])
        changed = set(records) != set(coming.records)
        if self._params["verify"]:
            coming.warnings.append("Check mode starts no pod, so verify was not tried.")
        return Loaded(self._claim, records, coming.records, coming.written, [], changed, coming.warnings)

    def run(self, progress: Progress) -> Loaded:
        if settled := self._settled():
            return settled
        return as_permitted_user(self._params, lambda params: self._in_loader(params, progress), progress, writes=True)

    def _in_loader(self, params: Params, progress: Progress) -> Loaded:
        secrets = {order.secret for order in self._orders} - {""}
        rclone = any(order.kind in ("s3", "gs") for order in self._orders)
        users = users_of(self._client, self._claim, holders_of(self._client, self._claim))
        manifest = loader_manifest(params, self._claim, LOAD, users, secrets, rclone)
        loader = LoaderPod(self._client, self._claim, manifest, self._params["start_timeout"], progress)
        return in_loader(loader, self._work, self._settled_since)

    def _settled(self) -> Loaded | None:
        records, metadata = noted_records(self._claim), self._claim["metadata"]
        if not self.sources:
            return Loaded(self._claim, records or [], records or [])
        if records is None or self._must_look or displaced(records, self._orders):
            return None
        if not {order.key for order in self._orders} <= {record.key for record in records}:
            return None
        # A loader that is still there is at work for someone else, or was left by a playbook that died.
        if pod := self._client.get(POD, metadata["namespace"], pod_name(metadata["name"], LOAD)):
            if not is_leaving(pod):
                return None
            if "deletionTimestamp" not in pod["metadata"]:
                remove_pod(self._client, pod)
        return self._outcome or Loaded(self._claim, records, records)

    def _settled_since(self) -> Loaded | None:
        self._read_claim()
        return self._settled()

    def _read_claim(self) -> None:
        metadata = self._claim["metadata"]
        claim = self._client.get(CLAIM, metadata["namespace"], metadata["name"])
        if not claim or claim["metadata"]["uid"] != metadata["uid"] or "deletionTimestamp" in claim["metadata"]:
            raise KubetrainError(f"The {title(self._claim)} was deleted during the load. Run again to make a new one.")
        self._claim = claim

    def _work(self, session: Session) -> Loaded:
        self._resolve(session)
        before = parse_receipt(session.ask("open", orders=[asdict(order) for order in self._orders])["receipt"])[0]
        self._read_claim()
        if before or {RECEIPT, CHANGING} & set(dig(self._claim, "metadata", "annotations") or {}):
            self._note(before)
        damaged = [path for index, source in enumerate(self.sources) for path in self._stage(session, index, source)]
        plan = session.ask("plan", force=self._params["force"], verify=self._params["verify"])
        self._warnings += plan["warnings"]
        after = parse_receipt(plan["receipt"])[0]
        changed = bool(plan["written"]) or {record.key for record in before} != {record.key for record in after}
        readers = self._announce_change(before) if changed else Users()
        if not (self._outcome and self._outcome.changed):
            self._outcome = Loaded(self._claim, before, after, set(plan["written"]), damaged, changed, self._warnings)
        blocked = session.ask("commit", busy_folders=sorted(_busy(readers)))["blocked"]
        self._note(before if blocked else after)
        self._refuse(readers, set(blocked))
        self._outcome.claim, self._outcome.after = self._claim, after
        return self._outcome

    def _announce_change(self, before: list[SourceRecord]) -> Users:
        """Marks the claim before it looks for readers, so that a job made meanwhile sees the mark or is seen."""
        self._claim = note_changing(self._client, self._claim)
        try:
            return self._readers()
        except KubetrainError:
            self._note(before)
            raise

    def _note(self, records: list[SourceRecord]) -> None:
        noted = noted_records(self._claim)
        if noted is None or set(noted) != set(records) or dig(self._claim, "metadata", "annotations", CHANGING):
            self._claim = note_records(self._client, self._claim, records)

    def _resolve(self, session: Session) -> None:
        sources: dict[str, Source] = {}
        for source in self.sources:
            with self._naming(source):
                found = resolved(session, source)
            sources.setdefault(found.order.key, found)
        self.sources = list(sources.values())

    def _stage(self, session: Session, index: int, source: Source) -> list[str]:
        with self._naming(source):
            return stage(session, index, source, self._params["verify"], self._warnings)

    @contextmanager
    def _naming(self, source: Source) -> Iterator[None]:
        try:
            yield
        except Denied:
            raise
        except (Problem, OSError) as error:
            cause = error if isinstance(error, Problem) else f"cannot read {error.filename}: {error.strerror}."
            raise KubetrainError(
                f"Cannot load {source.order.origin} onto {title(self._claim)}: {cause} The claim's data is as it was."
            ) from None

    def _readers(self) -> Users:
        return Users() if self._params["force"] else readers_of(self._client, self._claim)

    def _refuse(self, readers: Users, folders: set[str]) -> None:
        if seeing := readers.seeing(folders):
            raise KubetrainError(
                f"The data on {title(self._claim)} is not swapped while it is in use by {seeing}. "
                "Let the job finish or remove it, load into another dest, or set force: true."
            )
        if folders:
            raise unseen_jobs(self._claim, "replaced")


def _busy(readers: Users) -> set[str]:
    """A job that the account cannot see may mount anything."""
    return readers.folders | ({""} if readers.partial else set())


def unseen_jobs(claim: Object, verb: str) -> KubetrainError:
    return KubetrainError(
        f"The data on {title(claim)} is not {verb}: this account may not list jobs, so a suspended or queued job that"
        " needs it would go unnoticed. Ask an administrator for the rights in docs/awx/data-role.yml,"
        " or set force: true."
    )
