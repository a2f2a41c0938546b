---
breaking_changes:
  - >-
    model_server - before a rollout, a short Job looks at the model's folder. In a closed network, set
    ``KUBETRAIN_LOADER_IMAGE`` or the new ``loader_image`` to a mirrored image with ``python3``. An account of your own
    making needs to create and delete Jobs and to read pods' logs, as those of ``docs/awx/`` can.
  - >-
    model_server - the folder of a run that has not succeeded is refused. Give the job's task ``wait: true``. To serve
    a checkpoint of a failed run, copy it to a folder of its own.
  - >-
    model_server - with ``promote_if``, the served folder is refused once it holds other files. Write each model to a
    folder of its own, as ``output`` does, or name the model without ``promote_if``.
  - >-
    model_server - ``promote_if`` never promotes a model that was rolled back; name it without ``promote_if`` to serve
    it. A playbook that offers the best run of the history should leave out those in the new result ``withdrawn``, as
    ``examples/infrastructure/promote.yml`` does. A rollback from before the upgrade is not known to the server.
  - >-
    model_server - where ``model.path`` is a link, the server mounts and returns the folder behind it, and no longer
    follows the link when a pod restarts. Offer the new folder, or the link with its new ``metrics``.
  - >-
    model_server - a model with a link to a place on its claim that the pods could not see is refused, with the link
    named. Remove the link, or put the file in its place.
  - >-
    model_server - a server that this release has changed is recorded in format 2, which ``model_server`` and
    ``job_prune`` of 1.1 refuse. Upgrade every controller that uses the namespace.
minor_changes:
  - model_server - new options ``min_ready_seconds`` and ``loader_image``; new results ``withdrawn`` and ``ready_replicas``.
bugfixes:
  - model_server - a score is no longer recorded for files that the pods did not load, which let a worse model win.
  - model_server - a missing or empty ``model.path`` is refused, and no folder is made for it.
  - model_server - a run that ``job_prune`` is deleting is refused, and a prune spares a run that is being promoted.
  - >-
    model_server - a server that exits soon after it is ready no longer replaces a good one. A new pod must stay ready
    for 15 s instead of 2; ``min_ready_seconds`` sets that.
  - >-
    model_server - a task no longer says that a model is served when the server is scaled to 0, and fails with the cause
    when its pods cannot get ready.
  - model_server - a model whose files are links out of its folder, as in a Hugging Face cache, is served.
  - examples/infrastructure - a second run of ``rollback.yml`` changes nothing, and ``promote.yml`` does not undo a rollback.
