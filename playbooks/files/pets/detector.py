"""A small network that finds a pet's head. Each cell of a grid proposes a box, and a heat map weighs the proposals."""

from __future__ import annotations

import math

import tensorflow as tf

# Channels and stride. With six layers, a cell sees 63 pixels each way.
LAYERS = ((16, 2), (32, 2), (48, 2), (48, 1), (48, 1), (48, 1))


class Detector(tf.Module):
    def __init__(self, image_size: int) -> None:
        super().__init__()
        self.image_size = image_size
        self.kernels, self.scales, self.shifts = [], [], []
        inputs = 3
        for channels, _stride in LAYERS:
            self.kernels.append(weight(tf.random.normal([3, 3, inputs, channels], stddev=math.sqrt(2 / 9 / inputs))))
            self.scales.append(weight(tf.ones([channels])))
            self.shifts.append(weight(tf.zeros([channels])))
            inputs = channels
        self.head = weight(tf.random.normal([inputs, 5], stddev=0.01))

    def propose(self, pictures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """Return the cells' centres and, for each picture, their heat and their boxes."""
        features = pictures / 127.5 - 1
        for layer, (_channels, stride) in enumerate(LAYERS):
            features = tf.nn.conv2d(features, self.kernels[layer], stride, "SAME")
            # Normalising each picture by itself leaves no running statistics for the workers to agree on.
            mean, variance = tf.nn.moments(features, [1, 2], keepdims=True)
            features = tf.nn.batch_normalization(features, mean, variance, self.shifts[layer], self.scales[layer], 1e-3)
            features = tf.nn.relu(features)
        side = features.shape[1]
        ticks = (tf.range(side, dtype=tf.float32) + 0.5) / side
        cells = tf.reshape(tf.stack(tf.meshgrid(ticks, ticks, indexing="ij"), -1), [-1, 2])
        outputs = tf.reshape(features, [-1, side * side, features.shape[-1]]) @ self.head
        centres = cells + outputs[..., 1:3] / 4
        halves = tf.sigmoid(outputs[..., 3:5]) / 2
        return cells, outputs[..., 0], tf.concat([centres - halves, centres + halves], -1)

    def loss(self, pictures: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        cells, heat, proposals = self.propose(pictures)
        centres = (boxes[:, None, :2] + boxes[:, None, 2:]) / 2
        nearness = tf.nn.softmax(-tf.reduce_sum((cells - centres) ** 2, -1) / (2 * 0.08**2))
        misses = tf.reduce_sum(tf.abs(proposals - boxes[:, None]), -1)
        heat_loss = tf.nn.softmax_cross_entropy_with_logits(nearness, heat)
        return tf.reduce_mean(heat_loss + 3 * tf.reduce_sum(nearness * misses, -1))

    @tf.function(input_signature=[tf.TensorSpec([None, None, None, 3], tf.uint8, name="pictures")])
    def __call__(self, pictures: tf.Tensor) -> tf.Tensor:
        """Map RGB pictures of any size to boxes: top, left, bottom, right, between 0 and 1."""
        _cells, heat, proposals = self.propose(tf.image.resize(pictures, [self.image_size] * 2, antialias=True))
        return tf.clip_by_value(tf.reduce_sum(tf.nn.softmax(2 * heat)[..., None] * proposals, 1), 0, 1)


def weight(initial: tf.Tensor) -> tf.Variable:
    return tf.Variable(initial, aggregation=tf.VariableAggregation.MEAN)
