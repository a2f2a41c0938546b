---
major_changes:
  - >-
    A native job has a supervisor, scheduled and queued ones too, and so resumes after an interruption with no playbook watching.
    The exceptions are a namespace without the supervisor's account, and a queued job that cannot be a pod group.
    ``job.supervised`` says whether a job has one, and the backends guide says what each tier guarantees.
breaking_changes:
  - >-
    tfjob, torchjob, batch_job, cron_tfjob and cron_torchjob - a native job that ran as a plain Job, such as a ``tfjob`` of one role or a
    queued job, now has a supervisor pod, if its account exists or you may create it. Before upgrading, set ``KUBETRAIN_SUPERVISOR_IMAGE`` or
    ``supervisor_image`` to a mirror on a closed network, let that pod reach the API server under a NetworkPolicy, and allow for one more small
    pod for each job in a quota of pods, CPU or memory. The job's pods are named ``NAME-worker-0`` instead of ``NAME-0``, and
    ``kubectl logs job/NAME`` shows the supervisor; use ``job_log`` or ``job/NAME-worker``. Jobs that exist stay as they were made, and so do
    schedules until they are edited.
  - >-
    Job modules - on the native backend each retry is a new pod, also with ``restart_policy: OnFailure``, which used to restart a plain
    Job's container in place. Keep checkpoints on a claim, since an ``emptyDir`` no longer outlives a crash.
  - >-
    Job modules - a supervised job that has no runner, as with an image's entrypoint, and a limit on its disk needs a Role that may list events.
    The task adds that to the Role ``kubetrain-supervisor``, and fails if you may not patch it. Have an administrator apply the YAML that it
    prints, or ``docs/awx/role.yml`` again. Give the same right to a ``supervisor_service_account`` of your own.
  - >-
    tfjob, etjob, cron_tfjob and torchjob - ``backend`` ``auto`` now tries a supervised native job, then the operator, JobSet and a plain Job. To go on
    making the operator's jobs, as for ``arena list``, set ``backend: operator`` or ``KUBETRAIN_BACKEND``. A job that exists stays on its backend.
  - >-
    Job modules - an option that the chosen backend cannot keep is refused instead of warned of. Under the operator that is ``backoff_limit``
    without ``restart_policy: OnFailure``, and ``success_policy: AllWorkers`` beside a chief. Under JobSet and without the supervisor's account it is
    ``restart_policy: ExitCode``, and ``on_interruption: fail`` beside retries. Remove the option, or use the native backend.
  - >-
    Job modules - a job without a supervisor that runs its image's entrypoint is ``Failed`` as ``Unconfirmed`` if its pod is gone before any task has
    seen it succeed, since an eviction looks the same. Give it a ``command``, wait for it, or set ``rerun: resume`` afterwards.
minor_changes:
  - >-
    Job modules - for a job without a supervisor, ``attempts``, ``pods`` and ``gpu_hours`` hold only what was seen. Nothing is estimated for pods that are gone.
bugfixes:
  - Job modules - a pod that exits 0 on SIGTERM no longer counts as trained, on any backend and whatever its command.
  - >-
    Job modules - a pod in which a process was killed for memory has failed, even if its main process exits 0. So has a
    finished job whose pod still shows that.
  - Job modules - a sidecar that never exits no longer keeps a job running. The main container decides, and the others get ``grace_period`` to finish.
  - Job modules - a kubelet's eviction for its node's full disk or memory is an interruption, and no longer fails the job for good.
  - Job modules - ``outputs`` are kept when the pod of a job that has succeeded is deleted.
  - Job modules - ``wait_for`` ``running`` no longer returns for a job whose pod has failed.
