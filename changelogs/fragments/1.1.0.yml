---
release_summary: >-
  Train with PyTorch as well as TensorFlow, on nodes that are drained or lost, and behind a Kueue queue. Keep each run, compare
  runs, serve the best and prune the rest. Playbooks written for 1.0 work as they are, and upgrading retrains and reloads nothing.
  If you use the Roles in ``docs/awx/``, apply them again.
major_changes:
  - PyTorch - ``torchjob`` and ``cron_torchjob`` run distributed, elastic and scheduled training, with the Training Operator or without.
  - Steps around training - ``batch_job`` prepares, evaluates, exports and predicts, and is as safe to run again as a training job.
  - Queues - with ``queue``, jobs wait their turn for GPUs in Kueue.
  - Runs - with ``output``, each run has a folder and a record. ``sweep`` compares runs, ``model_server`` serves one, and ``job_prune`` removes old ones.
