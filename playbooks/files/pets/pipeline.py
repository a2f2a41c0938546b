"""The pipeline config, which preparation and training both read."""

from __future__ import annotations

import codecs
import configparser
import math
from dataclasses import dataclass, fields
from pathlib import Path

SECTION = "pipeline"


@dataclass(frozen=True)
class Pipeline:
    data_dir: Path
    records_dir: Path
    held_out_share: float
    image_size: int
    batch_size: int
    learning_rate: float
    steps: int
    checkpoint_steps: int

    @property
    def record_size(self) -> int:
        """Records are larger than the network's input, so that random crops stay sharp."""
        return 2 * self.image_size


def read_pipeline(path: Path) -> Pipeline:
    """Read the config, or end the program with a message that names the setting at fault."""
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#",))
    try:
        raw = path.read_bytes()
        text = raw.decode("utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig")
        parser.read_string("\n".join(line.strip() for line in text.splitlines()), source=str(path))
    except (OSError, UnicodeError, configparser.Error) as error:
        raise SystemExit(f"Cannot read the pipeline config {path}: {error}") from None
    sections = [parser[name] for name in parser.sections() if name.lower() == SECTION]
    given = {key: value.strip("\"'") for section in sections for key, value in section.items()}
    names = [field.name for field in fields(Pipeline)]
    if unknown := sorted(given.keys() - set(names)):
        raise SystemExit(f"{path}: unknown setting {', '.join(unknown)}. The settings are {', '.join(names)}.")
    if missing := [name for name in names if not given.get(name)]:
        raise SystemExit(f"{path}: section [{SECTION}] lacks {', '.join(missing)}.")

    def number(name: str, below: float = math.inf) -> float:
        try:
            value = float(given[name])
        except ValueError:
            value = math.nan
        if not 0 < value < below:
            limit = "" if below == math.inf else f" and below {below:g}"
            raise SystemExit(f"{path}: {name} is {given[name]!r}, but must be a number above 0{limit}.")
        return value

    def whole(name: str, multiple_of: int = 1) -> int:
        value = number(name)
        if value % multiple_of:
            wanted = "a whole number" if multiple_of == 1 else f"a multiple of {multiple_of}"
            raise SystemExit(f"{path}: {name} is {given[name]!r}, but must be {wanted}.")
        return int(value)

    return Pipeline(
        data_dir=Path(given["data_dir"]),
        records_dir=Path(given["records_dir"]),
        held_out_share=number("held_out_share", below=1),
        image_size=whole("image_size", multiple_of=8),
        batch_size=whole("batch_size"),
        learning_rate=number("learning_rate"),
        steps=whole("steps"),
        checkpoint_steps=whole("checkpoint_steps"),
    )
