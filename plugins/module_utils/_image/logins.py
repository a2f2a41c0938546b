# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Registry logins: the task's own, then those that `docker login`, `podman login` or a credential helper keep."""

from __future__ import annotations

import base64
import json
import os
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any

from .._core.errors import InputError
from .names import DOCKER_HUB, ImageName, registry_key
from .snap import snap_folder

_HUB_LOGIN_KEY = "https://index.docker.io/v1/"
_HELPER_TIMEOUT = 60


@dataclass(frozen=True)
class Login:
    username: str
    password: str = field(repr=False)
    is_refresh_token: bool = False

    @property
    def encoded(self) -> str:
        return base64.b64encode(f"{self.username}:{self.password}".encode()).decode()


class Logins:
    def __init__(self, given: Mapping[str, Login], environment: Mapping[str, str]) -> None:
        self.given = given
        self._environment = environment
        self._home = Path(environment.get("HOME") or Path.home())
        snap = snap_folder(environment)
        self._docker_dir = Path(
            environment.get("DOCKER_CONFIG") or (snap / "current" if snap else self._home) / ".docker"
        )

    def find(self, image: ImageName) -> Login | None:
        if image.registry in self.given:
            return self.given[image.registry]
        for path, config in self._configs.items():
            helpers = {registry_key(key): helper for key, helper in config.get("credHelpers", {}).items()}
            helper = helpers.get(image.registry, config.get("credsStore"))
            login = self._ask_helper(helper, image.registry) if helper else None
            if login := login or _stored_login(config.get("auths", {}), image, path):
                return login
        return None

    def for_engine(self, engine: str, folder: Path) -> dict[str, str]:
        """Return variables under which an engine knows the task's logins. The user's own files stay as they are."""
        if not self.given:
            return {}
        config: dict[str, Any] = dict(self._configs.get(self._docker_dir / "config.json", {}))
        for section in ("auths", "credHelpers"):
            config[section] = {
                key: value
                for stored in reversed(self._configs.values())
                for key, value in stored.get(section, {}).items()
                if registry_key(key) not in self.given
            }
        for registry, login in self.given.items():
            config["auths"][_login_key(registry)] = {"auth": login.encoded}
            if engine == "docker":
                config["credHelpers"][_login_key(registry)] = ""  # Else a credsStore hides the entry above.
        folder.mkdir(mode=0o700)
        (folder / "config.json").write_text(json.dumps(config))
        if engine != "docker":
            return {"REGISTRY_AUTH_FILE": str(folder / "config.json")}
        for entry in self._docker_dir.glob("*"):  # contexts, builders and plugins
            if entry.name != "config.json":
                (folder / entry.name).symlink_to(entry.absolute())
        return {"DOCKER_CONFIG": str(folder)}

    @cached_property
    def _configs(self) -> dict[Path, dict[str, Any]]:
        runtime_dir = self._environment.get("XDG_RUNTIME_DIR")
        session = f"{runtime_dir}/containers/auth.json" if runtime_dir else f"/run/containers/{os.getuid()}/auth.json"
        paths = [
            Path(self._environment.get("REGISTRY_AUTH_FILE") or session),
            Path(self._environment.get("XDG_CONFIG_HOME") or self._home / ".config") / "containers/auth.json",
            self._docker_dir / "config.json",
            Path(self._environment.get("DOCKER_CONFIG") or self._home / ".docker") / "config.json",  # beside a snap's
        ]
        return {path: _read_config(path) for path in paths if os.path.isfile(path)}

    def _ask_helper(self, helper: str, registry: str) -> Login | None:
        program = shutil.which(f"docker-credential-{helper}", path=self._environment.get("PATH"))
        if program is None:
            return None
        try:
            answer = subprocess.run(
                [program, "get"],
                input=_login_key(registry).encode(),
                capture_output=True,
                env=self._environment,
                timeout=_HELPER_TIMEOUT,
                check=True,
            )
            found = json.loads(answer.stdout)
            return Login(found["Username"], found["Secret"], is_refresh_token=found["Username"] == "<token>")
        except subprocess.CalledProcessError:  # how a helper says that it has no such login
            return None
        except (subprocess.TimeoutExpired, ValueError, KeyError, TypeError):
            raise InputError(f"{program} gave no usable login for {registry}. Log in again.") from None


def login_in_secret(secret: Mapping[str, Any], image: ImageName) -> Login | None:
    """What the kubelet would take from a pull Secret. No credential helper that it names is run."""
    data = secret.get("data") or {}
    try:
        content = json.loads(base64.b64decode(data.get(".dockerconfigjson") or data[".dockercfg"]))
        auths = content["auths"] if ".dockerconfigjson" in data else content
        matching = {
            key.replace(host, image.registry): entry
            for key, entry in auths.items()
            if "*" in (host := registry_key(key))
            and host.count(".") == image.registry.count(".")
            and fnmatchcase(image.registry, host)
        }
        return _stored_login({**matching, **auths}, image, Path())
    except (InputError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None


def _login_key(registry: str) -> str:
    return _HUB_LOGIN_KEY if registry == DOCKER_HUB else registry


def _read_config(path: Path) -> dict[str, Any]:
    try:
        config = json.loads(path.read_bytes().strip(b" \t\r\n") or b"{}")
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON ({error}). Mend or remove it, and log in again.") from None
    if not isinstance(config, dict) or not all(
        isinstance(config.get(section) or {}, dict) for section in ("auths", "credHelpers")
    ):
        raise InputError(f"{path} is not a registry login file. Mend or remove it, and log in again.")
    return {key: value for key, value in config.items() if value is not None}


def _stored_login(auths: Mapping[str, Any], image: ImageName, path: Path) -> Login | None:
    """Podman can keep a login for part of a registry; the longest match wins."""
    matches = {}
    for key, entry in auths.items():
        scope = "" if "://" in key else key.partition("/")[2].strip("/")
        in_scope = not scope or f"{image.path}/".startswith(f"{scope}/")
        if entry and in_scope and registry_key(key) == image.registry:
            matches[len(scope)] = entry
    if not matches:
        return None
    entry = matches[max(matches)]
    try:
        username, _colon, password = base64.b64decode(entry.get("auth", "")).decode().partition(":")
    except (ValueError, TypeError, AttributeError):
        raise InputError(f"The login for {image.registry} in {path} is damaged. Log in again.") from None
    if entry.get("identitytoken"):
        return Login(username, entry["identitytoken"], is_refresh_token=True)
    username, password = username or entry.get("username"), password or entry.get("password")
    return Login(username, password) if username and password else None
