"""Builds archives and folders from dictionaries, and reads folders back into them."""

import hashlib
import io
import os
import tarfile
import zipfile
from pathlib import Path


def sha256(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


def tar_of(files, compression="", tar_format=tarfile.PAX_FORMAT):
    """`files` maps each name to bytes, or to a tar type and a link target. It may be a list of such pairs."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=f"w:{compression}", format=tar_format) as archive:
        for name, content in files.items() if isinstance(files, dict) else files:
            member = tarfile.TarInfo(name)
            if isinstance(content, bytes):
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            else:
                member.type, member.linkname = content
                archive.addfile(member)
    return packed.getvalue()


def zip_of(files):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def write_files(root, files):
    for name, content in files.items():
        path = Path(root) / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return str(root)


def read_files(root):
    """Files as bytes and links as their target's text, without the loader's own folder."""
    found = {}
    for folder, folders, names in os.walk(root):
        folders[:] = [name for name in folders if Path(folder, name) != Path(root, ".kubetrain")]
        for path in (Path(folder, name) for name in (*names, *folders)):
            if path.is_symlink() or path.is_file():
                found[str(path.relative_to(root))] = os.readlink(path) if path.is_symlink() else path.read_bytes()
    return found
