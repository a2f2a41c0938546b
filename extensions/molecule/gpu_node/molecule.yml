---
ansible:
  cfg:
    defaults:
      connection_plugins: ${MOLECULE_SCENARIO_DIRECTORY}/../../../tests/gpu_host/connection_plugins
  executor:
    args:
      ansible_playbook:
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/../inventory.yml
        - --inventory=${MOLECULE_SCENARIO_DIRECTORY}/inventory/hosts.yml

scenario:
  test_sequence:
    - prepare
    - check
    - side_effect
    - converge
    - idempotence
    - verify
    - cleanup
