"""Train the pet detector. TF_CONFIG says whether this process is the chief, a worker or a parameter server."""

from __future__ import annotations

import argparse
import json
import math
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import records
import tensorflow as tf
from detector import Detector
from pipeline import Pipeline, read_pipeline
from report import Report

STEPS_PER_CALL = 10  # A call to a worker costs about as much as a step.
TERMINATION_LOG = Path("/dev/termination-log")


def serve(cluster: tf.distribute.cluster_resolver.TFConfigClusterResolver) -> None:
    """Workers and parameter servers run what the chief sends them, until the job's clean-up stops them."""
    print(f"Serving as {cluster.task_type} {cluster.task_id}.")
    tf.distribute.Server(cluster.cluster_spec(), cluster.task_type, cluster.task_id, protocol="grpc").join()


def choose_strategy(cluster: tf.distribute.cluster_resolver.TFConfigClusterResolver) -> tf.distribute.Strategy:
    tasks = cluster.cluster_spec().as_dict()
    servers, workers = len(tasks.get("ps", ())), len(tasks.get("worker", ()))
    if bool(servers) != bool(workers):
        raise SystemExit(
            f"This job has {servers} parameter servers and {workers} workers. "
            "Give it at least one of each, or none of either to train on the chief alone."
        )
    print(f"Training with {servers} parameter server(s) and {workers} worker(s).")
    return tf.distribute.ParameterServerStrategy(cluster) if servers else tf.distribute.get_strategy()


