"""Where the input is and where the model goes: a path, or gs://BUCKET/OBJECT."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def local_copy(place: str, scratch: Path) -> Path:
    if not place.startswith("gs://"):
        return Path(place)
    with _blob(place, "read") as blob:
        blob.download_to_filename(str(scratch / "input"))
    return scratch / "input"


def check_writable(place: str) -> None:
    """Learn of a wrong bucket or a missing permission before the training, not after it."""
    if place.startswith("gs://"):
        with _blob(f"{place}.check", "write") as blob:
            blob.upload_from_string(b"")
            blob.delete()
    else:
        Path(place).parent.mkdir(parents=True, exist_ok=True)


def store(file: Path, place: str) -> None:
    """The earlier model stays until the new one is whole."""
    if place.startswith("gs://"):
        with _blob(place, "write") as blob:
            blob.upload_from_filename(str(file))
    else:
        os.replace(shutil.copyfile(file, f"{place}.partial"), place)


@contextmanager
def _blob(place: str, action: str) -> Iterator[Any]:
    import google.auth
    from google.api_core.exceptions import GoogleAPIError
    from google.auth.exceptions import GoogleAuthError
    from google.cloud.storage import Client

    bucket, _slash, name = place.removeprefix("gs://").partition("/")
    try:
        credentials, project = google.auth.default()
        yield Client(project, credentials).bucket(bucket).blob(name.lstrip("/"))
    except GoogleAuthError as error:
        raise SystemExit(f"Cannot {action} {place}, as the service account's key does not work: {error}") from None
    except (GoogleAPIError, ValueError) as error:
        raise SystemExit(f"Cannot {action} {place}. Check the name and the service account's roles: {error}") from None
