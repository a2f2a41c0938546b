# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: turns the `sources` option into what the loader is asked for."""

from __future__ import annotations

import codecs
import hashlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.errors import InputError
from .._core.task import Locate, Params
from .._core.values import choice, object_name, text
from .._programs.loader.problem import Problem
from .._programs.loader.receipt import MAX_SOURCES, Order, SourceRecord
from .._programs.loader.tree import (
    EXECUTABLE,
    STATE_FOLDER,
    Manifest,
    clean_path,
    digest_of,
    is_under,
    join,
    manifest_id,
    read_exactly,
    scan,
)
from . import urls
from .hub_sources import TOKEN, hub_identity, hub_order, is_hub_url, is_pinned
from .known_files import KnownFiles

SOURCE_OPTIONS: dict[str, dict[str, Any]] = {
    "url": {"type": "str"},
    "src": {"type": "path"},
    "content": {"type": "raw"},
    "dest": {"type": "str"},
    "checksum": {"type": "str"},
    "extract": {"type": "bool", "default": False},
    "name_encoding": {"type": "str"},
    "include": {"type": "list", "elements": "str"},
    "exclude": {"type": "list", "elements": "str"},
    "replace": {"type": "bool", "default": False},
    "refresh": {"type": "str", "default": "never"},
    "secret": {"type": "str", "no_log": False},
    "endpoint": {"type": "str"},
    "region": {"type": "str"},
    "pod_identity": {"type": "bool", "default": False},
}
MAX_DEST_BYTES = 255
_ORIGIN_LENGTH = 120
_ALGORITHMS = {32: "md5", 40: "sha1", 64: "sha256", 128: "sha512"}
# Windows writes these supersets, whatever people call them.
_AS_ON_WINDOWS = {"shift_jis": "cp932", "gb2312": "gbk", "euc_kr": "cp949", "big5": "cp950"}
_ONLY_FOR = {
    "secret": ("http", "s3", "gs", "hf"),
    "endpoint": ("s3", "gs", "hf"),
    "pod_identity": ("s3", "gs"),
    "region": ("s3",),
    "include": ("hf",),
    "exclude": ("hf",),
}


@dataclass(frozen=True)
class Source:
    order: Order
    #: What the controller sends itself: a file's or folder's path, or inline content.
    path: str = ""
    content: bytes = b""
    manifest: Manifest = field(default_factory=dict)
    #: What to ask for instead if a bucket's URL, which was taken for one object, proves to be a prefix.
    as_prefix: Order | None = None

    def file_pieces(self, offset: int) -> Iterator[bytes]:
        return read_exactly(self.path, self.order.size, offset) if self.path else iter([self.content[offset:]])

    def folder_pieces(self, paths: list[str]) -> Iterator[bytes]:
        for path in paths:
            yield from read_exactly(os.path.join(self.path, path), self.manifest[path].size)


def parse_sources(given: list[Params] | None, reread: bool = False) -> list[Source]:
    """With `reread`, local files are read even if they seem untouched."""
    if len(given or []) > MAX_SOURCES:
        raise InputError(f"sources: at most {MAX_SOURCES} fit on a claim. Load folders or archives, not single files.")
    sources: dict[str, Source] = {}
    for index, options in enumerate(given or []):
        source = _parse(options, f"sources[{index}]", reread)
        sources.setdefault(source.order.key, source)
    files = [s.order.dest for s in sources.values() if s.order.is_one_file]
    for dest in files:
        if sum(is_under(source.order.dest, dest) for source in sources.values()) > 1:
            raise InputError(
                f"sources: {dest!r} is one source's file, and another writes there too. End a folder with /."
            )
    return list(sources.values())


def match_receipt(sources: list[Source], records: list[SourceRecord]) -> list[Source]:
    """The sources under keys that no store's signature is part of, except where the claim holds 1.0's key for them.

    The receipt also tells which URLs have proved to be prefixes.
    """
    keys, addresses = {record.key for record in records}, {record.address for record in records}
    matched: dict[str, Source] = {}
    for source in sources:
        order = source.order
        if (
            source.as_prefix
            and not any(map(order.continues, records))
            and any(map(source.as_prefix.continues, records))
        ):
            order, source = source.as_prefix, Source(source.as_prefix)
        if order.url:
            key, address = _remote_keys(order, urls.SCHEMES)
            order = replace(
                order,
                key=order.key if order.key in keys else key,
                address=order.address if order.address in addresses else address,
            )
        matched.setdefault(order.key, replace(source, order=order))
    return list(matched.values())


def _key(order: Order, content: str) -> str:
    return digest_of([order.dest, order.extract, content, *filter(None, [order.name_encoding])])[:32]


