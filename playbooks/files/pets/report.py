"""Score a trained detector on the held-out pictures, and draw its answers."""

from __future__ import annotations

import numpy as np
import records
import tensorflow as tf
from detector import Detector
from pipeline import Pipeline

ROWS, COLUMNS = 2, 6
GREEN, RED = (0, 220, 70), (255, 30, 30)


def mean_iou(answers: np.ndarray, boxes: np.ndarray) -> float:
    def area(box: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(box[..., 2:] - box[..., :2], 0).prod(-1))

    corners = [np.maximum(answers[..., :2], boxes[..., :2]), np.minimum(answers[..., 2:], boxes[..., 2:])]
    shared = area(np.concatenate(corners, -1))
    return round(float(np.mean(shared / (area(answers) + area(boxes) - shared))), 4)


class Report:
    def __init__(self, pipeline: Pipeline) -> None:
        training, held_out = (
            records.examples(pipeline, records.load(pipeline, name)) for name in (records.TRAIN, records.HELD_OUT)
        )
        self.pictures, self.boxes = map(np.stack, zip(*held_out, strict=True))
        self.training_boxes = np.stack([box for _picture, box in training])

    def metrics(self, detector: Detector) -> dict[str, float]:
        answers = np.concatenate([detector(self.pictures[at : at + 64]) for at in range(0, len(self.pictures), 64)])
        return {
            "iou": mean_iou(answers, self.boxes),
            "baseline_iou": mean_iou(self.training_boxes.mean(0), self.boxes),
            "training_pictures": len(self.training_boxes),
            "held_out_pictures": len(self.boxes),
        }

    def picture(self, detector: Detector) -> bytes:
        """A PNG of evenly spaced held-out pictures, with the true box in green and the answer in red."""
        chosen = np.linspace(0, len(self.pictures) - 1, ROWS * COLUMNS).astype(int)
        tiles = self.pictures[chosen]
        for tile, box, answer in zip(tiles, self.boxes[chosen], detector(tiles).numpy(), strict=True):
            outline(tile, box, GREEN)
            outline(tile, answer, RED)
        sheet = np.vstack([np.hstack(row) for row in np.split(tiles, ROWS)])
        return bytes(tf.io.encode_png(sheet).numpy())


def outline(tile: np.ndarray, box: np.ndarray, colour: tuple[int, int, int]) -> None:
    top, left, bottom, right = np.rint(box * (len(tile) - 2)).astype(int)
    tile[[top, top + 1, bottom, bottom + 1], left : right + 2] = colour
    tile[top : bottom + 2, [left, left + 1, right, right + 1]] = colour
