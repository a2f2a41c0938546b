# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Starts a program of several modules in a pod. It starts the runner too, so it is quick, and runs on Python 3.6."""

import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class MemoryImporter:
    """Imports from memory, since the pod's file system may be read-only."""

    def __init__(self, sources: "dict[str, str]") -> None:
        self.sources = sources

    def find_spec(self, name: str, path: object = None, target: object = None) -> "ModuleSpec | None":
        is_package = any(other.startswith(f"{name}.") for other in self.sources)
        if is_package or name in self.sources:
            return ModuleSpec(name, self, is_package=is_package)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        exec(compile(self.get_source(module.__name__), module.__name__, "exec"), vars(module))

    def get_source(self, name: str) -> str:
        return self.sources.get(name, "")


def run(entry: str, sources: "dict[str, str]") -> None:
    sys.meta_path.insert(0, MemoryImporter(sources))
    __import__(entry, fromlist=["main"]).main(*sys.argv[1:])
