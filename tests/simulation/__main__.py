"""Runs the scripts that are named, or all, and writes into each what happened."""

import sys
from pathlib import Path

from .script import SCRIPTS, transcript

for path in map(Path, sys.argv[1:] or SCRIPTS):
    text, broken = transcript(path)
    if broken and path.parent.name != "limits":
        sys.exit(f"{path}:\n{text}")
    path.write_text(text)
