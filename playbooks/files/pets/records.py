"""TFRecords of square pictures, each with a box as top, left, bottom, right between 0 and 1."""

from __future__ import annotations

from collections.abc import Iterable

import tensorflow as tf
from pipeline import Pipeline

TRAIN = "train.tfrecord"
HELD_OUT = "held_out.tfrecord"


def encode(picture: tf.Tensor, box: Iterable[float]) -> bytes:
    features = {
        "jpeg": tf.train.Feature(bytes_list={"value": [tf.io.encode_jpeg(picture, quality=95).numpy()]}),
        "box": tf.train.Feature(float_list={"value": list(box)}),
    }
    return bytes(tf.train.Example(features={"feature": features}).SerializeToString(deterministic=True))


def load(pipeline: Pipeline, name: str) -> list[bytes]:
    return list(tf.data.TFRecordDataset(str(pipeline.records_dir / name)).as_numpy_iterator())


def examples(pipeline: Pipeline, records: list[bytes]) -> tf.data.Dataset:
    layout = {"jpeg": tf.io.FixedLenFeature([], tf.string), "box": tf.io.FixedLenFeature([4], tf.float32)}
    shape = (pipeline.record_size, pipeline.record_size, 3)

    def decode(record: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        example = tf.io.parse_single_example(record, layout)
        return tf.ensure_shape(tf.io.decode_jpeg(example["jpeg"], channels=3), shape), example["box"]

    return tf.data.Dataset.from_tensor_slices(tf.constant(records)).map(decode)


def training_batches(pipeline: Pipeline, records: list[bytes]) -> tf.data.Dataset:
    """Endless batches, cropped, mirrored and tinted at random: a few hundred pictures are soon learnt by heart."""
    count, size = pipeline.batch_size, pipeline.image_size

    def vary(pictures: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        extent = tf.random.uniform([count, 1], 0.8, 1.25) * tf.random.uniform([count, 2], 0.9, 1.1)
        corner = (1 - extent) / 2 + tf.random.uniform([count, 2], -0.12, 0.12)
        crops = tf.concat([corner, corner + extent], 1)
        pictures = tf.image.crop_and_resize(pictures, crops, tf.range(count), [size, size], extrapolation_value=128)
        boxes = tf.clip_by_value((boxes - tf.tile(corner, [1, 2])) / tf.tile(extent, [1, 2]), 0, 1)

        mirror = tf.random.uniform([count]) < 0.5
        top, left, bottom, right = tf.unstack(boxes, axis=1)
        pictures = tf.where(mirror[:, None, None, None], tf.reverse(pictures, [2]), pictures)
        boxes = tf.where(mirror[:, None], tf.stack([top, 1 - right, bottom, 1 - left], 1), boxes)

        tint = tf.random.uniform([count, 1, 1, 1], 0.7, 1.3) * tf.random.uniform([count, 1, 1, 3], 0.9, 1.1)
        return tf.minimum(pictures * tint, 255), boxes

    shuffled = examples(pipeline, records).cache().shuffle(len(records)).repeat()
    return shuffled.batch(count, drop_remainder=True).map(vary).prefetch(2)
