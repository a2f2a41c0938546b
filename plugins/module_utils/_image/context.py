# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What goes into a build, and its fingerprint.

The engine gets a copy of exactly the files that were fingerprinted. So no engine's own reading of ignore files, and no
edit during the build, can put other content under a fingerprint.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from .._core.errors import InputError
from .._core.text import decode
from .ignore import IgnoreRules

# Registries keep images under fingerprints of this format. Another format would rebuild, and so retrain, everything.
FINGERPRINT_FORMAT = 1
CONTAINERFILE_NAMES = ("Containerfile", "Dockerfile")
IGNORE_NAMES = (".containerignore", ".dockerignore")
MAX_TEXT_BYTES = 1024 * 1024
MAX_DEPTH = 100


@dataclass(frozen=True)
class BuildInputs:
    context: Path
    containerfile: str  # its text
    ignore: IgnoreRules
    build_args: Mapping[str, str] = field(default_factory=dict)
    target: str | None = None
    platform: str | None = None
    secret_files: frozenset[Path] = frozenset()

    def fingerprint(self) -> str:
        return self.fingerprints()(self.platform)

    def fingerprints(self) -> Callable[[str | None], str]:
        """Reads the files once, and gives their fingerprint for any platform."""
        listing = bytearray()
        for name, kind, path in self._entries():
            content = "" if kind == "folder" else os.readlink(path) if kind == "link" else _file_digest(path)
            listing += json.dumps([name, kind, content]).encode()

        def for_platform(platform: str | None) -> str:
            header = [FINGERPRINT_FORMAT, self.containerfile, sorted(self.build_args.items()), self.target, platform]
            return hashlib.sha256(json.dumps(header).encode() + listing).hexdigest()

        return for_platform

    def copied_to(self, folder: Path) -> BuildInputs:
        """Copy the context. As in Git, a file's only permission is whether it is executable."""
        folder.mkdir()
        for name, kind, path in self._entries():
            if kind == "link":
                (folder / name).symlink_to(os.readlink(path))
                continue
            if kind == "folder":
                (folder / name).mkdir()
            else:
                shutil.copyfile(path, folder / name)
            (folder / name).chmod(0o644 if kind == "file" else 0o755)
        return replace(self, context=folder, ignore=IgnoreRules())

    def base_images(self) -> list[str]:
        """The images that FROM lines name, with build arguments filled in."""
        values: dict[str, str] = {}
        images: list[str] = []
        stages = {"scratch"}
        for line in re.sub(r"\\[ \t]*\n", " ", self.containerfile).splitlines():
            keyword, *words = [word for word in line.split() if not word.startswith("--")] or [""]
            if keyword.upper() == "ARG" and not images:
                for name, _equals, default in (word.partition("=") for word in words):
                    values[name] = self.build_args.get(name, _expand(default, values))
            elif keyword.upper() == "FROM" and words:
                if (image := _expand(words[0], values)).lower() not in stages:
                    images.append(image)
                stages.update(word.lower() for word in words[2:])
        return images

    def _entries(self, folder: str = "") -> Iterator[tuple[str, str, Path]]:
        if folder.count("/") > MAX_DEPTH:
            raise InputError(f"{self.context} has folders more than {MAX_DEPTH} deep. Ignore or remove them.")
        for base_name in sorted(os.listdir(self.context / folder)):
            name = folder + base_name
            path = self.context / name
            if name in IGNORE_NAMES or path in self.secret_files:
                continue
            mode, ignored = path.lstat().st_mode, self.ignore.ignores(name)
            if stat.S_ISDIR(mode):
                below = list(self._entries(f"{name}/")) if not ignored or self.ignore.may_keep_below(name) else []
                if below or not ignored:
                    yield name, "folder", path
                    yield from below
            elif not ignored and stat.S_ISLNK(mode):
                yield name, "link", path
            elif not ignored and stat.S_ISREG(mode):
                yield name, "program" if mode & stat.S_IXUSR else "file", path


def read_context(context: Path, containerfile: str | None) -> BuildInputs:
    if not context.is_dir():
        raise InputError(f"The build context {context} is not a folder. Give the folder that holds the sources.")
    context = context.resolve()
    candidates = [context / name for name in ([containerfile] if containerfile else CONTAINERFILE_NAMES)]
    found = next((path for path in candidates if path.is_file()), None)
    if found is None:
        raise InputError(f"There is no {' or '.join(map(str, candidates))}. Set containerfile to the file to build.")
    ignore_files = [
        *(Path(f"{found}{name}") for name in IGNORE_NAMES),
        *(context / name for name in IGNORE_NAMES),
    ]
    ignore = next((IgnoreRules(_read_text(path), str(path)) for path in ignore_files if path.is_file()), IgnoreRules())
    return BuildInputs(context, _read_text(found), ignore)


def _read_text(path: Path) -> str:
    """Read a file as any editor saves it."""
    if path.stat().st_size > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than 1 MiB, the limit for a Containerfile or an ignore file.")
    raw = path.read_bytes()
    try:
        text = decode(raw)
    except UnicodeDecodeError:  # such as a comment in Latin-1, which the engines take as it is
        text = raw.decode(errors="surrogateescape")
    return re.sub(r"\r\n?", "\n", text)


def _file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(1024 * 1024):
            digest.update(chunk)
    return digest.hexdigest()


def _expand(word: str, values: Mapping[str, str]) -> str:
    def value(match: re.Match[str]) -> str:
        return values.get(match[1] or match[3]) or match[2] or ""

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}|\$(\w+)", value, word.strip("\"'"))
