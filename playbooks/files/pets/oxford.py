"""The layout of the Oxford-IIIT Pet data set: which pictures have a head box, and where it is."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree


@dataclass(frozen=True)
class Pet:
    name: str
    image: Path
    box: tuple[float, ...]  # top, left, bottom, right, in pixels

    def is_held_out(self, share: float) -> bool:
        """Decided by name, so that a picture never changes sides when others are added."""
        return zlib.crc32(self.name.encode()) / 2**32 < share


def boxed_pets(data_dir: Path) -> Iterator[Pet]:
    """Yield each pet of trainval.txt that has a picture and a box, and say which are left out.

    The official test pictures have no boxes, so they can serve neither for training nor for scoring.
    """
    listing = data_dir / "annotations" / "trainval.txt"
    if not listing.is_file():
        raise SystemExit(f"{listing} is missing. The annotations archive must unpack to a folder 'annotations'.")
    lines = [line.split() for line in listing.read_text(encoding="utf-8-sig", errors="replace").splitlines()]
    for name in sorted({words[0] for words in lines if words and not words[0].startswith("#")}):
        image = data_dir / "images" / f"{name}.jpg"
        try:
            box = largest_box(data_dir / "annotations" / "xmls" / f"{name}.xml")
        except FileNotFoundError:
            print(f"Skipping {name}: it has no box.")
        except (ElementTree.ParseError, ValueError) as error:
            print(f"Skipping {name}: its XML is unusable ({error}).")
        else:
            if image.is_file():
                yield Pet(name, image, box)
            else:
                print(f"Skipping {name}: it has no picture.")


def largest_box(xml: Path) -> tuple[float, ...]:
    """A few pictures show two pets; the detector answers with one box."""
    boxes = [
        tuple(float(element.findtext(edge, "")) for edge in ("ymin", "xmin", "ymax", "xmax"))
        for element in ElementTree.fromstring(xml.read_bytes().strip()).iterfind("object/bndbox")
    ]
    boxes = [box for box in boxes if box[0] < box[2] and box[1] < box[3]]
    if not boxes:
        raise ValueError("no box with an area")
    return max(boxes, key=lambda box: (box[2] - box[0]) * (box[3] - box[1]))
