"""Turn the unpacked Oxford-IIIT archives into training and held-out records."""

from __future__ import annotations

import argparse
from pathlib import Path

import records
import tensorflow as tf
from oxford import Pet, boxed_pets
from pipeline import read_pipeline


def record_of(pet: Pet, size: int) -> bytes:
    # Decoded by content: some ".jpg" files are PNG or GIF, and some are grey.
    picture = tf.io.decode_image(pet.image.read_bytes(), channels=3, expand_animations=False)
    height, width = picture.shape[:2]
    box = [min(max(edge / side, 0), 1) for edge, side in zip(pet.box, (height, width) * 2, strict=True)]
    return records.encode(tf.saturate_cast(tf.image.resize(picture, [size, size], antialias=True), tf.uint8), box)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline-config", type=Path, required=True)
    pipeline = read_pipeline(parser.parse_args().pipeline_config)

    parts: dict[str, list[bytes]] = {records.TRAIN: [], records.HELD_OUT: []}
    for pet in boxed_pets(pipeline.data_dir):
        part = parts[records.HELD_OUT if pet.is_held_out(pipeline.held_out_share) else records.TRAIN]
        try:
            part.append(record_of(pet, pipeline.record_size))
        except tf.errors.InvalidArgumentError:
            print(f"Skipping {pet.name}: its picture is damaged.")
    summary = f"{len(parts[records.TRAIN])} pictures to train on and {len(parts[records.HELD_OUT])} held out"
    if not all(parts.values()):
        raise SystemExit(
            f"{pipeline.data_dir} gives {summary}. It needs images/NAME.jpg and annotations/xmls/NAME.xml."
        )

    pipeline.records_dir.mkdir(parents=True, exist_ok=True)
    for name, part in parts.items():
        partial = pipeline.records_dir / f"{name}.partial"
        with tf.io.TFRecordWriter(str(partial)) as writer:
            for record in part:
                writer.write(record)
        partial.replace(pipeline.records_dir / name)
    print(f"Prepared {summary}.")


if __name__ == "__main__":
    main()
