---
- name: List the jobs
  ansible.builtin.import_playbook: kubetrain.core.list_jobs
  vars:
    jobs_namespace: molecule-schedule

- name: Verify
  hosts: localhost
  gather_facts: false
  module_defaults:
    group/kubetrain.core.all:
      namespace: molecule-schedule
  tasks:
    - name: Read the schedule
      kubetrain.core.job_info:
        kind: cron_tfjob
      register: found

    - name: Delete it
      kubetrain.core.cron_tfjob:
        name: leap-day
        state: absent
      register: deleted

    - name: It was what the form asked for
      ansible.builtin.assert:
        that:
          - found.jobs | map(attribute='name') | list == ['leap-day']
          - found.jobs[0].gpus == 2
          - found.jobs[0].next_runs[0].endswith('-02-28T17:00:00Z')
          - deleted.action == 'deleted'
