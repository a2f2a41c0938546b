"""Draw cartoon cats and dogs, and pack them as the two archives of the Oxford-IIIT Pet data set.

The same seed gives the same bytes, so making the sample again trains nothing.
"""

from __future__ import annotations

import argparse
import gzip
import io
import random
import tarfile
from pathlib import Path

from PIL import Image, ImageDraw

Box = tuple[int, int, int, int]  # left, top, right, bottom
COATS = ((222, 150, 70), (240, 232, 215), (130, 90, 55), (150, 150, 158), (205, 180, 130))
DARK = (30, 25, 25)
ANNOTATION = """<annotation><filename>{name}.jpg</filename>
<size><width>{size[0]}</width><height>{size[1]}</height><depth>3</depth></size>
<object><name>{species}</name><bndbox>
<xmin>{box[0]}</xmin><ymin>{box[1]}</ymin><xmax>{box[2]}</xmax><ymax>{box[3]}</ymax>
</bndbox></object></annotation>
"""


def draw_pet(chance: random.Random, species: str) -> tuple[Image.Image, Box]:
    width, height = chance.randint(160, 220), chance.randint(150, 200)
    picture = Image.new("RGB", (width, height), (chance.randint(130, 190), chance.randint(180, 215), 235))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, height * chance.uniform(0.3, 0.7), width, height), (90, chance.randint(130, 180), 90))
    for _ball in range(4):
        x, y, size = chance.randrange(width), chance.randrange(height), chance.randint(10, 40)
        pen.ellipse((x, y, x + size, y + size), chance.choice(COATS))

    side = chance.randint(45, 95)
    left, top = chance.randint(0, width - side), chance.randint(0, height - side)

    def at(*shares: float) -> list[float]:
        """Pixels for x, y pairs that are given as shares of the head's box."""
        return [(top if index % 2 else left) + share * side for index, share in enumerate(shares)]

    coat = chance.choice(COATS)
    shade = tuple(channel * 3 // 4 for channel in coat)
    lean = chance.uniform(-0.7, 0.1)
    pen.ellipse(at(lean, 0.75, lean + 1.6, 1.8), shade)
    pen.ellipse(at(0.05, 0.15 if species == "cat" else 0, 0.95, 1), coat)
    if species == "cat":
        pen.polygon(at(0.05, 0, 0.45, 0.2, 0.08, 0.5), coat)
        pen.polygon(at(0.95, 0, 0.55, 0.2, 0.92, 0.5), coat)
        pen.line(at(0, 0.66, 1, 0.8), DARK)
        pen.line(at(0, 0.8, 1, 0.66), DARK)
    else:
        pen.ellipse(at(0, 0.08, 0.2, 0.7), shade)
        pen.ellipse(at(0.8, 0.08, 1, 0.7), shade)
        pen.ellipse(at(0.43, 0.75, 0.57, 0.95), (220, 100, 110))
    for across, down in ((0.33, 0.47), (0.67, 0.47), (0.5, 0.7)):
        pen.ellipse(at(across - 0.07, down - 0.07, across + 0.07, down + 0.07), DARK)
    return picture, (left, top, left + side, top + side)


def write_archive(path: Path, files: dict[str, bytes]) -> None:
    with gzip.GzipFile(path, "wb", mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


def write_sample(folder: Path, count: int, seed: int) -> None:
    chance = random.Random(seed)
    images, annotations, listing = {}, {}, ["# NAME CLASS-ID SPECIES BREED-ID"]
    for number in range(1, count + 1):
        species, species_id = ("cat", 1) if number % 2 else ("dog", 2)
        name = f"cartoon_{species}_{number}"
        picture, box = draw_pet(chance, species)
        # The real data's oddities: other formats named ".jpg", a grey picture, a damaged one, and one with no box.
        encoded = io.BytesIO()
        (picture.convert("L") if number == 3 else picture).save(encoded, {1: "PNG", 2: "GIF"}.get(number, "JPEG"))
        images[f"images/{name}.jpg"] = encoded.getvalue()[: 100 if number == 4 else None]
        if number != 5:
            xml = ANNOTATION.format(name=name, size=picture.size, species=species, box=box)
            annotations[f"annotations/xmls/{name}.xml"] = xml.encode()
        listing.append(f"{name} {species_id} {species_id} 1")
    annotations["annotations/trainval.txt"] = "\n".join([*listing, ""]).encode()
    folder.mkdir(parents=True, exist_ok=True)
    write_archive(folder / "images.tar.gz", images)
    write_archive(folder / "annotations.tar.gz", annotations)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=240)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    write_sample(arguments.folder, arguments.count, arguments.seed)


if __name__ == "__main__":
    main()
