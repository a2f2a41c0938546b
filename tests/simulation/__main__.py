"""Runs the scripts that are named, or all, and writes into each what happened."""

import sys
from pathlib import Path

from .script import Script

for path in map(Path, sys.argv[1:] or sorted(Path(__file__).with_name("scripts").glob("*.txt"))):
    text = path.read_text()
    with Script() as script:
        try:
            script.replay(text)
        except AssertionError as error:
            sys.exit(f"{script}{path}: {error}")
    path.write_text(str(script))
