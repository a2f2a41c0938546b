# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Image tags that Kubernetes expects to move, and the digest that one stands for now."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress

from .._core.errors import InputError, KubetrainError
from .._kube.client import Client
from .._kube.resources import SECRET
from .logins import Login, Logins, login_in_secret
from .names import ImageName, parse_name
from .quick_session import NoAnswer, QuickSession
from .registry import Repository
from .session import Access, LoginNeeded, Refused


def is_moving(image: str, pull_policy: str | None) -> bool:
    """Whether Kubernetes asks the registry at each start of a pod, and may get another image."""
    if "@" in image:
        return False
    tag = image.strip().rpartition("/")[2].partition(":")[2]
    return pull_policy == "Always" if pull_policy else tag in ("", "latest")


def current_digest(client: Client, image: str, pull_secrets: Sequence[str]) -> str:
    """Asks with the controller's logins, and if those are refused, with the pull Secrets of the client's namespace."""
    name = parse_name(image, "image")
    try:
        return _ask(name, Logins({}, os.environ))
    except (Refused, InputError) as error:  # The latter for a damaged file of logins.
        causes, was_anonymous = [str(error).rstrip(".") + "."], isinstance(error, LoginNeeded)
    for secret in pull_secrets:
        try:
            found = client.get(SECRET, client.namespace, secret)
        except KubetrainError:
            causes.append(f"This account cannot read the pull Secret {secret}.")
            continue
        if not (login := found and login_in_secret(found, name)):
            causes.append(f"The pull Secret {secret} {'has no login for this image' if found else 'does not exist'}.")
            continue
        try:
            return _ask(name, _OneLogin(login))
        except (NoAnswer, _NoSuchTag):
            raise
        except KubetrainError:  # Its message may quote the login.
            causes.append(f"The registry did not accept the pull Secret {secret}.")
    if not was_anonymous:
        with suppress(Refused):  # An expired login must not hide a public image.
            return _ask(name, _OneLogin(None))
    raise KubetrainError(" ".join(causes))


class _NoSuchTag(KubetrainError):
    pass


class _OneLogin(Logins):
    def __init__(self, login: Login | None) -> None:
        self._login = login

    def find(self, image: ImageName) -> Login | None:
        return self._login


def _ask(name: ImageName, logins: Logins) -> str:
    if digest := Repository(name, Access(logins), session_type=QuickSession).digest_of(name.version):
        return digest
    raise _NoSuchTag(f"The registry has no {name.repository}:{name.version}. Check the image's name, or push it.")
