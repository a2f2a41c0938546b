---
breaking_changes:
  - >-
    train_pets, train_issue_summarizer - with GPUs, a job that release 1.0 made no longer keeps ``tensorflow:2.20.0-gpu``, on which
    it trained on the CPU. It is built on ``2.17.0-gpu`` and trains again. To keep it as it is, set ``pets_base_image`` or
    ``summarizer_base_image`` to ``docker.io/tensorflow/tensorflow:2.20.0-gpu``. A job that 1.1 made only loses its label
    ``tensorflow-base``.
