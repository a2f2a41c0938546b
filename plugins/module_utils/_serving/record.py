# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What a server serves, what it served before, and what it is trying: a versioned annotation of its Deployment."""

from __future__ import annotations

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace

from .._core.errors import KubetrainError
from .._kube.resources import Object, dig
from .._programs.common.names import PREFIX

FORMAT_VERSION = 2
SERVING_ANNOTATION = f"{PREFIX}serving"
#: On a pod: the release that it belongs to.
REVISION_ANNOTATION = f"{PREFIX}revision"
#: Of the earlier models, and of the withdrawn ones.
MOST_REMEMBERED = 200


@dataclass(frozen=True)
class Model:
    claim: str
    #: A folder, from the claim's root.
    path: str

    def __str__(self) -> str:
        return f"{self.claim}:{self.path or '.'}"


@dataclass(frozen=True)
class Release:
    """A model in a server's pods. The fields' names are stored in clusters: never rename one."""

    #: By its real path, except in format 1.
    model: Model
    metrics: Object
    #: The options that shape the pods, sealed.
    settings: Object
    replicas: int = 1
    #: The fingerprint of the files that the pods loaded. Empty in format 1, and where they could not be read.
    files: str = ""
    #: The path that the task gave, if that led here through a link.
    alias: str | None = None
    #: What the model's links lead to: paths on the claim, by where the pods mount them.
    linked: dict[str, str] = field(default_factory=dict)

    @property
    def revision(self) -> str:
        identity = [asdict(self.model), self.settings, *filter(None, [self.files])]
        return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:16]

    def was_offered_as(self, model: Model | None) -> bool:
        return model is not None and model.claim == self.model.claim and model.path in (self.model.path, self.alias)

    def has_other_files(self, fingerprint: str) -> bool:
        """As far as is known."""
        return bool(self.files and fingerprint) and self.files != fingerprint


@dataclass(frozen=True)
class Serving:
    served: Release | None = None
    #: The last release of another model. Its settings are not kept.
    previous: Release | None = None
    #: Being rolled out. It becomes `served` once all its pods are ready.
    candidate: Release | None = None
    #: The candidate goes back to an earlier model, and so withdraws those since.
    is_rollback: bool = False
    #: The models that led up to the served one, oldest first.
    earlier: list[Model] = field(default_factory=list)
    #: Those that rollbacks took out of service, oldest first, and what was served until the last rollback.
    withdrawn: list[Model] = field(default_factory=list)
    last_withdrawn: Release | None = None

    @classmethod
    def of(cls, deployment: Object) -> Serving:
        title = f"Deployment {deployment['metadata']['namespace']}/{deployment['metadata']['name']}"
        text = dig(deployment, "metadata", "annotations", SERVING_ANNOTATION)
        if text is None:
            raise KubetrainError(f"{title} was not made by model_server, and was left alone. Use another name.")
        try:
            stored = json.loads(text)
            if (version := stored.pop("version")) not in range(1, FORMAT_VERSION + 1):
                raise KubetrainError(
                    f"{title} was recorded in format {version}, and this release of kubetrain.core reads format"
                    f" {FORMAT_VERSION}. Upgrade the collection."
                )
            fields = {key: value for key, value in stored.items() if value}
            for key in fields.keys() & {"served", "previous", "candidate", "last_withdrawn"}:
                fields[key] = Release(**{**fields[key], "model": Model(**fields[key]["model"])})
            for key in fields.keys() & {"earlier", "withdrawn"}:
                fields[key] = [Model(**model) for model in fields[key]]
            if version == 1 and "previous" in fields:
                fields["earlier"] = [fields["previous"].model]
            return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError):
            raise KubetrainError(
                f"The {SERVING_ANNOTATION} of {title} is damaged. Restore it, or delete that."
            ) from None

    @property
    def annotation(self) -> dict[str, str]:
        return {SERVING_ANNOTATION: json.dumps({"version": FORMAT_VERSION, **asdict(self)}, sort_keys=True)}

    @property
    def releases(self) -> list[Release]:
        return [release for release in (self.served, self.previous, self.candidate, self.last_withdrawn) if release]

    @property
    def models(self) -> list[Model]:
        """Every folder and file that must stay on its claim."""
        releases = self.releases
        linked = [Model(release.model.claim, path) for release in releases for path in release.linked.values()]
        return [*(release.model for release in releases), *linked]

    def without_candidate(self) -> Serving:
        return replace(self, candidate=None, is_rollback=False)

    def committed(self) -> Serving:
        """With the candidate served."""
        old, new = self.served, self.candidate or self.served
        done = replace(self.without_candidate(), served=new)
        if old is None or new is None or new.was_offered_as(old.model):
            return done
        previous, line = replace(old, settings={}, replicas=1), [*self.earlier, old.model]
        kept = line.index(new.model) if self.is_rollback else len(line)
        earlier, withdrawn = (
            [model for model in models if model != new.model][-MOST_REMEMBERED:]
            for models in (line[:kept], [*self.withdrawn, *line[kept:]])
        )
        last = previous if self.is_rollback else self.last_withdrawn
        last = last if last and last.model in withdrawn else None
        return replace(done, previous=previous, earlier=earlier, withdrawn=withdrawn, last_withdrawn=last)
