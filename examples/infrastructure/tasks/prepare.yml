---
- name: Build the image
  ansible.builtin.import_tasks: image.yml

- name: Load the data
  kubetrain.core.pvc_data:
    name: houses-data
    create_namespace: true
    size: 1Gi
    sources: ["{{ data_source }}"]

- name: Make room for the runs
  kubetrain.core.pvc_data:
    name: houses-runs
    create_namespace: true
    size: 1Gi
