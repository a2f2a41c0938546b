---
- name: Verify the training and its results
  hosts: localhost
  gather_facts: false
  vars:
    results: "{{ lookup('env', 'MOLECULE_EPHEMERAL_DIRECTORY') }}/pets-results"
    metrics: "{{ lookup('file', results ~ '/metrics.json') | from_json }}"
  tasks:
    - name: Read the job
      kubetrain.core.job_info:
        namespace: molecule-pets
        names: [pets]
      register: info

    - name: Check that this run's model came back, and has learnt
      ansible.builtin.assert:
        that:
          - metrics.run == info.jobs[0].run_name
          - metrics.iou >= metrics.baseline_iou + 0.08
          # Of 240 pictures, one is damaged and one has no box. The PNG, the GIF and the grey one count.
          - metrics.training_pictures + metrics.held_out_pictures == 238
          - (results ~ '/model/saved_model.pb') is file
          - (results ~ '/predictions.png') is file

    - name: List the Jobs that made pods
      ansible.builtin.command: >-
        kubectl -n molecule-pets get events --field-selector reason=SuccessfulCreate
        -o jsonpath={.items[*].involvedObject.name}
      changed_when: false
      register: pod_makers

    - name: Check that each role had one pod of its own, over both runs
      ansible.builtin.assert:
        that: pod_makers.stdout.split() | select('match', 'pets-(chief|ps|worker)') | sort == ['pets-chief', 'pets-ps', 'pets-worker']

    - name: Check that no pod is left running
      ansible.builtin.command: kubectl -n molecule-pets get pods --field-selector status.phase=Running -o name
      changed_when: false
      register: running
      until: running.stdout == ''
      retries: 20
      delay: 2
