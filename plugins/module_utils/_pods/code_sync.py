# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""The init container that brings a job's code from git or rsync."""

from __future__ import annotations

import posixpath
import re

from .._kube.resources import Object, dig
from .._programs import git_sync
from .._programs.common.names import COMMIT_VARIABLE, SYNC_CONTAINER
from .blueprint import Helpers, PodBlueprint
from .helper_pods import NOBODY, helper_container, helper_image
from .mounts import CodeSync
from .programs import program_source
from .templates import literal, merge_template

GIT_IMAGE = "docker.io/library/python:3.13.7-bookworm"
RSYNC_IMAGE = "docker.io/instrumentisto/rsync-ssh:alpine3.23-r3"
_CREDENTIALS = "/etc/sync-credentials"


def code_sync(blueprint: PodBlueprint, base: Object) -> Object:
    """A pod template layer that puts the code in `code` under the working folder, or in /code."""
    sync, settings = blueprint.mounts.sync, blueprint.settings
    if not sync:
        return {}
    working_dir = settings.working_dir or base["spec"]["containers"][0].get("workingDir") or "/"
    path = posixpath.join(working_dir, "code")
    code_dir = posixpath.join(path, _repository_name(sync.source)) if sync.mode == "git" else path
    volumes: list[Object] = [{"name": "code", "emptyDir": {}}]
    if sync.secret:
        volumes.append({"name": "sync-credentials", "secret": {"secretName": sync.secret}})
    main = {
        "volumeMounts": [{"name": "code", "mountPath": path}],
        "env": [{"name": "KUBETRAIN_CODE_DIR", "value": literal(code_dir)}],
    }
    container = _container(sync, blueprint.helpers)
    if any(dig(pod, "spec", "securityContext", "runAsUser") for pod in (base, settings.pod_template)):
        del container["securityContext"]["runAsUser"]
    return {"spec": {"containers": [main], "initContainers": [container], "volumes": volumes}}


def with_pinned_commit(pod: Object, source: Object) -> Object:
    """The pod, made to check out the commit that this `valueFrom` holds, whenever it holds one."""
    if all(container["name"] != SYNC_CONTAINER for container in pod["spec"].get("initContainers", [])):
        return pod
    pinned = {"name": SYNC_CONTAINER, "env": [{"name": COMMIT_VARIABLE, "valueFrom": source}]}
    return dict(merge_template(pod, {"spec": {"initContainers": [pinned]}}))


def _repository_name(source: str) -> str:
    name = re.split(r"[/:]", source.partition("?")[0].rstrip("/").removesuffix("/.git"))[-1].removesuffix(".git")
    return name if name.strip(".") else "repository"


def _container(sync: CodeSync, helpers: Helpers) -> Object:
    mounts = [{"name": "code", "mountPath": "/code"}]
    env: list[Object] = [{"name": "HOME", "value": "/tmp"}]
    ssh = "ssh -o BatchMode=yes -o StrictHostKeyChecking=accept-new"
    if sync.secret:
        mounts.append({"name": "sync-credentials", "mountPath": _CREDENTIALS})
        ssh += f" -i {_CREDENTIALS}/ssh-privatekey -o UserKnownHostsFile={_CREDENTIALS}/known_hosts"
        names = {"SYNC_USERNAME": "username", "SYNC_PASSWORD": "password", "RSYNC_PASSWORD": "password"}
        env += [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": sync.secret, "key": key, "optional": True}}}
            for name, key in names.items()
        ]
    if sync.mode == "git":
        image = helper_image(helpers.sync_image, "KUBETRAIN_GIT_IMAGE", GIT_IMAGE)
        folder = f"/code/{_repository_name(sync.source)}"
        command = ["python3", "-c", program_source(git_sync), sync.source, sync.ref or "HEAD", folder]
        env.append({"name": "GIT_SSH_COMMAND", "value": ssh})
    else:
        image = helper_image(helpers.sync_image, "KUBETRAIN_RSYNC_IMAGE", RSYNC_IMAGE)
        command = ["rsync", "-rlt", "--omit-dir-times", "--executability", "--", sync.source, "/code/"]
        env.append({"name": "RSYNC_RSH", "value": ssh})
    container = helper_container(SYNC_CONTAINER, image, command, "512Mi", env=env, volumeMounts=mounts)
    container["securityContext"]["runAsUser"] = NOBODY
    # This container lives in a training pod, so of `helper_pod` only the container's own settings apply.
    overrides = [
        item
        for item in dig(helpers.pod, "spec", "containers") or []
        if item.get("name", SYNC_CONTAINER) == SYNC_CONTAINER
    ]
    for override in overrides:
        container = merge_template(container, override)
    return container
