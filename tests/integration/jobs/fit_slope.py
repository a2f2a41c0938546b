"""Fits y = 3x under the strategy that TF_CONFIG implies, and reports the slope. Runs in the cluster only."""

import json
import os

import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
with_servers = "ps" in resolver.cluster_spec().jobs
if with_servers and resolver.task_type != "chief":
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id, protocol="grpc").join()
strategy = (
    tf.distribute.ParameterServerStrategy(resolver) if with_servers else tf.distribute.MultiWorkerMirroredStrategy()
)
with strategy.scope():
    slope = tf.Variable(0.0, aggregation=tf.VariableAggregation.MEAN)


def descend():
    with tf.GradientTape() as tape:
        loss = (slope - 3.0) ** 2
    slope.assign_sub(0.2 * tape.gradient(loss, slope))
    return tf.constant(1.0)


@tf.function
def step():
    return strategy.reduce("SUM", strategy.run(descend), axis=None)


coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy) if with_servers else None
writer = tf.summary.create_file_writer(f"/logs/{os.environ['KUBETRAIN_RUN_NAME']}/{resolver.task_id}")
for number in range(20):
    replicas = coordinator.schedule(step).fetch() if coordinator else step()
    with writer.as_default():
        tf.summary.scalar("slope", slope.numpy(), step=number)
writer.flush()
with open("/dev/termination-log", "w") as outputs:
    json.dump({"slope": float(slope.numpy()), "replicas": int(replicas), "device": slope.device}, outputs)
