# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Converges a server. Its record says what is being tried before the pods change, so any task can finish that."""

from __future__ import annotations

import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from .._core.errors import ApiError, KubetrainError
from .._core.task import Progress
from .._jobs.model.sealing import changes
from .._kube.client import Client, ignoring
from .._kube.resources import CLAIM, DEPLOYMENT, POD, REPLICA_SET, SERVICE, Object, Resource, dig, overwriting
from .._kube.watch import await_removal
from .._pods.admission import admit
from .._pods.folders import Folder, FolderLink, look_at_folders
from .._pods.single_node import serves_one_node, user_label
from .._programs.common.names import SERVER_LABEL
from .._programs.common.objects import is_deleted, owner_uids
from . import manifests
from .intent import ServerIntent
from .links import named
from .promotion import Promotion, decide, needs_vetting
from .record import Model, Release, Serving
from .rollout import Obstacle, RolloutResult, await_rollout, is_rolled_out
from .vetting import vetted

_ATTEMPTS = 20
_DELETION_SECONDS = 300
#: How long kube-proxy may take to stop sending to the old pods.
_PROXY_SECONDS = 1
#: Between rollouts, so that more replicas come quickly.
_AT_REST = {"minReadySeconds": manifests.STEADY_SECONDS}


class _LostRaceError(Exception):
    """The Deployment has changed since it was read, if only in its status."""


class _NotReadyError(KubetrainError):
    """The candidate has been taken back."""


def _ready_replicas(deployment: Object | None) -> int:
    """The status lags behind a scaling down."""
    return int(min(dig(deployment, "status", "readyReplicas") or 0, dig(deployment, "spec", "replicas") or 0))


def _is_same_but_for_status(latest: Object | None, found: Object) -> bool:
    """A Deployment's generation also counts the changes of its annotations."""
    return all(dig(latest, "metadata", key) == found["metadata"][key] for key in ("uid", "generation"))


