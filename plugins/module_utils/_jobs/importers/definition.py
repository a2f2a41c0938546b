# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""`definition` and `src`: finds the job in what the user brought, and lays the task's options over it."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from ..._core.errors import InputError, KubetrainError
from ..._core.secrets import secrets_in
from ..._core.task import Params
from ..._core.text import decode
from ..._core.yaml_text import read_spelled
from ..._core.yaml_values import MAX_BYTES, resolved
from ..._kube.resources import Object, dig, without_empty
from ..._pods.mounts import read_file
from ..._programs.common.masking import SHORTEST_SECRET
from ..frameworks import tensorflow, torch
from .fields import Fields
from .kubeflow import SpecReader, read_manifest
from .limits import check_job_size, check_secrets
from .operator_labels import with_operator_labels
from .placeholders import check_placeholders
from .polyaxon import read_polyaxon
from .pytorchjob import read_pytorchjob
from .spelling import as_typed
from .tfjob import read_tfjob

_READERS = {"TFJob": "tfjob", "PyTorchJob": "torchjob"}
#: The module for each other kind of job.
_OTHER_MODULES = {
    "TrainingJob": "etjob",
    "MPIJob": "etjob",
    "TrainJob": "torchjob",
    "Cron": "cron_{own}",
    "CronJob": "cron_{own}",
    "Job": "batch_job",
}


@dataclass(frozen=True)
class Definitions:
    """Reads the files of one kind of job."""

    kind: str
    roles: Collection[str]
    container: str
    read_spec: SpecReader
    reads_polyaxon: bool = False

    def __call__(self, documents: list[Any], params: Params) -> tuple[Params, list[str]]:
        """The task's options, with those of its definition wherever the task gives none, and warnings."""
        source = _source(params)
        document = self._the_job(documents, source, (params.get("name") or "").strip())
        check_job_size(document, source)
        merged, warnings = self._merged(document, params, source)
        warnings = [*_left_over(documents, document, source), *warnings]
        if params.get("state") == "absent":
            return merged, warnings
        templates = {role: merged[role]["template"] for role in self.roles if dig(merged, role, "template") is not None}
        warnings += check_placeholders(merged, templates, self.container, source, not _is_manifest(document))
        merged, about_labels = with_operator_labels(merged, templates, source)
        return merged, warnings + about_labels

    def _merged(self, document: Object, params: Params, source: str) -> tuple[Params, list[str]]:
        fields = Fields(document, source)
        is_manifest = _is_manifest(document) or not self.reads_polyaxon
        brought = read_manifest(fields, self.read_spec) if is_manifest else read_polyaxon(fields)
        merged = {**params, **without_empty(brought), **without_empty(params)}
        for option in ("labels", "annotations", "scheduling_policy"):
            merged[option] = {**(brought.get(option) or {}), **without_empty(params.get(option) or {})}
        for role in brought.keys() & self.roles:
            overridden = {"restart_policy": None} if params.get("restart_policy") else {}
            merged[role] = {**brought[role], **overridden, **_given(params.get(role) or {})}
        return merged, fields.warnings

    def _the_job(self, documents: list[Any], source: str, name: str) -> Object:
        jobs = list(filter(self._is_a_job, documents))
        if not jobs:
            found = ", ".join(_kind(item) or "something without a kind" for item in documents[:10]) or "nothing"
            wanted = self.kind + " and no Polyaxon run" * self.reads_polyaxon
            raise InputError(f"{source} holds no {wanted}; it holds {found}.{self._hint(documents, source)}")
        if len(jobs) > 1:
            names = [str(dig(job, "metadata", "name") or job.get("name")) for job in jobs]
            if names.count(name) != 1:
                raise InputError(f"{source} holds {len(jobs)} jobs ({', '.join(names[:10])}). Choose one with name.")
            jobs = [jobs[names.index(name)]]
        job: Object = jobs[0]
        return job

    def _is_a_job(self, document: Any) -> bool:
        is_polyaxon = self.reads_polyaxon and (_field(document, "run") or _field(document, "component"))
        return _kind(document).lower() == self.kind.lower() or bool(is_polyaxon)

    def _hint(self, documents: list[Any], source: str) -> str:
        if source == "definition" and documents and isinstance(documents[0], str):
            return " To read a file, use src."
        for kind in map(_kind, documents):
            if kind in _READERS:
                return f" To run its {kind}, give it to kubetrain.core.{_READERS[kind]}."
            if module := _OTHER_MODULES.get(kind):
                module = module.format(own=_READERS[self.kind])
                return f" To run its {kind}, write its settings as options of kubetrain.core.{module}."
        return ""


TFJOBS = Definitions("TFJob", tensorflow.ROLES, tensorflow.TensorFlow.container, read_tfjob, reads_polyaxon=True)
PYTORCHJOBS = Definitions("PyTorchJob", torch.ROLES, torch.Torch.container, read_pytorchjob)


def _given(options: Params) -> Params:
    return {key: value for key, value in options.items() if value not in (None, "")}


def definition_secrets(args: Params) -> Iterator[str]:
    """Secrets in a definition, which the task's arguments would show. Text that cannot be searched is one."""
    given = args.get("definition")
    try:
        documents = _documents(given, "definition") if given else []
    except KubetrainError:
        yield from [given] if isinstance(given, str) else []
        return
    yield from secrets_in(documents)
    parts = (dig(item, part) for item in documents if dig(item, "kind") == "Secret" for part in ("data", "stringData"))
    stored = (str(value) for part in parts if isinstance(part, dict) for value in part.values())
    yield from (value for value in stored if len(value) >= SHORTEST_SECRET)


def has_definition(params: Params) -> bool:
    return bool(params.get(_source(params)))


def _source(params: Params) -> str:
    return "src" if params.get("src") else "definition"


def load_documents(params: Params) -> list[Any]:
    source = _source(params)
    given = params[source]
    if source == "src":
        try:
            given = decode(read_file(given, source, MAX_BYTES))
        except UnicodeDecodeError:
            raise InputError(f"src: {given} is not UTF-8 text. Save it as UTF-8.") from None
    return _documents(given, source)


def _documents(given: Any, source: str) -> list[Any]:
    if isinstance(given, str):
        return _documents_in(given, source, False)
    return _documents_in(json.dumps(given, ensure_ascii=False), source, True)


@lru_cache(maxsize=1)  # A definition is read for its secrets, and then for its job.
def _documents_in(text: str, source: str, was_data: bool) -> list[Any]:
    read, documents = read_spelled(text, source), []
    for document in as_typed(resolved(read) if was_data else read):
        items = dig(document, "items") if str(dig(document, "kind")).endswith("List") else document
        documents += items if isinstance(items, list) else [items]
    check_secrets(documents, source)
    return [document for document in documents if document is not None]


def _field(document: Any, name: str) -> Any:
    return Fields(document, "definition").take(name) if isinstance(document, dict) else None


def _kind(document: Any) -> str:
    return str(_field(document, "kind") or "").strip()


def _is_manifest(document: Object) -> bool:
    return any(_field(document, name) for name in ("apiVersion", "spec"))


def _left_over(documents: list[Any], job: Object, source: str) -> list[str]:
    others = [
        f"{_kind(item) or 'document'} {dig(item, 'metadata', 'name') or ''}".strip()
        for item in documents
        if item is not job
    ]
    return [f"{source} also holds {', '.join(others[:10])}, which this task does not apply."] if others else []
