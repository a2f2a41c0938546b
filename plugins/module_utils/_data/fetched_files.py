# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: which files of a local folder were brought by a fetch, and so are the next one's to remove."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from .._jobs.model.output import run_of_folder
from .._programs.loader.problem import Problem
from .._programs.loader.tree import Manifest, clean_path, digest_of, parse_manifest
from .user_cache import CacheFile

INVENTORY_VERSION = 1


@dataclass(frozen=True)
class Delivery:
    """What one fetch has put into the folder."""

    #: With its namespace.
    claim: str
    claim_uid: str
    path: str
    version_key: str
    files: Manifest = field(default_factory=dict)
    #: It was in the folder before there was an inventory.
    is_adopted: bool = False

    def is_from(self, other: Delivery) -> bool:
        return (self.claim, self.path) == (other.claim, other.path)

    def belongs_with(self, other: Delivery) -> bool:
        """Whether both are parts of one thing, as a run's model and its tokenizer are."""
        clashes = any(other.files.get(path, entry).value != entry.value for path, entry in self.files.items())
        if clashes or self.is_from(other):
            return False
        if self.is_adopted and other.is_adopted:
            return True
        if self.claim_uid != other.claim_uid:
            return False
        run, others = run_of_folder(self.path), run_of_folder(other.path)
        return run == others if run or others else self.version_key == other.version_key != ""


class Inventory:
    """Lies beside the folder, which so holds only the claim's files, and where a machine with another cache finds it.

    A copy in the cache serves until a fetch has changed the folder: a new file may alter what its parent is used for.
    """

    def __init__(self, root: str) -> None:
        root = os.path.realpath(root)
        parent, self.name = os.path.split(root)
        is_top = os.path.ismount(root) or (os.path.isdir(root) and not os.access(parent, os.W_OK))
        #: For what must stay out of the folder, but on its file system.
        self.beside = root if is_top else parent
        label = self.name if len(os.fsencode(self.name)) < 200 else digest_of([self.name])
        self._path = os.path.join(self.beside, f".{label}.kubetrain-fetch")
        self._cached = CacheFile("fetched-into", digest_of([root])[:32], INVENTORY_VERSION)

    def read(self) -> list[Delivery] | None:
        """None where nothing is known of the folder."""
        with suppress(OSError, ValueError, RecursionError), open(self._path, "rb") as file:
            return _parsed(json.load(file))
        return _parsed(self._cached.read())

    def write(self, deliveries: list[Delivery], changes_folder: bool) -> None:
        fields = {"deliveries": [vars(delivery) for delivery in deliveries]}
        with suppress(OSError):
            self._cached.write(fields)
        if changes_folder or os.path.exists(self._path):
            os.makedirs(self.beside, exist_ok=True)
            with open(f"{self._path}.{os.getpid()}", "w", encoding="ascii") as file:
                json.dump({"version": INVENTORY_VERSION, **fields}, file)
            os.replace(file.name, self._path)


def _parsed(stored: Any) -> list[Delivery] | None:
    with suppress(KeyError, TypeError, AttributeError, Problem):
        found = [Delivery(**{**each, "files": parse_manifest(each["files"])}) for each in stored["deliveries"]]
        is_plain = all(path and path == clean_path(path) for each in found for path in each.files)
        return found if is_plain and stored["version"] == INVENTORY_VERSION else None
    return None
