# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Makes a registry hold an image: look it up, build or copy it if it is missing, then set its tags."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from .._core.errors import InputError, KubetrainError
from .._core.secrets import secrets_in
from .._core.task import Locate, Operation, Params, Result, Task
from .._programs.common.masking import SHORTEST_SECRET
from .concurrent_builds import first_push_winning
from .discovery import find_engine
from .engine import build_arguments, builder_warnings, check_abilities, freshness_arguments, tls_arguments
from .intent import ARGUMENT_SPEC, FINGERPRINT_TAG_PREFIX, Build, ImageIntent, image_intent
from .names import ImageName
from .platforms import PlatformChoice, choose_platform, cluster_platforms, own_platform
from .registry import Repository


def converge(task: Task) -> Result:
    try:
        intent = image_intent(task.params, os.environ)
        repository = Repository(intent.name, intent.access, may_be_new=True)
        if isinstance(intent.origin, Build):
            action, tag, digest = _ensure_built(task, intent, intent.origin, repository)
        else:
            action, tag, digest = _ensure_copied(task, intent, intent.origin, repository)
    except OSError as error:
        raise KubetrainError(f"Cannot make the image {task.params['repository']}: {error}.") from None

    before = {each: repository.digest_of(each) for each in intent.tags}
    if task.check_mode and repository.was_denied:
        task.warn(f"The login may not read {intent.name.repository}. It is new, or the push will be refused too.")
    stale = [each for each, current in before.items() if current is None or current != digest]
    if stale and digest and not task.check_mode:
        manifest = repository.manifest(digest)
        for each in stale:
            repository.put_manifest(manifest, each)

    action = action or ("tagged" if stale else "none")
    name = intent.name.repository
    result = {
        "changed": action != "none",
        "action": action,
        "reference": f"{name}@{digest}" if digest else f"{name}:{tag}",
        "repository": name,
        "digest": digest,
        "tags": list(dict.fromkeys([tag, *intent.tags])),
    }
    if task.diff_mode and result["changed"]:
        after = dict.fromkeys([tag, *stale] if action == "built" else stale, digest or "a new image")
        result["diff"] = {"before": {each: before[each] for each in stale if before[each]}, "after": after}
    return result


def _ensure_built(
    task: Task, intent: ImageIntent, build: Build, repository: Repository
) -> tuple[str | None, str, str | None]:
    choice, tag = _platform_and_tag(task, build, repository)
    if not build.force and (digest := repository.digest_of(tag)):
        return None, tag, digest
    if task.check_mode:
        return "built", tag, None

    engine = find_engine(build.engine, os.environ, task.progress)
    check_abilities(engine, bool(build.secrets))
    for warning in builder_warnings(engine, build.inputs.containerfile):
        task.warn(warning)
    repository.check_push_access()
    for secret in build.secrets.values():
        for line in secret.decode(errors="replace").splitlines():  # An engine's output comes line by line.
            if len(line.strip()) >= SHORTEST_SECRET:
                task.hide(line.strip())

    with engine.scratch_folder() as temporary:
        folder = Path(temporary)
        inputs = replace(build.inputs.copied_to(folder / "context"), platform=choice.platform)
        tag = _tag(inputs.fingerprints()(choice.fingerprinted))  # in case a file was saved meanwhile
        image = f"{intent.name.repository}:{tag}"
        containerfile = folder / "Containerfile"
        containerfile.write_text(inputs.containerfile, encoding="utf-8", errors="surrogateescape")
        secrets = {name: folder / f"secret-{name}" for name in build.secrets}
        for name, path in secrets.items():
            path.write_bytes(build.secrets[name])
        logins = intent.access.logins.for_engine(engine.name, folder / "logins")
        engine = replace(engine, environment={**engine.environment, **logins})

        task.progress(f"Building {image} for {choice.platform} with {engine.name}")
        arguments = [
            *tls_arguments(engine.name, inputs.base_images(), intent.access, folder / "certificates"),
            *freshness_arguments(engine.name, build.pull, build.force),
            *build_arguments(engine, inputs, containerfile, image, secrets),
        ]
        engine.run(["build", *arguments], f"build {intent.name.repository}", task.progress)

        # Another playbook may have pushed it by now. Its job has that digest, and a second one would train again.
        if not build.force and (digest := repository.digest_of(tag)):
            return None, tag, digest
        tls = tls_arguments(engine.name, [image], intent.access, folder / "certificates")
        task.progress(f"Pushing {image}")
        with nullcontext() if build.force else first_push_winning(repository, tag):
            engine.run(["push", *tls, image], f"push {image}", task.progress)

    repository.may_be_new = False
    if digest := repository.digest_of(tag):
        return "built", tag, digest
    raise KubetrainError(
        f"{engine.name} pushed {image}, but the registry does not have it. Check the engine's mirrors."
    )


def _platform_and_tag(task: Task, build: Build, repository: Repository) -> tuple[PlatformChoice, str]:
    fingerprint = build.inputs.fingerprints()
    if build.inputs.platform:
        choice = PlatformChoice(build.inputs.platform, build.inputs.platform)
    else:
        choice = choose_platform(
            repository,
            lambda platform: _tag(fingerprint(platform)),
            lambda: cluster_platforms(dict(build.cluster), task.hide),
            own_platform(os.environ),
        )
    if choice.warning:
        task.warn(choice.warning)
    return choice, _tag(fingerprint(choice.fingerprinted))


def _tag(fingerprint: str) -> str:
    return FINGERPRINT_TAG_PREFIX + fingerprint[:32]


def _ensure_copied(
    task: Task, intent: ImageIntent, source: ImageName, repository: Repository
) -> tuple[str | None, str, str]:
    origin = Repository(source, intent.access)
    digest = source.digest or origin.digest_of(source.version)
    if digest and repository.digest_of(digest):
        return None, intent.tags[0], digest
    if not digest or not origin.digest_of(digest):
        raise InputError(
            f"source: {source.repository} has no image {source.version}. Check the name, or push it first."
        )
    if not task.check_mode:
        repository.copy_from(origin, digest, task.progress)
    return "copied", intent.tags[0], digest


def _locate_files(args: Params, locate: Locate) -> Params:
    def located(options: Params, *keys: str) -> Params:
        return {**options, **{key: locate(options[key]) for key in keys if isinstance(options.get(key), str)}}

    args = located(args, "context", "ca_cert")
    if isinstance(secrets := args.get("build_secrets"), list):
        args["build_secrets"] = [located(each, "src") if isinstance(each, dict) else each for each in secrets]
    return args


def _secrets(args: Params) -> Iterable[str]:
    yield from secrets_in({"env": args.get("build_args")})
    if isinstance(cluster := args.get("cluster"), dict):
        headers = cluster.get("proxy_headers")
        options = {**cluster, **(headers if isinstance(headers, dict) else {})}
        yield from (str(options.get(name) or "") for name in ("api_key", "password", "basic_auth", "proxy_basic_auth"))
        yield from OPERATION.secret_values({"kubeconfig": cluster.get("kubeconfig")})


OPERATION: Operation = Operation(
    ARGUMENT_SPEC,
    converge,
    secrets=_secrets,
    locate_files=_locate_files,
)
