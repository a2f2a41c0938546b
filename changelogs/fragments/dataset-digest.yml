---
bugfixes:
  - >-
    dataset - ``dataset_result.digest`` changes with every option that runs the prepare step again. It used to stay after a change of
    ``secrets``, ``secret_env`` or ``pod_template``, which left the model stale, and to change for a rotated token. A prepared
    claim keeps its digest until its step next runs.
