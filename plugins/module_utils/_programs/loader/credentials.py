# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Reads a source's Secret from where the pod mounts it."""

from __future__ import annotations

import codecs
import os

from .problem import Problem


def read_secret(secrets_root: str, name: str) -> dict[str, str]:
    """The Secret's text values. Keys are lower-cased, with `-` as `_`; values lose a BOM and surrounding space."""
    if not name:
        return {}
    folder = os.path.join(secrets_root, name)
    values = {}
    for key in sorted(os.listdir(folder)):
        if os.path.isfile(os.path.join(folder, key)):
            with open(os.path.join(folder, key), "rb") as file:
                data = file.read()
            encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
            values[key.lower().replace("-", "_")] = data.decode(encoding, "replace").replace("\0", "").strip()
    if not values:
        raise Problem(f"Secret {name} does not exist in the claim's namespace, or is empty. Create it first.")
    return values


def lacks_keys(name: str, secret: dict[str, str], needed: str) -> Problem:
    return Problem(f"Secret {name} has the keys {', '.join(secret)}, but this source needs {needed}.")
