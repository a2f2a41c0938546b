---
bugfixes:
  - >-
    pvc_data, job_prune - the loader no longer gives every file of a volume to group 65532 and opens it to that group, as
    Kubernetes did for it on disks and on NFS and CephFS shares. It sets ``fsGroup`` only for an empty volume, so the first load
    of a new disk starts a second pod.
breaking_changes:
  - >-
    pvc_data - a load into a folder that is closed to user 65532, on a volume that holds files, now fails and names the
    owner where it used to take the files over. Set that user in ``helper_pod``, or ``securityContext.fsGroup`` to go on as before.
  - >-
    In a ``restricted`` namespace, jobs and servers that name no user no longer take over the files of a ReadWriteMany or
    read-only claim that ``pvc_data`` did not provision. If they are then denied access, set ``spec.securityContext.runAsUser``
    or ``fsGroup`` in ``pod_template``.
security_fixes:
  - >-
    container_image - a login is no longer sent over plain HTTP to a token service on another machine that a registry on
    loopback names, unless ``validate_certs`` is false.