class Training:
    """The variables live on the parameter servers; workers compute the gradients."""

    def __init__(self, strategy: tf.distribute.Strategy, pipeline: Pipeline) -> None:
        self.strategy, self.pipeline = strategy, pipeline
        with strategy.scope():
            self.detector = Detector(pipeline.image_size)
            self.optimizer = tf.compat.v1.train.AdamOptimizer(self.learning_rate)
            self.step = tf.Variable(0, dtype=tf.int64, aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA)
            weights = self.detector.trainable_variables
            # An update of zero makes the optimizer's variables now, so that a checkpoint can fill them.
            strategy.run(lambda: self.optimizer.apply_gradients([(tf.zeros_like(each), each) for each in weights]))
        self.checkpoint = tf.train.Checkpoint(detector=self.detector, optimizer=self.optimizer, step=self.step)

    def learning_rate(self) -> tf.Tensor:
        progress = tf.cast(self.step, tf.float32) / self.pipeline.steps
        return self.pipeline.learning_rate * (1 + tf.cos(math.pi * progress)) / 2

    def learn(self, pictures: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        weights = self.detector.trainable_variables
        with tf.GradientTape() as tape:
            loss = self.detector.loss(pictures, boxes) / self.strategy.num_replicas_in_sync
        self.optimizer.apply_gradients(zip(tape.gradient(loss, weights), weights, strict=True))
        self.step.assign_add(1)
        return loss

    @tf.function
    def take_steps(self, batches: Iterator[tuple[tf.Tensor, tf.Tensor]], count: tf.Tensor) -> tf.Tensor:
        loss = tf.constant(0.0)
        for _step in tf.range(count):
            loss = self.strategy.reduce("SUM", self.strategy.run(self.learn, next(batches)), axis=None)
        return loss

    def runner(self) -> Callable[[int], float]:
        """Return a function that trains for so many steps, and gives the last loss."""
        # The records, 10 kB each, travel to the workers with the graph. So only the chief needs the claim.
        training_records = records.load(self.pipeline, records.TRAIN)

        def make_batches(_context: object = None) -> tf.data.Dataset:
            return records.training_batches(self.pipeline, training_records)

        if not isinstance(self.strategy, tf.distribute.ParameterServerStrategy):
            batches = iter(make_batches())
            return lambda steps: float(self.take_steps(batches, tf.constant(steps)))

        coordinator = tf.distribute.coordinator.ClusterCoordinator(self.strategy)
        dataset = tf.function(lambda: self.strategy.distribute_datasets_from_function(make_batches))
        worker_batches = iter(coordinator.create_per_worker_dataset(dataset))

        def run(steps: int) -> float:
            counts = [min(STEPS_PER_CALL, left) for left in range(steps, 0, -STEPS_PER_CALL)]
            losses = [coordinator.schedule(self.take_steps, (worker_batches, tf.constant(count))) for count in counts]
            coordinator.join()
            return float(losses[-1].fetch())

        return run


def log_scalars(writer: tf.summary.SummaryWriter, step: int, **scalars: float) -> None:
    # tf.summary.scalar would need the tensorboard package in the image.
    summary = tf.compat.v1.Summary(value=[{"tag": tag, "simple_value": value} for tag, value in scalars.items()])
    with writer.as_default():
        tf.summary.experimental.write_raw_pb(summary.SerializeToString(), step)
    writer.flush()


def lead(strategy: tf.distribute.Strategy, pipeline: Pipeline, run_dir: Path) -> None:
    report = Report(pipeline)
    training = Training(strategy, pipeline)
    checkpoints = tf.train.CheckpointManager(training.checkpoint, str(run_dir / "checkpoints"), max_to_keep=2)
    on_chief = tf.train.CheckpointOptions(experimental_io_device=tf.constant(0).device)
    if checkpoints.latest_checkpoint:
        training.checkpoint.restore(checkpoints.latest_checkpoint, on_chief).assert_existing_objects_matched()
        print(f"Resuming from step {training.step.numpy()}.")
    first_step = int(training.step.numpy())
    events = tf.summary.create_file_writer(str(run_dir / "events"))

    # Scoring and export use a copy on the chief, so the saved model knows nothing of the cluster.
    detector = Detector(pipeline.image_size)

    def score() -> dict[str, float]:
        for local, shared in zip(detector.variables, training.detector.variables, strict=True):
            local.assign(shared.numpy())
        return report.metrics(detector)

    run = training.runner()
    while (step := int(training.step.numpy())) < pipeline.steps:
        loss = run(min(pipeline.checkpoint_steps, pipeline.steps - step))
        if not math.isfinite(loss):
            raise SystemExit(f"The loss is {loss} after step {step}. Lower learning_rate in the pipeline config.")
        step, iou = int(training.step.numpy()), score()["iou"]
        checkpoints.save(step, options=on_chief)
        log_scalars(events, step, loss=loss, iou=iou)
        print(f"Step {step} of {pipeline.steps}: loss {loss:.3f}, held-out IoU {iou:.3f}")

    export_dir = run_dir / "export"
    metrics = {"run": run_dir.name, **score(), "steps": step, "resumed_from_step": first_step}
    shutil.rmtree(export_dir, ignore_errors=True)
    tf.saved_model.save(detector, str(export_dir / "model"))
    (export_dir / "predictions.png").write_bytes(report.picture(detector))
    (export_dir / "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
    if TERMINATION_LOG.exists():
        TERMINATION_LOG.write_text(json.dumps(metrics))
    print(f"Saved the model in {export_dir}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pipeline-config", type=Path, required=True)
    parser.add_argument("--train-dir", type=Path, required=True)
    arguments = parser.parse_args()

    tf.get_logger().setLevel("ERROR")  # Its warnings are of the one update that Training makes on the chief.
    cluster = tf.distribute.cluster_resolver.TFConfigClusterResolver()
    if cluster.task_type in ("worker", "ps"):
        serve(cluster)
    else:
        # A restarted pod finds its run's checkpoints; a new run, with other code or data, starts from nothing.
        run_dir = arguments.train_dir / os.environ.get("KUBETRAIN_RUN_NAME", "local")
        pipeline = read_pipeline(arguments.pipeline_config)
        lead(choose_strategy(cluster), pipeline, run_dir)


if __name__ == "__main__":
    main()
