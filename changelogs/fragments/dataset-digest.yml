---
bugfixes:
  - >-
    dataset - ``dataset_result.digest`` changes exactly when the prepare step has run again. It used to stay after a change of
    ``secrets``, ``secret_env`` or ``pod_template``, which left the model stale, and to change for a rotated token. A prepared
    claim keeps its digest until its step next runs.
breaking_changes:
  - >-
    dataset - a prepare step that runs again with the same options, because its job or its claim was deleted, now gives a new
    digest, and so trains again. Keep the step's finished job.
