"""The names that the code stores. Some decide nothing in check mode, or only in a moment that no scene can hold."""

import importlib
import inspect
import re
from pathlib import Path

from ansible_collections.kubetrain.core.plugins import module_utils
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.backends.elastic_operator.scalers import Request
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.model.intent import Live
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.ledger import Ledger
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.receipt import SourceRecord
from ansible_collections.kubetrain.core.plugins.module_utils._serving.record import Model, Release, Serving

#: The classes whose fields are stored by their names.
_STORED = {"attempts": Ledger, "live": Live, "receipt.sources": SourceRecord, "resize": Request, "serving": Serving}
_STORED |= {"serving.served": Release, "serving.served.model": Model}


def stored_names():
    fields = [f"{place}.{name}" for place, kind in _STORED.items() for name in inspect.signature(kind).parameters]
    return sorted([*fields, *_label_and_annotation_keys()])


def _label_and_annotation_keys():
    """Those that the code has a name for."""
    folder, prefix = Path(module_utils.__path__[0]), f"{module_utils.__name__}."
    files = (path for path in folder.rglob("*.py") if "PREFIX" in (text := path.read_text()) or "kubetrain.io/" in text)
    modules = (
        importlib.import_module(prefix + ".".join(path.relative_to(folder).with_suffix("").parts)) for path in files
    )
    texts = (value for module in modules for value in vars(module).values() if isinstance(value, str))
    return sorted({text for text in texts if re.fullmatch(r"kubetrain\.io/[\w-]+", text)})
