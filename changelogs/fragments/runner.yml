---
minor_changes:
  - >-
    Training pods start one small runner on the image's own Python, in place of the shell and Python wrappers. It masks the values of
    ``secret_env`` in the pod's log and termination message, sets ``OMP_NUM_THREADS`` and ``TF_NUM_INTRAOP_THREADS`` from the CPU
    limit unless a thread count is set, and gives the command a writable ``HOME``.
security_fixes:
  - >-
    A value of ``secret_env`` that a trainer prints is no longer kept in the job's verdict or in the run's record. Where a pod has no runner, the
    supervisor masks it, and so has those Secrets among its own variables; where it cannot, that pod's log is not stored. ``docs/secrets.md``
    names the exceptions. Jobs and records that exist are not changed.
bugfixes:
  - >-
    SIGTERM goes to the ranks and no longer to ``torchrun``, ``accelerate`` or ``deepspeed``, so DataLoader workers live through a save
    and the save has the whole ``grace_period``.
  - >-
    A list ``command`` that starts with ``env`` or with a launcher such as ``torchrun`` no longer counts as trained when it exits 0 on
    SIGTERM, nor does a command that exits 0 after one of its processes was killed for memory.
  - torchjob - an elastic job runs in an image without a shell.
breaking_changes:
  - >-
    A job's script now fails when a step fails inside a pipe, before ``&&``, in ``export X=$(step)``, or in the background before
    ``wait``. The task used to warn of the first two. Write ``|| true`` after a step that may fail, as in
    ``last=$(ls checkpoints | tail -1) || true``. Jobs that exist are not touched.
  - >-
    A list ``command`` that runs ``sh -c`` or ``bash -c``, also in a definition, now stops at a step that fails, as a string does.
    To go on as before, begin the script with ``set +e``.
  - >-
    A new job whose script ends with ``&``, or has a syntax error, is refused. Add a line ``wait``, or correct the script.
  - >-
    A list ``command`` that starts with ``torchrun``, ``accelerate``, ``deepspeed``, ``horovodrun``, ``fabric``, ``tune`` or
    ``llamafactory-cli`` needs ``python3`` on the image's ``PATH``, or beside a launcher that is given by its path in an environment.
    If the image has none, write the command as a string.
  - >-
    torchjob - a definition whose Master differs from its two or more Workers needs Python 3.6 or later in the Workers' image.
    Otherwise, make the two templates the same.
  - >-
    A pod that runs its image's entrypoint, or a list such as ``[/app/train]``, gets SIGTERM at once. It no longer has a ``preStop``
    sleep, or 3 s more than its ``grace_period``. If it needs the delay, give it a ``preStop`` sleep in ``pod_template``.
