---
# The base images of the TensorFlow trainers.
__tensorflow_for_cpus: docker.io/tensorflow/tensorflow:2.20.0

# The -gpu images from 2.18 on have cuDNN 8 beside a TensorFlow that needs 9, so they fall back to the CPU.
__tensorflow_for_gpus: docker.io/tensorflow/tensorflow:2.17.0-gpu

__pipeline_gpu_advice: >-
  Use an image whose CUDA libraries suit its TensorFlow and the node's driver,
  as with -e {{ __pipeline_prefix }}_base_image={{ __tensorflow_for_gpus }}.
