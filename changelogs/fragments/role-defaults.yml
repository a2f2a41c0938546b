---
breaking_changes:
  - >-
    dataset and gpu_node roles - the ``module_defaults`` of ``kubetrain.core.tfjob`` no longer reach the prepare step and the
    smoke test, which are batch jobs. Before upgrading, copy those that they need to ``kubetrain.core.batch_job``, or to
    ``group/kubetrain.core.all``. Copy the connection options, or they go to another cluster, and any option of the pod or its
    retries, or they run once more.
  - >-
    dataset role - an option that ``dataset_prepare`` sets to ``omit`` now takes the module default of ``kubetrain.core.batch_job``,
    if there is one, and the step then runs once more. Give the option its value instead.
  - >-
    dataset role - it no longer looks for a claim that release 1.0 put in the namespace of the kubeconfig's context although
    ``module_defaults`` named another. If you come from 1.0 and have such a claim, set ``dataset_namespace`` to its namespace,
    or the data is loaded anew in the other one. ``--check`` shows that beforehand.
