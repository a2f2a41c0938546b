# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds a context's cluster and user as kubectl does.

The `kubernetes` library differs in how it merges files, where it looks for their neighbours and which credential wins,
so it is given only the outcome.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .._core.errors import InputError

with suppress(ImportError):  # Connecting reports the missing library.
    import yaml

Entry = dict[str, Any]
_PATHS = ("certificate-authority", "client-certificate", "client-key", "tokenFile")
_PROVIDERS = ("gcp", "oidc")


@dataclass(frozen=True)
class Document:
    content: Entry
    #: None for a kubeconfig that the task holds itself.
    path: str | None = None

    @property
    def title(self) -> str:
        return f"The kubeconfig {self.path}" if self.path else "The kubeconfig"

    def entries(self, kind: str) -> list[Entry]:
        entries = self.content.get(f"{kind}s") or []
        if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
            raise InputError(f"{self.title} cannot be used: {kind}s must be a list of entries, each with a name.")
        return entries

    def save(self) -> None:
        if self.path:
            with open(self.path, "w", encoding="utf-8") as file:
                yaml.safe_dump(self.content, file)


@dataclass(frozen=True)
class Context:
    """Without blank fields, and with paths made absolute."""

    cluster: Entry
    user: Entry
    namespace: str
    #: Where the user is defined, and so where a renewed token belongs.
    user_document: Document


def read_kubeconfig(kubeconfig: Any) -> list[Document]:
    """The documents in a dictionary, a text or a list of paths. Missing and empty files are passed over."""
    if not isinstance(kubeconfig, str):
        found = [Document(kubeconfig)]
    elif "\n" in kubeconfig or kubeconfig.startswith("{"):
        found = [_parse(kubeconfig, None)]
    else:
        found = []
        whole = os.path.isfile(os.path.expanduser(kubeconfig))  # A file's name may hold the separator.
        for path in map(os.path.expanduser, [kubeconfig] if whole else kubeconfig.split(os.pathsep)):
            with suppress(FileNotFoundError), open(path, "rb") as file:
                found.append(_parse(file.read(), os.path.abspath(path)))
    for document in found:
        if document.content and not isinstance(document.content, dict):
            raise InputError(f"{document.path or 'kubeconfig'} is not a kubeconfig: it has no clusters and contexts.")
    return [document for document in found if document.content]


def _parse(text: str | bytes, path: str | None) -> Document:
    try:
        return Document(next(yaml.load_all(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), {}), path)
    except yaml.YAMLError as error:
        # The parser's own message quotes the line, which may hold a token.
        line = getattr(getattr(error, "problem_mark", None), "line", 0) + 1
        raise InputError(f"{Document({}, path).title} is not valid YAML near line {line}.") from None


def find_context(documents: list[Document], name: str | None) -> Context:
    """The first document that sets the current context, or defines a name, wins."""
    name = name or next(filter(None, (document.content.get("current-context") for document in documents)), None)
    context, _ = _named(documents, "context", name)
    if context is None:
        known = ", ".join(str(entry.get("name")) for document in documents for entry in document.entries("context"))
        lack = f"context named {name!r}" if name else "current-context"
        raise InputError(f"{documents[0].title} has no {lack}. Set context to one of: {known or 'it has none'}.")
    cluster, _ = _named(documents, "cluster", context.get("cluster"))
    if cluster is None:
        raise InputError(f"{documents[0].title} has no cluster named {context.get('cluster')!r}, which {name} uses.")
    if "server" in cluster:
        cluster["server"] = server_url(cluster["server"])
    # The library would take the text "false" for true.
    cluster["insecure-skip-tls-verify"] = str(cluster.get("insecure-skip-tls-verify")).lower() in ("true", "yes", "1")
    user, document = _named(documents, "user", context.get("user"))
    return Context(cluster, user or {}, str(context.get("namespace", "")), document)


def server_url(server: str) -> str:
    """With a scheme, in lower case."""
    scheme, separator, rest = server.strip().partition("://")
    return f"{scheme.lower()}://{rest}" if separator else f"https://{scheme}"


def _named(documents: list[Document], kind: str, name: object) -> tuple[Entry | None, Document]:
    for document in documents:
        found = [entry.get(kind) or {} for entry in document.entries(kind) if str(entry.get("name")) == str(name)]
        if any(other != found[0] for other in found):
            raise InputError(f"{document.title} has two {kind}s named {name!r}. Remove one.")
        if found:
            fields = {key: value for key, value in found[0].items() if value not in (None, "", [], {})}
            return _anchored(fields, os.path.dirname(document.path or "")), document
    return None, documents[0]


def _anchored(fields: Entry, folder: str) -> Entry:
    """Paths start at the file that names them. A plugin's bare name is looked up on the PATH."""
    fields |= {key: os.path.abspath(os.path.join(folder, fields[key])) for key in _PATHS if key in fields}
    if os.sep in (command := fields.get("exec", {}).get("command", "")):
        fields["exec"] = {**fields["exec"], "command": os.path.abspath(os.path.join(folder, command))}
    return fields


def credentials(user: Entry) -> Entry:
    """The user without the credentials that kubectl would pass over."""
    user = dict(user)
    if os.path.isfile(user.get("tokenFile", "")):
        user.pop("token", None)
    static = user.keys() & {"token", "tokenFile", "username", "client-certificate", "client-certificate-data"}
    if static:
        user.pop("exec", None)
    provider = user.get("auth-provider", {}).get("name")
    if provider and provider not in _PROVIDERS and not static and "exec" not in user:
        raise InputError(f"The kubeconfig's auth-provider {provider!r} is retired. Use its credential plugin (exec).")
    return user


def impersonation(user: Mapping[str, Any]) -> list[tuple[str, str]]:
    """The headers for a user's `as` fields."""
    headers = [(f"Impersonate-{name}", user[key]) for name, key in (("User", "as"), ("Uid", "as-uid")) if key in user]
    headers += [("Impersonate-Group", group) for group in _listed(user.get("as-groups"))]
    for key, values in user.get("as-user-extra", {}).items():
        name = quote(str(key), safe="!#$&'*+^`|")
        headers += [(f"Impersonate-Extra-{name}", value) for value in _listed(values)]
    if headers and "as" not in user:
        raise InputError("Groups cannot be impersonated without a user. Set impersonate_user, or the kubeconfig's as.")
    # Python writes headers in Latin-1, and the server reads UTF-8.
    return [(name, str(value).strip().encode().decode("latin-1")) for name, value in headers]


def _listed(value: Any) -> list[Any]:
    return list(filter(None, value if isinstance(value, list) else [value]))
