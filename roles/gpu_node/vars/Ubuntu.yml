---
__gpu_node_platform:
  package_manager: apt
  hold: [apt-mark, hold]
  release: [apt-mark, unhold]
  rebuild_initramfs: [update-initramfs, -u, -k, all]
  toolkit_repository: https://nvidia.github.io/libnvidia-container/stable/deb/{{ __gpu_node_architecture.deb }}
  driver_repository: ""
  driver_prerequisites:
    - linux-headers-{{ ansible_facts.kernel }}
  driver_packages:
    open:
      - nvidia-headless-{{ gpu_node_driver_branch }}-server-open
      - nvidia-utils-{{ gpu_node_driver_branch }}-server
    proprietary:
      - nvidia-headless-{{ gpu_node_driver_branch }}-server
      - nvidia-utils-{{ gpu_node_driver_branch }}-server
