---
ancestor: null
releases:
  1.0.0:
    changes:
      major_changes:
        - Data - ``pvc_data`` and the ``dataset`` role put files, archives and buckets
          on a claim and prepare them, once for each change. ``pvc_fetch`` brings
          results back.
        - GPUs - the ``gpu_node`` role takes a host from bare to schedulable GPUs.
        - Images - ``container_image`` and the ``image`` role build and push only
          what the registry lacks.
        - Jobs - ``tfjob``, ``etjob`` and ``cron_tfjob`` run distributed, elastic
          and scheduled training, with their operators or on plain Kubernetes. A finished
          job never trains again unless its options change or you ask. ``etjob_scale``
          resizes a running job, and ``job_info`` lists jobs and waits for them.
        - Playbooks - ``train_pets``, ``train_issue_summarizer``, ``train_elastic``,
          ``submit_tfjob``, ``list_jobs`` and ``setup_gpu_nodes`` run as they are,
          by their full names.
      release_summary: The first release. One playbook, safe to run again, takes source
        code and a data URL to a trained model on Kubernetes. It needs ansible-core
        2.16 or later, Python 3.10 or later, and no other collection.
    fragments:
      - 1.0.0.yml
    modules:
      - description: Build and push a container image unless the registry has it
        name: container_image
        namespace: ''
      - description: Run a TensorFlow training job on a schedule
        name: cron_tfjob
        namespace: ''
      - description: Run an elastic Horovod training job on Kubernetes, once
        name: etjob
        namespace: ''
      - description: Set the number of workers of an elastic training job
        name: etjob_scale
        namespace: ''
      - description: Describe a host's NVIDIA GPUs, driver and kubelet
        name: gpu_host_info
        namespace: ''
      - description: Drain a node unless training runs on it, and restore it
        name: gpu_node_drain
        namespace: ''
      - description: Describe a node's GPUs and training, or wait for its GPUs
        name: gpu_node_info
        namespace: ''
      - description: Give a GPU node its device plugin, labels and taint
        name: gpu_node_setup
        namespace: ''
      - description: Add the NVIDIA runtime to containerd or CRI\-O
        name: gpu_runtime
        namespace: ''
      - description: List training jobs, read their logs and outputs, and wait for
          many at once
        name: job_info
        namespace: ''
      - description: Put data on a PersistentVolumeClaim
        name: pvc_data
        namespace: ''
      - description: Bring a file or folder back from a PersistentVolumeClaim
        name: pvc_fetch
        namespace: ''
      - description: Run a TensorFlow training job on Kubernetes, once
        name: tfjob
        namespace: ''
    release_date: '2026-12-25'
