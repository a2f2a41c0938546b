---
breaking_changes:
  - >-
    tfjob, torchjob, etjob, batch_job and sweep - without ``run_key``, a finished job trains again when the data that ``pvc_data``
    had loaded under its mounts is replaced, or when an image with the tag ``latest``, no tag or ``image_pull_policy`` ``Always`` has moved.
    Existing runs count as current when a task first finds them, so run your playbooks once after upgrading. To train only when you
    say so, give the job a ``run_key``. Adding or removing a key trains once.
  - >-
    tfjob, torchjob, etjob, batch_job and sweep - also without ``output``, other resources, placement or retries no longer run a
    succeeded job again, and resume a failed or stopped one under its run name (``action`` is ``resumed``). Where such a setting must
    run the job again, put it in ``run_key``. To start a failed run anew, set ``rerun`` to ``always``.
  - >-
    tfjob, torchjob, batch_job, etjob and schedules with ``output`` - ``ttl_seconds_after_finished`` deletes the training pods and keeps
    the job with its outcome, so the next run no longer trains again. The job takes a supervisor where it can, so mirror that image in a closed network. Without
    one, and for pods
    that ``clean_pod_policy`` ``None`` leaves running, the next run of its task deletes them. Remove jobs and their TensorBoards with
    ``job_prune``. If you relied on the expiry to train at each run, set ``rerun`` to ``always``.
  - >-
    job modules - a ``sub_path`` that is ``read_only`` must exist when the job or schedule is made. Load the data first, or leave out
    ``read_only`` for a folder that the job fills. A short pod with the supervisor's image may look, so mirror that image in a closed network.
  - >-
    job_prune - without ``delete_outputs`` a run's ConfigMap stays, out of the history, so that a later prune can reach its folder.
    With ``delete_outputs`` it also reaches the folders of a schedule's runs that have no record, which ``--check`` cannot list. Move a
    folder that you want to keep out of ``runs/``, also one that an earlier prune has left.
    With ``delete_outputs`` the account must be able to list Jobs and CronJobs.
  - >-
    pvc_data and dataset role - the data under a job that an interruption has stopped is not replaced until that job has finished. Where one
    playbook loads and then trains, give the job ``on_interruption`` ``resume``, so that it finishes by itself; or run its task alone, or remove it.
bugfixes:
  - job_prune - failed runs no longer push out the newest success of a name, unless ``keep_last`` is 0.
  - >-
    job_prune - it spares every run that a loop under one name goes back to, the runs that a schedule or a kept run refers to, and
    those that are read through a link.
  - job_prune - a run that is promoted, resumed, mounted or fetched during a prune keeps its folder, or that task refuses it.
  - job_info - the history no longer offers a run that a prune has begun to delete.
  - >-
    job_prune - it reaches the folders of scheduled runs that ``Replace``, the controller's limit or the schedule's deletion removed
    before a task saw them.
  - job modules - ``rerun`` ``resume`` warns when a changed job starts a new run instead, and says how to reach the old checkpoints.
  - train_pets, train_issue_summarizer and train_elastic - the GPU check also runs before a failed run is resumed.
