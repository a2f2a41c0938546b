"""What the real operators did, from tests/recordings/."""

import json
from pathlib import Path


def recording(name):
    """By its folder and its scenario, as in `jobset-jobset/failed`."""
    return json.loads((Path(__file__).parents[1] / "recordings" / f"{name}.json").read_text())


def recorded_statuses(name):
    statuses = (step.get("status") or step.get("object", {}).get("status") for step in recording(name)["steps"])
    return list(filter(None, statuses))
