"""Builds the collection's package."""

import subprocess
from pathlib import Path

from support.tasks import COLLECTION


def build_package(folder):
    subprocess.run(["ansible-galaxy", "collection", "build", "--output-path", folder, COLLECTION], check=True)
    (package,) = Path(folder).glob("kubetrain-core-*.tar.gz")
    return package
