"""Write made-up issues in the layout of the GitHub issues data set. A name that ends in .zip gives a zip."""

from __future__ import annotations

import argparse
import csv
import io
import random
import zipfile
from pathlib import Path

PARTS = ("editor", "installer", "exporter", "scheduler", "dashboard", "parser", "uploader", "search box")
SYSTEMS = ("linux", "windows", "macos", "android", "firefox", "safari")
# Each title, with the ways in which a body tells of it.
FAULTS = {
    "{part} crashes on {system}": ("the {part} dies with a traceback", "I get a segfault from the {part}"),
    "{part} is slow on {system}": ("the {part} takes minutes to respond", "I wait for ages whenever I use the {part}"),
    "memory leak in {part}": ("the {part} eats more and more RAM", "the {part} grows until the machine swaps"),
    "document the {part}": ("I found no guide to the {part}", "the manual never mentions the {part}"),
    "support {system} in {part}": ("it would be great if the {part} ran here", "could you port the {part}"),
}
OPENINGS = ("Hello,", "Since the last update", "Thanks for the project!", "Not sure if this is known, but", "")
SETTINGS = ("I am on {system}.", "My team uses {system}.", "Platform: {system}")
CLOSINGS = ("Any ideas?", 'Logs say "see above".', "Happy to send a patch.", "")


def sample_table(count: int, seed: int) -> bytes:
    chance = random.Random(seed)
    table = io.StringIO()
    writer = csv.writer(table)
    writer.writerow(["issue_url", "issue_title", "body"])
    for number in range(1, count + 1):
        title = chance.choice(list(FAULTS))
        body = "{} {}.\n{} {}".format(*map(chance.choice, (OPENINGS, FAULTS[title], SETTINGS, CLOSINGS))).strip()
        facts = {"part": chance.choice(PARTS), "system": chance.choice(SYSTEMS)}
        writer.writerow([f"https://example.org/issues/{number}", title.format(**facts), body.format(**facts)])
    return table.getvalue().encode()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path)
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    table = sample_table(arguments.count, arguments.seed)
    if arguments.output.suffix == ".zip":
        with zipfile.ZipFile(arguments.output, "w") as archive:
            archive.writestr(zipfile.ZipInfo("github_issues.csv"), table, zipfile.ZIP_DEFLATED)
    else:
        arguments.output.write_bytes(table)
    print(f"Wrote {arguments.count} made-up issues to {arguments.output}.")


if __name__ == "__main__":
    main()
