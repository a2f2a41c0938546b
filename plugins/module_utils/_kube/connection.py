# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns the connection options into a client configuration and credentials."""

from __future__ import annotations

import copy
import logging
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies

from ansible.module_utils.basic import missing_required_lib

from .._core.errors import InputError, KubetrainError
from .._core.task import Params
from .kubeconfig import Context, credentials, find_context, impersonation, read_kubeconfig, server_url
from .openshift_login import openshift_token

try:
    import kubernetes
    from kubernetes.client import Configuration
    from kubernetes.config import ConfigException, kube_config, load_incluster_config
    from requests.utils import should_bypass_proxies
    from urllib3.util import make_headers

    HAS_KUBERNETES = True
except ImportError:
    HAS_KUBERNETES = False

#: As in requirements.txt.
OLDEST_LIBRARY = "22.6"
#: The library remembers its temporary files in one dictionary for the whole process.
_LOADING = threading.Lock()
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

CONNECTION_OPTIONS: dict[str, dict[str, Any]] = {
    "kubeconfig": {"type": "raw"},
    "context": {"type": "str"},
    "host": {"type": "str"},
    "api_key": {"type": "str", "no_log": True},
    "username": {"type": "str"},
    "password": {"type": "str", "no_log": True},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy": {"type": "str"},
    "no_proxy": {"type": "str"},
    "proxy_headers": {
        "type": "dict",
        "options": {
            "proxy_basic_auth": {"type": "str", "no_log": True},
            "basic_auth": {"type": "str", "no_log": True},
            "user_agent": {"type": "str"},
        },
    },
    "persist_config": {"type": "bool"},
    "impersonate_user": {"type": "str"},
    "impersonate_groups": {"type": "list", "elements": "str"},
}


@dataclass(frozen=True)
class Connection:
    #: A `kubernetes.client.Configuration` that holds the address, TLS and proxy settings.
    configuration: Any
    #: The current value of the Authorization header; tokens that are about to expire are renewed.
    authorization: Callable[[], str | None]
    namespace: str
    impersonation: list[tuple[str, str]]

    def identity_headers(self) -> list[tuple[str, str]]:
        authorization = self.authorization()
        return [("Authorization", authorization), *self.impersonation] if authorization else self.impersonation


def connection_settings(params: Params) -> Params:
    """The connection options, each falling back to its `K8S_AUTH_*` variables."""
    settings = {}
    for name, spec in CONNECTION_OPTIONS.items():
        value = params.get(name)
        if "options" in spec:
            value = {key: (value or {}).get(key) or _variable(f"{name}_{key}") for key in spec["options"]}
        elif value in (None, ""):
            value = next(filter(None, map(_variable, [name, *spec.get("aliases", [])])), None)
            if value and spec["type"] == "bool":
                value = value.lower() not in ("0", "false", "no")
            elif value and spec["type"] == "list":
                value = [item.strip() for item in value.split(",") if item.strip()]
        settings[name] = value
    return settings


def _variable(name: str) -> str | None:
    return os.environ.get(f"K8S_AUTH_{name.upper()}", "").strip() or None


def load_connection(settings: Params, scratch: str) -> Connection:
    """Reads credentials afresh. Keys that a kubeconfig holds inline are written under `scratch`."""
    _require_library()
    # The library's token refresh writes the kubeconfig's address back, so credentials get a configuration of their own.
    source = Configuration()
    configuration = copy.copy(source)
    with _LOADING:
        context = _load_source(settings, source, scratch)
    cluster, user = (context.cluster, context.user) if context else ({}, {})
    configuration.host = server_url(settings["host"] or source.host).rstrip("/")
    configuration.verify_ssl = source.verify_ssl if settings["validate_certs"] is None else settings["validate_certs"]
    configuration.tls_server_name = cluster.get("tls-server-name")
    for option, field in (("ca_cert", "ssl_ca_cert"), ("client_cert", "cert_file"), ("client_key", "key_file")):
        if settings[option] and not os.path.isfile(settings[option]):
            raise InputError(f"{option}: there is no file {settings[option]}.")
        # A client certificate wins on the server, so the kubeconfig's must not ride along with an explicit token.
        inherited = option == "ca_cert" or not (settings["api_key"] or settings["password"])
        setattr(configuration, field, settings[option] or (getattr(source, field) if inherited else None))
    _set_proxy(configuration, settings, cluster.get("proxy-url"))
    asked = {"as": settings["impersonate_user"], "as-groups": settings["impersonate_groups"]}
    acting = impersonation({**user, **{key: value for key, value in asked.items() if value}})
    namespace = context.namespace if context else ""
    return Connection(configuration, _authorization(settings, source, configuration), namespace or "default", acting)


def _require_library() -> None:
    if not HAS_KUBERNETES:
        raise KubetrainError(missing_required_lib("kubernetes"))
    found, oldest = ([*map(int, re.findall(r"\d+", text))] for text in (kubernetes.__version__, OLDEST_LIBRARY))
    if found < oldest:
        raise KubetrainError(
            f"{sys.executable} has the Python package kubernetes {kubernetes.__version__}, which is too old. "
            f"Run: {sys.executable} -m pip install 'kubernetes>={OLDEST_LIBRARY}'"
        )


