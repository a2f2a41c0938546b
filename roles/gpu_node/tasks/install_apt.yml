---
- name: Apt | Add the repository
  vars:
    __gpu_node_source: /etc/apt/sources.list.d/kubetrain-nvidia-{{ __gpu_node_component.name }}.sources
    __gpu_node_keyring: /usr/share/keyrings/kubetrain-nvidia-{{ __gpu_node_component.name }}.asc
  block:
    - name: Apt | Fetch its key
      ansible.builtin.get_url:
        url: "{{ __gpu_node_component.key }}"
        dest: "{{ __gpu_node_keyring }}"
        force: true
        mode: "0644"
      when: __gpu_node_step.add_repository

    - name: Apt | Trust that key for this repository alone
      ansible.builtin.template:
        src: repository.sources.j2
        dest: "{{ __gpu_node_source }}"
        mode: "0644"
      diff: false
      when: __gpu_node_step.add_repository

    - name: Apt | Read the package lists
      ansible.builtin.command: apt-get update --error-on=any # noqa: command-instead-of-module (it hides apt's reason)
      register: __gpu_node_lists
      changed_when: false
  rescue:
    - name: Apt | Take the repository out again, so that apt keeps working
      ansible.builtin.file:
        path: "{{ __gpu_node_source }}"
        state: absent

    - name: Apt | Say why
      ansible.builtin.fail:
        msg: >-
          The {{ __gpu_node_component.name }} was not installed on {{ inventory_hostname }}:
          {{ ansible_failed_result.stderr | default(ansible_failed_result.msg) }}
          Check gpu_node_{{ __gpu_node_component.name }}_repository and gpu_node_{{ __gpu_node_component.name }}_key.

- name: Apt | Pin the version, for dependencies too
  ansible.builtin.template:
    src: pin.pref.j2
    dest: /etc/apt/preferences.d/kubetrain-nvidia-{{ __gpu_node_component.name }}.pref
    mode: "0644"

- name: Apt | Release the held packages
  ansible.builtin.command:
    argv: "{{ __gpu_node_platform.release + __gpu_node_step.held }}"
  changed_when: true
  when: __gpu_node_step.held | length > 0

- name: Apt | Install the packages
  ansible.builtin.apt:
    name: >-
      {{ __gpu_node_component.prerequisites + __gpu_node_component.packages
         | map('regex_replace', '$', ('=' ~ __gpu_node_step.pattern) if __gpu_node_step.pattern else '') | list }}
    allow_downgrade: true
    install_recommends: false
