# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Turns a program of `_programs` into the text that a pod runs with `python3 -c`."""

from __future__ import annotations

import base64
import functools
import importlib.util
import inspect
import re
import sys
import zlib
from types import ModuleType

from .._programs import boot

_PACKAGE = boot.__name__.rpartition(".")[0]
_RELATIVE_IMPORT = re.compile(r"^from (\.[\w.]+) import ", re.MULTILINE)
#: The working folder leaves the path first: it may hold a user's module with the name of a standard one.
_UNPACK = """import sys
sys.path = list(filter(None, sys.path))
import binascii, zlib
exec(zlib.decompress(binascii.a2b_base64("{}")))
"""


def program_source(module: ModuleType) -> str:
    """The text of one module. Importing it is what ships it with an Ansible module."""
    return inspect.getsource(module)


@functools.cache
def bundled(entry: ModuleType) -> str:
    """One compressed text that holds this module and all that it imports from `_programs`, and calls its `main`."""
    program = f"{program_source(boot)}\n\nrun({_name_in_pod(entry.__name__)!r}, {bundled_sources(entry)!r})\n"
    return _UNPACK.format(base64.b64encode(zlib.compress(program.encode(), 9)).decode())


def bundled_sources(entry: ModuleType) -> dict[str, str]:
    """The text of each module of a bundle, by its name in the pod."""
    sources: dict[str, str] = {}
    waiting = [entry.__name__]
    while waiting:
        name = waiting.pop()
        if _name_in_pod(name) not in sources:
            text = sources[_name_in_pod(name)] = program_source(sys.modules[name])
            package = name.rpartition(".")[0]
            waiting += [importlib.util.resolve_name(found, package) for found in _RELATIVE_IMPORT.findall(text)]
    return sources


def _name_in_pod(name: str) -> str:
    return "kubetrain" + name.removeprefix(_PACKAGE)
