---
argument_specs:
  main:
    short_description: Download, unpack and prepare data on a claim
    description:
      - Loads the sources with M(kubetrain.core.pvc_data), then runs an optional step that prepares them.
      - Sets C(dataset_result), whose C(digest) changes when the data or the preparation does. An unchanged run starts no pod.
    author: kubetrain.core maintainers (!UNKNOWN)
    options:
      dataset_claim:
        description: Name of the PersistentVolumeClaim.
        type: str
        required: true
      dataset_namespace:
        description: Its namespace. By default that of C(module_defaults), else the kubeconfig context's.
        type: str
        default: ""
      dataset_create_namespace:
        description: Create the namespace if it is missing.
        type: bool
        default: false
        version_added: 1.1.0
      dataset_size:
        description: Size of the claim, such as V(20Gi). Needed to create it.
        type: str
        default: ""
      dataset_storage_class:
        description: Storage class of a new claim. By default the cluster's.
        type: str
        default: ""
      dataset_access_modes:
        description: Access modes of a new claim. By default V(ReadWriteOnce).
        type: list
        elements: str
        default: []
      dataset_sources:
        description: What to load, as the C(sources) of M(kubetrain.core.pvc_data).
        # Checked by the module, whose messages mask signed URLs.
        type: raw
        default: []
      dataset_verify:
        description: Read the loaded data again, and mend it.
        type: bool
        default: false
      dataset_force:
        description: Replace data, or prepare it again, although a pod or an unfinished job uses it, or a job has changed it.
        type: bool
        default: false
      dataset_helper_pod:
        description: A pod template merged over the loader's.
        type: dict
        default: {}
      dataset_node_selector:
        description:
          - Labels that the node of the loader and of the prepare step must have.
          - Give the training job's, so that a new disk is made where that job can run.
        type: dict
        default: {}
        version_added: 1.1.0
      dataset_tolerations:
        description: Taints that the loader and the prepare step tolerate.
        type: list
        elements: raw
        default: []
        version_added: 1.1.0
      dataset_mount_path:
        description: Where the prepare step sees the claim.
        type: str
        default: /data
      dataset_prepare:
        description:
          - A pod to run after loading. It runs again only when the data or these settings change, or after it failed.
          - Apart from C(name) and C(run_key), the settings are those of M(kubetrain.core.batch_job).
        type: dict
        default: {}
        options:
          name: {type: str, description: Name of the job. By default the claim's name and C(-prepare).}
          run_key: {type: str, description: Any text; changing it prepares again.}
          image: {type: str, description: The image to run. Required.}
          image_pull_secrets: {type: raw, description: Secrets for pulling it.}
          command: {type: raw, description: "An argument list, or a shell script."}
          args: {type: raw, description: Arguments for the command.}
          working_dir: {type: str, description: The folder to start in.}
          env: {type: dict, description: Environment variables.}
          secret_env: {type: dict, description: Environment variables from Secrets.}
          secrets: {type: dict, description: "Secrets to mount, each with its path."}
          config_files: {type: dict, description: "Local text files to mount, such as a script, each with its path."}
          cpu: {type: raw, description: CPU request and limit.}
          memory: {type: raw, description: Memory request and limit.}
          gpus: {type: raw, description: Number of GPUs.}
          node_selector: {type: dict, description: Labels that the node must have.}
          tolerations: {type: raw, description: Taints to tolerate.}
          service_account: {type: str, description: The pod's service account.}
          pod_template: {type: dict, description: "A pod template, merged last."}
          image_pull_policy: {type: str, description: When to pull the image., version_added: 1.1.0}
          gpu_resource: {type: str, description: The name of the GPU resource., version_added: 1.1.0}
          shm_size: {type: raw, description: Size of C(/dev/shm)., version_added: 1.1.0}
          priority_class: {type: str, description: The pod's priority class., version_added: 1.1.0}
          runtime_class: {type: str, description: The pod's runtime class., version_added: 1.1.0}
          labels: {type: dict, description: Labels of the job and its pod., version_added: 1.1.0}
          annotations: {type: dict, description: Annotations of the job and its pod., version_added: 1.1.0}
          restart_policy: {type: str, description: What happens when the container fails., version_added: 1.1.0}
          backoff_limit: {type: raw, description: Retries before it fails., version_added: 1.1.0}
          active_deadline_seconds: {type: raw, description: Seconds after which it is stopped., version_added: 1.1.0}
          helper_pod: {type: dict, description: A pod template merged over those of the job's helpers., version_added: 1.1.0}
          start_timeout: {type: raw, description: Seconds to wait for it to start., version_added: 1.1.0}
          wait_timeout: {type: raw, description: Seconds to wait for it to end., version_added: 1.1.0}
          log_lines: {type: raw, description: Lines of its log to show when it fails., version_added: 1.1.0}
