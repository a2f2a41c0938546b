---
breaking_changes:
  - >-
    train_pets, train_issue_summarizer - with GPUs, a job on ``tensorflow:2.20.0-gpu``, which trains on the CPU, no longer keeps that
    image unasked. It is built on ``2.17.0-gpu`` and trains again. To keep it as it is, set ``pets_base_image`` or
    ``summarizer_base_image`` to ``docker.io/tensorflow/tensorflow:2.20.0-gpu``. A job on ``2.17.0-gpu`` only loses its label
    ``tensorflow-base``.