def _remote_keys(order: Order, schemes: tuple[urls.Scheme, ...]) -> tuple[str, str]:
    """Its key and its address. With a checksum, another mirror of the same file is the same source."""
    if order.kind == "hf":
        return _key(order, digest_of(hub_identity(order))), digest_of([order.repository])[:16]
    identity = urls.identity(order.url, schemes)
    return _key(order, order.checksum or f"{order.endpoint.rstrip('/')} {identity}"), digest_of([identity])[:16]


def claim_path(value: str, option: str) -> str:
    """A path on the claim, from its root, which a leading slash also means."""
    try:
        path = clean_path(value.strip().lstrip("/"))
    except Problem as problem:
        raise InputError(f"{option}: {problem} Give a path from the claim's root.") from None
    if is_under(path, STATE_FOLDER):
        raise InputError(f"{option}: {STATE_FOLDER} holds the claim's receipt. Choose another path.")
    return path


def parse_checksum(value: str | None, option: str) -> str:
    """`algorithm:hex`. Also takes bare hex, any letter case, and a line of sha256sum's output."""
    given = (value or "").strip()
    if not given:
        return ""
    match = re.fullmatch(r"(?:(md5|sha-?(?:1|256|512))\s*[:=]\s*)?([0-9a-f]+)(?:[ \t]+\S.*)?", given.lower())
    algorithm = _ALGORITHMS.get(len(match[2])) if match else None
    if not match or not algorithm or (match[1] or algorithm).replace("-", "") != algorithm:
        raise InputError(
            f"{option}: {given[:150]!r} is not a checksum. Write sha256:<64 hex digits>, or md5, sha1, sha512."
        )
    return f"{algorithm}:{match[2]}"


def _parse(given: Params, option: str, reread: bool) -> Source:
    options = {
        key: value.strip() if isinstance(value, str) and key != "content" else value for key, value in given.items()
    }
    named = [key for key in ("url", "src") if options[key]]
    if options["content"] is not None and (options["content"] != "" or not named):
        named.append("content")
    if len(named) != 1:
        raise InputError(f"{option} needs exactly one of url, src and content; it has {' and '.join(named) or 'none'}.")
    checksum = parse_checksum(options["checksum"], f"{option}.checksum")
    if named == ["src"]:
        source = _local(options, checksum, option, reread)
    else:
        source = (_remote if named == ["url"] else _inline)(options, checksum, option)
    order = source.order
    for key, kinds in _ONLY_FOR.items():
        if options[key] and order.kind not in kinds:
            raise InputError(f"{option}.{key} applies only to a url that starts with {' or '.join(kinds)}. Remove it.")
    refresh = choice(options["refresh"] or "never", f"{option}.refresh", ("never", "changed", "always"))
    order = replace(
        order,
        dest=_dest(options, order, option),
        origin=order.origin[:_ORIGIN_LENGTH],
        extract=bool(options["extract"]),
        replace=bool(options["replace"]),
        name_encoding=_name_encoding(options, f"{option}.name_encoding"),
        # Local sources are compared on every run, and behind a checksum or a commit there can be no newer data.
        refresh=refresh if order.url and (refresh == "always" or not (checksum or is_pinned(order))) else "never",
    )
    if order.url:
        key, address = _remote_keys(order, urls.FIRST_SCHEMES)
    else:
        key, address = _key(order, order.key), digest_of([source.path])[:16]
    if order.kind in ("s3", "gs") and not checksum and order.dest != claim_path(options["dest"] or "", option):
        source = replace(source, as_prefix=_parse({**options, "url": f"{order.url}/"}, option, reread).order)
    return replace(source, order=replace(order, key=key, address=address))


def _name_encoding(options: Params, option: str) -> str:
    if not (given := options["name_encoding"]):
        return ""
    if not options["extract"]:
        raise InputError(f"{option} applies only to the names in an archive. Remove it, or set extract: true.")
    try:
        name = codecs.lookup(given).name if b"a/b.c".decode(given) == "a/b.c" else ""
    except (LookupError, ValueError):
        name = ""
    if not name:
        raise InputError(f"{option}: {given[:60]!r} is no encoding of file names. Give one such as gbk or shift_jis.")
    return _AS_ON_WINDOWS.get(name, name)


def _dest(options: Params, order: Order, option: str) -> str:
    given = options["dest"] or ""
    dest = claim_path(given, f"{option}.dest")
    is_folder = order.kind in ("folder", "hf") or (order.kind in ("s3", "gs") and not order.name)
    if not (options["extract"] or is_folder) and (not dest or given.endswith("/")):
        if order.name in ("", ".", ".."):
            raise InputError(f"{option} has no file name of its own. Give dest, such as data/train.csv.")
        dest = claim_path(join(dest, order.name), f"{option}.dest")
    if len(os.fsencode(dest)) > MAX_DEST_BYTES:
        raise InputError(f"{option}.dest is longer than {MAX_DEST_BYTES} bytes. Shorten it.")
    return dest


