---
major_changes:
  - >-
    tfjob, torchjob, batch_job, cron_tfjob, cron_torchjob - a native job in a Kueue queue is supervised. It is admitted whole as a pod group,
    also with several roles and without JobSet, and keeps its admission through an eviction, a crash and a lost node with no playbook
    waiting. This needs Kueue's ``pod`` integration, which is on as shipped. A ``batch_job`` of several pods stays a plain Job, and
    queued jobs that exist stay as they were made.
minor_changes:
  - >-
    tfjob, torchjob, batch_job - a supervised job that has run outside any queue can join one by being suspended and resumed.
  - >-
    The AWX Role may patch pods, which changing ``queue_priority`` of a running job now needs. Apply ``docs/awx/role.yml`` again for that.
breaking_changes:
  - >-
    tfjob, torchjob, batch_job - the pods of a new queued job exist while it waits, behind a scheduling gate, so a ResourceQuota counts them.
    Raise it to cover the jobs that wait, or leave the limit to Kueue. The job also has an idle pod ``NAME-keeper``, so allow for one more in a
    quota of pods, also a ClusterQueue's. Kueue's labels are on those pods and in ``job.labels``, and no longer on the Job, so select by those.
known_issues:
  - >-
    tfjob, torchjob - Kueue 0.19 stops a pod group whose pods run on for longer than ``waitForPodsReady.recoveryTimeout`` (30 minutes by default)
    after one of them has finished. The job then resumes, up to ten times in a row. Have the timeout raised, or use ``backend: jobset``.
    A queued ``batch_job`` of several pods stays a plain Job for that reason.
