---
requires_ansible: ">=2.16.0"
action_groups:
  all:
    - job_info
    - tfjob
