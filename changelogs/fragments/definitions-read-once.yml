---
breaking_changes:
  - >-
    tfjob - a job that release 1.0 made from ``src`` or ``definition`` now counts as changed if 1.0 misread the file, so a
    finished one trains again as the file says. 1.0 read an unquoted ``010`` as ``8`` and ``no`` as ``false``, and left out the
    operators' labels that the file relies on. After upgrading the collection, first run a playbook that has such a job with
    ``--check --diff``. To keep the job, write each value as the diff shows it was read, and give each added label, such as
    ``tf-replica-type``, in the task's ``labels``. Jobs that 1.1 made are not affected.
