---
breaking_changes:
  - >-
    job modules - a run that is resumed keeps the image and the ``sync`` commit with which it began. To train with a fix that you have
    pushed to the same tag or branch, set ``rerun`` to ``always``, or change ``run_key``.
minor_changes:
  - job modules and job_info - ``job.sources`` names a run's image digests, commit and data, also after its pods and its job have gone.
bugfixes:
  - job modules - a tag or a branch that moves no longer gives the later pods of a supervised run another image or commit.
