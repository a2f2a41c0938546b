"""Learns to tell three spirals apart, on however many workers there are at each step. Start it with horovodrun."""

from __future__ import annotations

import argparse
import os
import time

import horovod.tensorflow as hvd
import numpy as np
import tensorflow as tf
from horovod.common.elastic import ObjectState

ARMS = 3
BATCH = 128
LEARNING_RATE, MOMENTUM = 0.05, 0.9


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=600)
    parser.add_argument("--pause", type=float, default=0, help="seconds of rest after each step, to watch a resize")
    parser.add_argument("--stop-file", help="finish early, and successfully, once any worker sees this file")
    parser.add_argument("--model-dir", help="where to save the model, in a folder named after the run")
    return parser.parse_args()


def spirals(count: int, seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(seed)
    arm, radius = random.integers(ARMS, size=count), random.uniform(0.2, 2, count)
    angle = 2 * np.pi * arm / ARMS + 2 * radius + random.normal(0, 0.15, count)
    return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1).astype("float32"), arm


def build_model() -> tf.keras.Model:
    hidden = [tf.keras.layers.Dense(64, activation="relu") for _ in range(2)]
    return tf.keras.Sequential([tf.keras.Input((2,)), *hidden, tf.keras.layers.Dense(ARMS)])


def take_step(model: tf.keras.Model, velocities: list[tf.Variable], step: int) -> float:
    points, arms = spirals(BATCH, [step, hvd.rank()])
    with tf.GradientTape() as tape:
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(arms, model(points)))
    gradients = hvd.DistributedGradientTape(tape).gradient(loss, model.trainable_variables)
    for index, gradient in enumerate(gradients):
        velocities[index].assign(MOMENTUM * velocities[index] - LEARNING_RATE * gradient)
        model.trainable_variables[index].assign_add(velocities[index])
    return float(loss)


def told_to_stop(stop_file: str | None) -> bool:
    return bool(stop_file and hvd.allreduce(tf.constant(float(os.path.exists(stop_file))), name="stop") > 0)


def main() -> None:
    arguments = parse_arguments()
    hvd.init()
    gpus = tf.config.list_physical_devices("GPU")
    if gpus:
        tf.config.set_visible_devices(gpus[hvd.local_rank()], "GPU")
    model = build_model()
    velocities = [tf.Variable(tf.zeros_like(weight)) for weight in model.trainable_variables]
    variables = [*model.variables, *velocities]

    # After a change of workers Horovod calls this again, with the last committed state on all of them.
    @hvd.elastic.run
    def train(state: ObjectState) -> None:
        for index, value in enumerate(state.values):
            variables[index].assign(value)
        while state.step < arguments.steps and not told_to_stop(arguments.stop_file):
            loss = take_step(model, velocities, state.step)
            state.step, state.values = state.step + 1, [variable.numpy() for variable in variables]
            if hvd.rank() == 0:
                print(f"step {state.step} world_size {hvd.size()} loss {loss:.4f}", flush=True)
            state.commit()
            time.sleep(arguments.pause)

    # Not TensorFlowState: in eager mode it broadcasts as it is made, which deadlocks a worker that joins late.
    state = ObjectState(hvd.broadcast_object, hvd.rank, step=0, values=[variable.numpy() for variable in variables])
    train(state)
    if hvd.rank() == 0:
        points, arms = spirals(2000, [arguments.steps + 1])
        print(f"finished at step {state.step} with accuracy {np.mean(np.argmax(model(points), axis=1) == arms):.3f}")
        if arguments.model_dir:
            folder = os.path.join(arguments.model_dir, os.environ.get("KUBETRAIN_RUN_NAME", ""))
            os.makedirs(folder, exist_ok=True)
            model.save(os.path.join(folder, "model.keras"))


if __name__ == "__main__":
    main()
