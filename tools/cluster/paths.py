"""Where things are kept. All that is large or shared between checkouts lives in the cache."""

from __future__ import annotations

import hashlib
import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
CHECKOUT = PACKAGE.parents[1]
SANDBOX = CHECKOUT / ".sandbox"

_USER_CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
CACHE = Path(os.environ.get("KUBETRAIN_CACHE") or _USER_CACHE / "kubetrain").resolve()
#: Of the tools and the tests.
PYTHON_VERSION = "3.11"
VENV = CACHE / f"venv-{PYTHON_VERSION}"
BIN = CACHE / "bin"
CRDS = CACHE / "crds"
#: What each node of the local cluster has pulled and unpacked.
NODE_IMAGES = CACHE / "node-images"
REGISTRY_STORE = CACHE / "registry"
CACHED_REPOSITORIES = "recipes"

STATE = CACHE / "cluster"
KUBECONFIG = STATE / "kubeconfig"
LOGS = STATE / "log"
AUDIT_LOG = LOGS / "audit.log"
#: The folder that every node sees, by its path there.
SHARED_VOLUMES = "/var/lib/test-volumes"


def short_id(path: Path) -> str:
    return hashlib.sha256(bytes(path)).hexdigest()[:12]
