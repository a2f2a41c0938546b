---
- name: Remove the disposable host and what it left in the cluster
  hosts: localhost
  gather_facts: false
  tasks:
    - name: Stop the host
      ansible.builtin.command:
        argv: ["{{ ansible_playbook_python }}", "{{ tools }}/disposable_host.py", stop, "{{ disposable_host_folder }}"]
      changed_when: true

    - name: Give the nodes back
      ansible.builtin.import_tasks: tasks/unmark.yml

    - name: Delete the objects
      ansible.builtin.command: >-
        kubectl delete --ignore-not-found --wait=false
        node/{{ pretend_node }} runtimeclass/nvidia namespace/{{ test_namespace }}
      changed_when: true
