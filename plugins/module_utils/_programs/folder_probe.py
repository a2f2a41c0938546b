# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Prints what some folders of a mounted claim hold, as one line of JSON. It opens no file and writes nothing."""

from __future__ import annotations

import hashlib
import json
import os
import stat
from collections.abc import Iterator
from typing import Any

#: More would not fit a pod's log.
MOST_LINKS = 5000


def main(root: str, request: str) -> None:
    asked, root = json.loads(request), os.path.realpath(root)
    print(json.dumps({path: describe(root, path, asked["contents"]) for path in asked["paths"]}))


def describe(root: str, path: str, contents: bool) -> dict[str, Any]:
    """The fields of a `Folder`."""
    try:
        real = _real_path(root, os.path.join(root, path))
        if real is None:
            return {"path": path, "exists": False, "is_empty": True}
        top = os.path.normpath(os.path.join(root, real))
        if not contents:
            return {"path": real, "is_empty": next(_files(top), None) is None}
        return {"path": real, **_contents(root, top)}
    except PermissionError:
        return {"path": path, "is_readable": False}


def _real_path(root: str, path: str) -> str | None:
    """From the claim's root. None where it leads to nothing on the claim."""
    try:
        os.stat(path)
    except PermissionError:
        raise
    except OSError:
        return None
    real = os.path.realpath(path)
    return real[len(root) + 1 :] if _is_within(real, root) else None


def _is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


def _files(top: str) -> Iterator[tuple[str, os.stat_result]]:
    """Files and links at any depth, in one order. A subfolder that is closed to this user counts as a file."""
    waiting = [top]
    while waiting:
        path = waiting.pop()
        try:
            found = os.lstat(path)
            if stat.S_ISDIR(found.st_mode):
                waiting += sorted(os.path.join(path, name) for name in os.listdir(path) if name != "lost+found")
                continue
        except FileNotFoundError:
            continue
        except PermissionError:
            if path == top or not os.path.lexists(path):
                raise
        yield path, found


def _contents(root: str, top: str) -> dict[str, Any]:
    digest, is_empty = hashlib.sha256(), True
    links: list[dict[str, Any]] = []
    for path, found in _files(top):
        name, target, is_empty = os.path.relpath(path, top), "", False
        if stat.S_ISLNK(found.st_mode):
            target = os.readlink(path)
            if _leaves(name, target):
                real = _real_path(root, path) if os.path.exists(path) else None
                links.append({"name": name, "target": target, "path": real})
                found = found if real is None else os.stat(path)
        digest.update(json.dumps([name, target, found.st_size, found.st_mtime_ns]).encode())
    return {"is_empty": is_empty, "fingerprint": digest.hexdigest()[:32], "links": links[:MOST_LINKS]}


def _leaves(name: str, target: str) -> bool:
    return os.path.normpath(os.path.join(os.path.dirname(name), target)).split("/")[0] in ("", "..")
