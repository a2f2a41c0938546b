---
__gpu_node_platform:
  package_manager: dnf
  hold_packages: [python3-dnf-plugin-versionlock]
  hold: [dnf, versionlock, add]
  release: [dnf, versionlock, delete]
  rebuild_initramfs: [dracut, --force, --regenerate-all]
  toolkit_repository: https://nvidia.github.io/libnvidia-container/stable/rpm/{{ ansible_facts.architecture }}
  driver_repository: "{{ __gpu_node_cuda_repository }}"
  driver_prerequisites:
    - kernel-devel-{{ ansible_facts.kernel }}
    - kernel-headers
    - dkms
  driver_packages:
    open: [nvidia-driver-cuda, kmod-nvidia-open-dkms]
    proprietary: [nvidia-driver-cuda, kmod-nvidia-latest-dkms]
  driver_streams:
    open: nvidia-driver:{{ gpu_node_driver_branch }}-open
    proprietary: nvidia-driver:{{ gpu_node_driver_branch }}-dkms