def _load_source(settings: Params, source: Any, scratch: str) -> Context | None:
    """Fills `source` from the kubeconfig, whose context it returns, or from the pod's service account."""
    kubeconfig = settings["kubeconfig"]
    explicit = kubeconfig or settings["context"]
    if settings["host"] and not explicit and (settings["api_key"] or settings["password"] or settings["client_cert"]):
        return None
    kubeconfig = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    try:
        if documents := read_kubeconfig(kubeconfig):
            context = find_context(documents, settings["context"])
            _load_context(context, settings, source, scratch)
            return context
        if explicit or not (settings["host"] or "KUBERNETES_SERVICE_HOST" in os.environ):
            raise InputError(f"There is no kubeconfig at {kubeconfig}. Set kubeconfig, or host and api_key.")
        if not settings["host"]:
            load_incluster_config(source)
        return None
    except (ConfigException, OSError, ValueError, TypeError, AttributeError) as error:
        raise InputError(f"The kubeconfig cannot be used: {str(error).split('/{')[0]}") from None
    finally:
        # The library would hand these files to the next connection, which outlives `scratch`.
        kube_config._temp_files.clear()


def _load_context(context: Context, settings: Params, source: Any, scratch: str) -> None:
    if "server" not in context.cluster and not settings["host"]:
        raise InputError("The kubeconfig's cluster has no server. Add it, or set host.")
    # As kubectl has it, a kubeconfig's credentials never travel without TLS.
    unused = _has_own_credentials(settings) or _lacks_tls(settings["host"] or context.cluster["server"])
    config = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": context.cluster}],
        "users": [{"name": "only", "user": {} if unused else credentials(context.user)}],
    }
    loader = kube_config.KubeConfigLoader(
        config,
        "only",
        config_base_path=os.path.dirname(context.user_document.path or ""),
        config_persister=context.user_document.save if settings["persist_config"] else None,
        temp_file_path=scratch,
    )
    with _reporting_plugin_errors():
        loader.load_and_set(source)


@contextmanager
def _reporting_plugin_errors() -> Iterator[None]:
    """The library only logs a failed credential plugin and goes on without credentials."""
    messages: list[str] = []

    class Collector(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            if record.module == "kube_config":
                messages.append(record.getMessage())

    collector = Collector(logging.ERROR)
    logging.getLogger().addHandler(collector)
    try:
        yield
    finally:
        logging.getLogger().removeHandler(collector)
    if messages:
        raise KubetrainError(f"The kubeconfig's credential plugin failed: {messages[0]}")


def _has_own_credentials(settings: Params) -> bool:
    return bool(settings["api_key"] or (settings["username"] and settings["password"]))


def _lacks_tls(server: str) -> bool:
    return server_url(server).startswith("http:")


def _authorization(settings: Params, source: Any, configuration: Any) -> Callable[[], str | None]:
    if _has_own_credentials(settings) and _lacks_tls(configuration.host):
        if not settings["host"]:
            return lambda: None
        stays_here = urlsplit(configuration.host).hostname in _LOOPBACK and not configuration.proxy
        if not stays_here and settings["validate_certs"] is not False:
            raise InputError(
                f"host: {configuration.host} has no TLS, so others on the network could read the credentials. Use"
                " https://, or set validate_certs: false to send them all the same."
            )
    if settings["api_key"]:
        return lambda: f"Bearer {settings['api_key'].strip()}"
    if settings["username"] and settings["password"]:
        token = openshift_token(configuration, settings["username"], settings["password"])
        basic = make_headers(basic_auth=f"{settings['username']}:{settings['password']}")["authorization"]
        return lambda: f"Bearer {token}" if token else basic

    def from_source() -> str | None:
        if source.refresh_api_key_hook:
            with _reporting_plugin_errors():
                source.refresh_api_key_hook(source)
        # The key's name differs between releases of the library.
        header = source.api_key.get("BearerToken") or source.api_key.get("authorization")
        return str(header).strip() if header else None

    return from_source


def _set_proxy(configuration: Any, settings: Params, from_kubeconfig: str | None) -> None:
    proxy, host = settings["proxy"] or from_kubeconfig, urlsplit(configuration.host)
    if not proxy and host.hostname not in _LOOPBACK:
        proxy = None if should_bypass_proxies(configuration.host, None) else getproxies().get(host.scheme)
    if proxy and settings["no_proxy"] and should_bypass_proxies(configuration.host, settings["no_proxy"]):
        proxy = None
    if proxy and "://" not in proxy:
        proxy = f"http://{proxy}"
    configuration.proxy, configuration.no_proxy = proxy or "", ""
    if proxy:
        headers, address = dict(settings["proxy_headers"]), urlsplit(proxy)
        if address.username and not headers["proxy_basic_auth"]:
            headers["proxy_basic_auth"] = unquote(f"{address.username}:{address.password or ''}")
        configuration.proxy_headers = make_headers(**headers)