def _remote(options: Params, checksum: str, option: str) -> Source:
    order = hub_order(options, option) if is_hub_url(options["url"]) else _url_order(options, checksum, option)
    secret = object_name(options["secret"], f"{option}.secret") if options["secret"] else ""
    return Source(replace(order, secret=secret))


def _url_order(options: Params, checksum: str, option: str) -> Order:
    url, endpoint = options["url"], options["endpoint"] or ""
    kind = urls.kind_of(url, f"{option}.url")
    if endpoint and not re.fullmatch(r"https?://[^\s@?]+", endpoint):
        raise InputError(f"{option}.endpoint must be an http or https address, such as https://s3.example.com.")
    order = Order("", kind, "", urls.public(url), urls.file_name(url), url, checksum)
    return replace(order, endpoint=endpoint, region=options["region"] or "", pod_identity=bool(options["pod_identity"]))


def _local(options: Params, checksum: str, option: str, reread: bool) -> Source:
    path = os.path.abspath(options["src"])
    name, known = os.path.basename(path), KnownFiles(path, reread)
    try:
        if os.path.isdir(path):
            if checksum or options["extract"]:
                raise InputError(f"{option}: {path} is a folder, but checksum and extract need a file.")
            manifest = scan(path, known.describe, skip=[STATE_FOLDER])
            known.save()
            if not manifest:  # More often a disk that is not mounted than a wish to empty the claim.
                raise InputError(f"{option}.src: the folder {path} is empty. Check the path.")
            return Source(Order(f"folder:{manifest_id(manifest)}", "folder", "", name, name), path, manifest=manifest)
        if not os.path.isfile(path):
            raise InputError(f"{option}.src: there is no file or folder at {path}. Check the path.")
        entry = known.describe(path)
        _check(checksum, entry.value, lambda algorithm: known.checksum(path, algorithm), f"{option}: {path}")
        known.save()
    except OSError as error:
        raise InputError(f"{option}.src: cannot read {error.filename or path}: {error.strerror}.") from None
    except Problem as problem:
        raise InputError(f"{option}.src: cannot load {path}: {problem}") from None
    executable = entry.kind == EXECUTABLE and not options["extract"]
    return Source(_upload(name, name, entry.value, entry.size, executable), path)


def _inline(options: Params, checksum: str, option: str) -> Source:
    content = text(options["content"]).encode(errors="surrogateescape")
    sha256 = hashlib.sha256(content).hexdigest()
    _check(
        checksum,
        sha256,
        lambda name: hashlib.new(name, content, usedforsecurity=False).hexdigest(),
        f"{option}: the content",
    )
    if options["extract"]:
        raise InputError(f"{option}: content is text, which cannot be unpacked. Remove extract, or use src.")
    return Source(_upload("content", "", sha256, len(content), False), content=content)


def _upload(origin: str, name: str, sha256: str, size: int, executable: bool) -> Order:
    checksum = f"sha256:{sha256}"
    return Order(checksum + "+x" * executable, "file", "", origin, name, "", checksum, size, executable)


def _check(checksum: str, sha256: str, other: Callable[[str], str], subject: str) -> None:
    """`other` gives the checksum by another algorithm."""
    algorithm, _colon, expected = checksum.partition(":")
    found = sha256 if algorithm in ("", "sha256") else other(algorithm)
    if checksum and found != expected:
        raise InputError(
            f"{subject} has a checksum mismatch: expected {checksum}, got {algorithm}:{found}. "
            "Correct the checksum if the data has really changed."
        )


def _given_sources(args: Params) -> list[Any]:
    given = args.get("sources")
    return given if isinstance(given, list) else []


def source_secrets(args: Params) -> Iterator[str]:
    for source in _given_sources(args):
        for key, value in source.items() if isinstance(source, dict) else [("url", source)]:
            if key != "content" and isinstance(value, str):
                yield from TOKEN.findall(value)
                yield from urls.credentials_in(value) if "://" in value else ()


def locate_sources(args: Params, locate: Locate) -> Params:
    def located(source: Any) -> Any:
        has_src = isinstance(source, dict) and isinstance(source.get("src"), str)
        return {**source, "src": locate(source["src"].strip())} if has_src else source

    return {**args, "sources": [located(source) for source in _given_sources(args)]} if _given_sources(args) else args
