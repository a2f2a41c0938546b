---
- name: Schedule a job from the form
  ansible.builtin.import_playbook: kubetrain.core.submit_tfjob
  vars:
    tfjob_name: leap-day
    tfjob_namespace: molecule-schedule
    tfjob_image: "{{ lookup('ansible.builtin.env', 'KUBETRAIN_TEST_IMAGE') }}"
    tfjob_command: echo training
    tfjob_type: distributed
    tfjob_instances: "2"
    tfjob_parameter_servers: "1"
    tfjob_gpus: "1"
    tfjob_schedule: 0 2 29 2 *
    tfjob_time_zone: Asia/Tokyo
