---
# Lists the training jobs of a namespace.
#
#   ansible-playbook kubetrain.core.list_jobs [-e jobs_namespace=ml] [-e jobs_kind=tfjob] [-e jobs_selector=team=vision]
- name: List training jobs
  hosts: localhost
  connection: local
  gather_facts: false
  tasks:
    - name: Read the jobs
      kubetrain.core.job_info:
        namespace: "{{ jobs_namespace | default('', true) }}"
        kind: "{{ jobs_kind | default('', true) | trim | lower | default(omit, true) }}"
        label_selectors: "{{ (jobs_selector | default('', true)).splitlines() }}"
      register: __jobs_found

    - name: Show the jobs
      ansible.builtin.debug:
        msg: "{{ __jobs_found.jobs | kubetrain.core.job_table if __jobs_found.jobs else 'No jobs found.' }}"

    - name: Pass the list to later steps of a workflow
      ansible.builtin.set_stats:
        aggregate: false
        data:
          kubetrain_jobs: "{{ __jobs_found.jobs }}"
