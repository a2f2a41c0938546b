# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Of playbooks that push one tag at once, the first to finish keeps it: its job has that digest already."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._core.errors import KubetrainError
from .registry import Repository

#: A registry cannot be told to set a tag only if it is free, so the tag is watched.
LOOK_SECONDS = 0.5


@contextmanager
def first_push_winning(repository: Repository, tag: str) -> Iterator[None]:
    """Around an engine's push. Until it ends, nothing else may use `repository`."""
    first: str | None = None
    ended = threading.Event()

    def watch() -> None:
        nonlocal first
        while not first and not ended.wait(LOOK_SECONDS):
            with suppress(KubetrainError):
                first = repository.digest_of(tag)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        ended.set()
    watcher.join()
    if first and repository.digest_of(tag) != first:
        repository.put_manifest(repository.manifest(first), tag)