@dataclass
class Server:
    client: Client
    intent: ServerIntent
    check_mode: bool
    timeout: int | None
    log_lines: int
    progress: Progress
    #: As the task found it, and as it leaves it.
    before: Serving | None = None
    after: Serving = field(default_factory=Serving)
    changed: bool = False
    #: How the task's model compared.
    message: str = ""
    #: How many pods were ready at the last look.
    ready: int = 0
    warnings: list[str] = field(default_factory=list)
    #: The candidate's links to nothing on its claim. They may lead into the image, or be needed by nobody.
    _dangling: Sequence[FolderLink] = ()

    def present(self) -> None:
        for _attempt in range(_ATTEMPTS):
            with suppress(_LostRaceError):
                return self._converge()
        raise KubetrainError(f"{self.intent} keeps being changed by others. Try again.")

    def absent(self) -> None:
        found = self._find()
        if found is None:
            return
        self.after, self.changed, self.ready = Serving(), not is_deleted(found), 0
        if not self.check_mode:
            if (service := self._read(SERVICE)) and found["metadata"]["uid"] in owner_uids(service):
                self.client.delete(SERVICE, service, "Background")
            self.client.delete(DEPLOYMENT, found)
            self._await_removal(found)

    def _converge(self) -> None:
        found = self._find()
        if found and is_deleted(found):
            if not self.check_mode:
                self._await_removal(found)
            found, self.after = None, Serving()
        if found and self.after.candidate:
            found = self._take_up(found, self.after.candidate)
        serving = self.after.without_candidate()
        decision = decide(self.intent, serving, self.check_mode)
        if decision.release and needs_vetting(decision.release, serving.served):
            found = self._vet_and_write(found, serving, decision.release)
        else:
            found = self._write(found, serving, decision)
        if found and self.after.candidate:
            self._see_through(found)

    def _vet_and_write(self, found: Object | None, serving: Serving, release: Release) -> Object | None:
        model = self.intent.model or release.model
        self._service()
        look = None if self.check_mode else partial(self._look_at, model, *self._template(release))
        with vetted(self.client, self.intent, model, look) as (folder, warnings):
            self.warnings += warnings
            self._dangling = [link for link in folder.links if link.path is None] if folder else []
            # A pod that keeps restarting changes the status more often than a probe can run.
            if found and folder and _is_same_but_for_status(latest := self._read(DEPLOYMENT), found):
                found = latest
            return self._write(found, serving, decide(self.intent, serving, self.check_mode, folder))

    def _look_at(self, model: Model, like: Object, claim: Object | None) -> Folder:
        assert claim is not None
        folders = look_at_folders(
            self.client, claim, [model.path], like, self.progress, timeout=self.timeout, image=self.intent.loader_image
        )
        return folders[model.path]

    def _write(self, found: Object | None, serving: Serving, decision: Promotion) -> Object | None:
        self.message, release = decision.message, decision.release
        self.warnings += decision.warnings
        if release is None:
            return None
        if found and serving.served and release.revision == serving.served.revision:
            return self._keep(found, replace(serving, served=release))
        # Only a pod can show that it works, also where someone has scaled the server to none.
        candidate = replace(release, replicas=release.replicas or 1)
        return self._roll_out(found, replace(serving, candidate=candidate, is_rollback=decision.is_rollback))

    def _find(self) -> Object | None:
        found = self._read(DEPLOYMENT)
        serving = Serving.of(found) if found else Serving()
        if found and serving.served and not serving.candidate:  # An autoscaler may have had its say.
            serving = replace(serving, served=replace(serving.served, replicas=found["spec"]["replicas"]))
        self.before, self.after, self.ready = self.before or serving, serving, _ready_replicas(found)
        return found

    def _take_up(self, found: Object, candidate: Release) -> Object | None:
        """Sees an earlier task's rollout to its end, unless this task asks outright for something else."""
        intent = self.intent
        is_same_model = candidate.was_offered_as(intent.model)
        is_own = is_same_model and not changes(candidate.settings, intent.settings)
        insists = intent.pod is not None and (is_same_model or intent.condition is None)
        if insists and not is_own and not is_rolled_out(found):
            return found
        self.changed = True
        if self.check_mode:
            self.after = self.after.committed()
            return found
        try:
            return self._see_through(found)
        except _NotReadyError as error:
            if is_own:
                raise
            self.warnings.append(f"An earlier task left a rollout unfinished. {error}")
        raise _LostRaceError

    def _keep(self, found: Object, serving: Serving) -> Object:
        """The pods are right, or an unfinished rollout is to be taken back."""
        assert serving.served is not None
        replicas = serving.served.replicas
        spec: Object = {} if found["spec"]["replicas"] == replicas else {"replicas": replicas}
        is_predicted = self.check_mode and self.changed
        if manifests.revision_of(found["spec"]["template"]) != serving.served.revision and not is_predicted:
            spec["template"] = overwriting(found["spec"]["template"], self._served_template(found, serving.served))
        if spec or serving != self.after:
            found = self._patch(found, serving, spec and spec | _AT_REST)
        self._expose(found, serving.served)
        # A task that only asks must get its answer, since a rollback begins with it.
        is_down = replicas > 0 and not self.ready and self.intent.pod is not None
        if (spec or is_down) and not self.check_mode:
            if obstacle := self._await_rollout(found).obstacle:
                lack = "lacks pods" if self.ready else f"has no ready pod for {serving.served.model}"
                raise KubetrainError(f"{self.intent} {lack}: {obstacle.finding}{self._log(obstacle)}")
        elif not self.changed and self.ready < replicas:
            self.warnings.append(
                f"{self.ready} of the {replicas} pods of {self.intent} are ready. Look at their events."
            )
        return found

    def _roll_out(self, found: Object | None, serving: Serving) -> Object | None:
        """Starts it. From here on Kubernetes keeps each old pod until a new one has lasted, whatever the task does."""
        release = serving.candidate
        assert release is not None
        template, claim = self._template(release)
        if claim is None:
            self.changed = True
        elif found:
            spec = {"replicas": release.replicas, "template": overwriting(found["spec"]["template"], template)}
            trial = {"minReadySeconds": self.intent.min_ready_seconds} if serving.served else {}
            found = self._patch(found, serving, spec | trial)
        else:
            found = self._create(manifests.deployment(self.intent, serving, template, release.replicas))
        self.after = serving.committed() if self.check_mode else serving
        return found

    def _await_rollout(self, found: Object) -> RolloutResult:
        outcome = await_rollout(self.client, found, str(self.intent), self.timeout, self.progress)
        self.ready = _ready_replicas(outcome.deployment)
        return outcome

    def _see_through(self, found: Object) -> Object:
        """Serves the candidate once it is ready, or takes it back."""
        serving = self.after
        assert serving.candidate is not None
        self._expose(found, serving.served or serving.candidate)
        outcome = self._await_rollout(found)
        if outcome.obstacle:
            self.ready = outcome.others_ready
            raise self._take_back(outcome.deployment, serving, outcome.obstacle)
        found = self._conclude(outcome.deployment, serving.committed(), {})
        self._expose(found, serving.candidate)
        time.sleep(_PROXY_SECONDS * bool(serving.served))
        return found

    def _take_back(self, found: Object, serving: Serving, obstacle: Obstacle) -> _NotReadyError:
        assert serving.candidate is not None
        served, log = serving.served, self._log(obstacle)
        failure = f"{self.intent} cannot serve {serving.candidate.model}: {obstacle.finding}"
        if self._dangling:
            failure += f" The claim has nothing at the end of {named(self._dangling)} in the model's folder."
        try:
            if served:
                template = overwriting(found["spec"]["template"], self._served_template(found, served))
                self._conclude(found, serving.without_candidate(), {"replicas": served.replicas, "template": template})
            else:
                self.client.delete(DEPLOYMENT, found)
                self.after = Serving()
        except KubetrainError as error:
            raise KubetrainError(f"{failure} Its pods could not be removed: {error}{log}") from None
        self.changed = self.after != self.before
        left = f"{served.model} is still served" if served and self.ready else "Nothing is served"
        return _NotReadyError(f"{failure} {left}.{log}")

    def _conclude(self, found: Object, serving: Serving, spec: Object) -> Object:
        """Ends the rollout that was watched, however often the status changes meanwhile."""
        revision = manifests.revision_of(found["spec"]["template"])
        for _attempt in range(_ATTEMPTS):
            with suppress(_LostRaceError):
                return self._patch(found, serving, spec | _AT_REST)
            latest = self._read(DEPLOYMENT)
            if latest and Serving.of(latest) == serving:
                self.after = serving
                return latest
            if latest is None or manifests.revision_of(latest["spec"]["template"]) != revision:
                break
            found = latest
        raise KubetrainError(f"{self.intent} was changed or deleted by someone else while the task waited.")

    def _template(self, release: Release) -> tuple[Object, Object | None]:
        """Fitted to the namespace and to the claim, which it also gives. Only in check mode can that be missing."""
        template, name = manifests.pod_template(self.intent, release), release.model.claim
        claim = self.client.get(CLAIM, self.client.namespace, name)
        if claim is None:
            missing = f"{self.intent} cannot serve {release.model}: claim {name} does not exist. Check model.claim."
            if not self.check_mode:
                raise KubetrainError(missing)
            self.warnings.append(f"Unless an earlier task makes it: {missing}")
            return template, None
        if "ReadWriteOncePod" in claim["spec"]["accessModes"]:
            raise KubetrainError(
                f"Claim {name} is ReadWriteOncePod, so no new pod of {self.intent} could start beside an old one or a"
                " trainer. Keep models on a ReadWriteOnce or ReadWriteMany claim."
            )
        if serves_one_node(claim):
            users = self.client.list(POD, self.client.namespace, user_label(name)).items
            template = manifests.beside_its_disk(template, name, users)
        admitted = admit(self.client, template, str(self.intent))
        self.warnings += admitted.warnings
        return admitted.template, claim

    def _served_template(self, found: Object, served: Release) -> Object:
        """From the ReplicaSet that runs it, whose pods then stay as they are."""
        listed = self.client.list(REPLICA_SET, self.client.namespace, f"{SERVER_LABEL}={self.intent.name}").items
        specs = [item["spec"] for item in listed if found["metadata"]["uid"] in owner_uids(item)]
        matching = [spec for spec in specs if manifests.revision_of(spec["template"]) == served.revision]
        if not matching:
            raise KubetrainError(
                f"The ReplicaSet that served {served.model} is gone. Remove {self.intent}, and create it again."
            )
        template: Object = max(matching, key=lambda spec: spec["replicas"])["template"]
        template["metadata"]["labels"].pop("pod-template-hash", None)
        return template

    def _expose(self, owner: Object, release: Release) -> None:
        wanted, found = manifests.service(owner, release), self._service()
        ports = wanted["spec"]["ports"]
        is_own = found is not None and owner["metadata"]["uid"] in owner_uids(found)
        if found and is_own and any(port["port"] == ports[0]["port"] for port in found["spec"]["ports"]):
            return
        self.changed = True
        if self.check_mode:
            return
        if is_own:
            self.client.patch(SERVICE, self.client.namespace, self.intent.name, {"spec": {"ports": ports}})
            return
        if found:  # An earlier server's, which the garbage collector has yet to reach.
            self.client.delete(SERVICE, found, "Background")
        with ignoring(409):
            self.client.create(SERVICE, wanted)

    def _service(self) -> Object | None:
        """The Service of the server's name. Raises if it is someone else's."""
        found = self._read(SERVICE)
        if found and dig(found, "metadata", "labels", SERVER_LABEL) != self.intent.name:
            raise KubetrainError(
                f"{self.intent} needs a Service of that name, and one exists that belongs to something else. Give the"
                " server another name."
            )
        return found

    def _create(self, manifest: Object) -> Object:
        with ignoring(409):
            created = self.client.create(DEPLOYMENT, manifest, self.check_mode)
            self.changed = True
            return created
        if self.check_mode:  # The one that is being deleted has the name still.
            self.changed = True
            return manifest
        raise _LostRaceError

    def _patch(self, found: Object, serving: Serving, spec: Object) -> Object:
        metadata = {"resourceVersion": found["metadata"]["resourceVersion"], "annotations": serving.annotation}
        try:
            patch = {"metadata": metadata, "spec": spec}
            patched = self.client.patch(DEPLOYMENT, self.client.namespace, self.intent.name, patch, self.check_mode)
        except ApiError as error:
            raise _LostRaceError if error.status in (404, 409) else error from None
        self.after, self.changed = serving, True
        return patched

    def _read(self, resource: Resource) -> Object | None:
        return self.client.get(resource, self.client.namespace, self.intent.name)

    def _log(self, obstacle: Obstacle) -> str:
        return obstacle.log(self.client, self.log_lines)

    def _await_removal(self, found: Object) -> None:
        if not await_removal(self.client, DEPLOYMENT, found, self.timeout or _DELETION_SECONDS):
            raise KubetrainError(f"{self.intent} is still being deleted. Look at its pods, and run the task again.")
