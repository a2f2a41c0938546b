---
__gpu_node_platform:
  package_manager: apt
  hold: [apt-mark, hold]
  release: [apt-mark, unhold]
  rebuild_initramfs: [update-initramfs, -u, -k, all]
  toolkit_repository: https://nvidia.github.io/libnvidia-container/stable/deb/{{ __gpu_node_architecture.deb }}
  driver_repository: "{{ __gpu_node_cuda_repository }}"
  # The second brings the headers of later kernels, so that DKMS builds for those too.
  driver_prerequisites:
    - linux-headers-{{ ansible_facts.kernel }}
    - linux-headers-{{ 'cloud-' if '-cloud-' in ansible_facts.kernel else '' }}{{ __gpu_node_architecture.deb }}
  driver_packages:
    open: [nvidia-driver-cuda, nvidia-kernel-open-dkms]
    proprietary: [nvidia-driver-cuda, nvidia-kernel-dkms]
