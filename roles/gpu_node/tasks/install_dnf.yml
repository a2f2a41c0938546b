---
# NVIDIA signs the driver's packages, and the toolkit's repository index.
- name: Dnf | Add the repository
  ansible.builtin.yum_repository:
    name: kubetrain-nvidia-{{ __gpu_node_component.name }}
    description: NVIDIA {{ __gpu_node_component.name }}
    baseurl: "{{ __gpu_node_component.repository }}"
    gpgkey: "{{ __gpu_node_component.key }}"
    gpgcheck: "{{ __gpu_node_component.name == 'driver' }}"
    repo_gpgcheck: "{{ __gpu_node_component.name == 'toolkit' }}"
    mode: "0644"
  diff: false

- name: Dnf | Install the prerequisites, of which dkms needs EPEL
  ansible.builtin.dnf:
    name: "{{ __gpu_node_component.prerequisites }}"
  when: __gpu_node_component.prerequisites | length > 0

- name: Dnf | Release the held packages
  ansible.builtin.command:
    argv: "{{ __gpu_node_platform.release + __gpu_node_step.held }}"
  changed_when: true
  when: __gpu_node_step.held | length > 0

- name: Dnf | Follow the driver's branch
  ansible.builtin.command:
    argv: "{{ ['dnf', '--assumeyes', 'module'] + item }}"
  loop:
    - [reset, nvidia-driver]
    - [enable, "{{ __gpu_node_platform.driver_streams[__gpu_node_plan.driver.modules] }}"]
  changed_when: true
  when: __gpu_node_component.name == 'driver'

- name: Dnf | Install the packages
  ansible.builtin.dnf:
    name: >-
      {{ __gpu_node_component.packages
         | map('regex_replace', '$', ('-' ~ __gpu_node_step.pattern) if __gpu_node_step.pattern else '') | list }}
    allow_downgrade: true
    allowerasing: true
