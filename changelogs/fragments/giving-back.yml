---
bugfixes:
  - >-
    Jobs that each got a part of their pods under a ResourceQuota no longer wait for each other for ever. A supervised job that
    cannot start whole gives its pods back, and tries again later at no cost in retries. The attempt has the cause ``Blocked``.
  - A wait fails at once, and suspends the job, if the job needs more at once than its ResourceQuota allows in all.
  - sweep - when a point cannot start, the points that hold GPUs in vain are suspended, and the next run resumes them.
  - A job whose supervisor has lost its RoleBinding says so, and the next run of its task or of its sweep puts that back.
  - >-
    A full quota of ConfigMaps no longer fails ``state: absent`` or ``job_prune``. A job trains with a warning, and a succeeded one
    that has no record is not replaced.
  - >-
    A pod without Python or a shell that exits 0 when it is evicted for its ``emptyDir`` no longer counts as trained, and a sidecar
    that fails is no longer blamed for the trainer's crash.
