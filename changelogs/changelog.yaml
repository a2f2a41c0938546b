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
  1.1.0:
    changes:
      bugfixes:
        - A certificate authority that is an intermediate, or on Python 3.13 one without
          a key usage, is trusted.
        - A kubeconfig is read as kubectl reads it where it has empty files or fields,
          several credentials, paths in more than one file, or UTF-16. A quoted ``"false"``
          in ``insecure-skip-tls-verify`` no longer turns the check off.
        - A kubeconfig's ``as``, ``as-uid``, ``as-groups`` and ``as-user-extra`` apply.
          Tasks used to act as the base account.
        - A queue label that nothing would honour gets a warning, and changing the
          label of a finished job no longer fails.
        - AWX guide - the account's token now lasts; EKS and GKE ended the former
          one after a day or two.
        - Jobs no longer fight Kueue, or overrun its quota, in a namespace that has
          a LocalQueue named ``default``.
        - Masking covers passwords in URLs that are short or hold ``@`` or ``/``,
          quoted passwords with spaces, secrets in JSON, each line of a key, and the
          end of a token at the start of a cut log.
        - Masking leaves names and paths whole. ``IMAGE_PULL_SECRET``, ``--first-pass``,
          a weak password or the project in ``gcs_credentials`` no longer corrupts
          ``job.name`` or ``outputs``.
        - Of two secrets where one begins the other, the longer is now masked whole
          in the logs that a supervisor records.
        - Releases of the Python package ``kubernetes`` from 22.6 on work, and an
          older one is named in the error.
        - Shares of a GPU's memory or cores, such as ``nvidia.com/gpucores``, are
          no longer counted as GPUs.
        - 'TensorBoard now mounts the claim that holds ``log_dir`` also where a pod
          template mounts it. In ``train_pets``, ``pets_job={"tensorboard": true}``
          shows the runs, and no longer an empty page.'
        - The demo's image builds on ARM.
        - all modules that talk to a cluster or a registry - a task ends when its
          playbook is killed with SIGKILL, unless it runs under ``async``. It used
          to go on, and could replace a running job afterwards.
        - container_image - Podman and Buildah no longer ignore ``SHELL``, ``HEALTHCHECK``
          and ``ONBUILD``. Use ``force`` to rebuild an image that was affected.
        - container_image - Podman no longer reuses a cached step that was built with
          another value of a build argument, or for another platform. Use ``force``
          to rebuild an image that was affected.
        - container_image - builds with Docker 20.10, with Docker without buildx,
          and with Docker from a snap.
        - container_image - of playbooks that push the same inputs at once, the first
          keeps the tag, so its job does not train again.
        - container_image - the first push to a new repository works where the registry
          denies reading it, as Docker Hub does.
        - container_image - waits for an engine that is busy, instead of calling it
          broken.
        - container_image - works with registries that answer 403 to a token that
          may only pull, and tries a dropped connection again.
        - cron_tfjob - the hint for a ``time_zone`` such as ``UTC+8`` names a zone
          with that offset, and zones that only look alike are not suggested.
        - dataset role - ``module_defaults`` apply wherever a role variable is not
          set, the namespace included. If release 1.0 put the claim in the context's
          namespace instead, the role stops and says how to keep it, rather than load
          and train again.
        - dataset role - the data is not prepared again under a job, also when the
          earlier prepare job was deleted or failed.
        - etjob - under et-operator, workers that die at their start fail the wait
          with their log.
        - gpu_node - a node that an earlier run left drained is finished first, so
          that it cannot turn away the other nodes of the same run.
        - gpu_node - an empty role variable no longer hides the module default of
          its option.
        - gpu_node - on Debian 13 the default driver branch is 595, since NVIDIA's
          repository has no 580 there. A host that has 580 or later keeps its branch.
          A GPU older than Turing is refused for a branch that cannot drive it.
        - image role - honours the module defaults of ``container_image``.
        - job modules - SIGTERM reaches the programs of a ``command`` that is a string.
        - job modules - TensorBoard no longer takes a ReadWriteOnce claim to another
          node than the trainer's.
        - job modules - ``gcs_credentials.content`` no longer overwrites a key that
          someone else stored, unless ``force`` is set.
        - job modules - a job whose deciding pod cannot start is suspended if its
          other pods hold GPUs; the next run resumes it.
        - job modules - a job whose pod Kubernetes fails to replace after an outage
          of the API server is woken by a waiting task or the next run.
        - job modules - a job with ``deadline`` in its name is no longer reported
          as past its deadline.
        - job modules - a lost node no longer holds up a job's end, its deletion or
          its replacement, and a pod there has the phase ``Unknown``.
        - job modules - a message names the eviction, the node or the volume, instead
          of blaming the program.
        - job modules - a progress bar counts as one line of a log, and lines that
          progress leaves out are marked.
        - job modules - a script line whose failure ``sh -e`` overlooks gives a warning,
          and so do outputs that were too large to keep.
        - job modules - a task that fails after it has made or deleted a job says
          so, and is ``changed``.
        - job modules - a trainer that exits 0 on SIGTERM no longer counts as trained.
        - job modules - a volume that cannot be attached fails the wait, also when
          another volume reports a passing fault after it.
        - job modules - a wait outlasts an unreachable registry and a passing outage,
          notices a dead watch, and ends at ``wait_timeout``.
        - job modules - helper pods fit a namespace's LimitRanges, leave a CPU quota
          to the job, and leave their user to OpenShift.
        - job_info - a wait that selects no job gives a warning, and no job's outputs
          can break a listing.
        - operator backend - a job that is resumed while its old pods are stopping
          no longer fails.
        - operator backend - a wait on success or on shrinking ends only once the
          other pods are being stopped.
        - operator backend - retry limits that the operator will not keep get a warning,
          and only a late operator is blamed.
        - pvc_data - a URL that was signed again is no change for Alibaba, Tencent,
          Huawei, Volcengine, Baidu, Backblaze, Swift and Google's CDN too. One that
          an earlier release loaded stays loaded, and is downloaded once more when
          it is next signed.
        - pvc_data - a compressed file is no longer cut in silence at a damaged or
          padded bzip2 or xz stream, nor taken for a tar because it starts with zeros.
        - pvc_data - a leading slash in an archive is dropped. Devices, pipes and
          links that lead outside are left out with a warning, and no longer block
          the rest.
        - pvc_data - a login or error page, a Git LFS pointer, and the replies 202
          and 204 are no longer stored as the data.
        - pvc_data - a small crafted archive can no longer exhaust the loader's memory
          or keep it busy without writing anything.
        - pvc_data - a volume whose driver ignores ``fsGroup`` is loaded as its owner,
          where the namespace allows that.
        - pvc_data - check mode previews the removal of a claim whose jobs an earlier
          task removes.
        - pvc_data - data is neither replaced nor deleted under a suspended or queued
          job. This needs the right to list jobs, which ``docs/awx/data-role.yml``
          now has.
        - pvc_data - downloads keep cookies across up to 50 redirects, skip 103 Early
          Hints, undo ``Content-Encoding``, and notice a cut reply whose headers are
          malformed.
        - pvc_data - loads S3 objects under SSE-KMS, and single objects without the
          right to list their bucket.
        - pvc_data - reads GNU tar's labels and incremental archives, hard links to
          links, and a zip's Unicode Path field.
        - pvc_data - trusts a ``ca.crt`` made by plain ``openssl req -x509`` on Python
          3.13, the default loader image.
        - pvc_data, pvc_fetch - the loader fits a LimitRange, leaves its user to OpenShift,
          and follows a ReadWriteOnce claim to its node even when ``helper_pod`` selects
          others.
        - pvc_fetch - a link out of the claim, a socket or a pipe is left out with
          a warning, and no longer stops the fetch. Absolute links to checkpoints
          on the claim arrive working.
        - pvc_fetch - files that only their owner may read are fetched with no option,
          where the namespace allows that user.
        - tfjob - a worker that the job's success stopped is listed as ``Stopped``
          on later runs too.
        - tfjob, cron_tfjob - Polyaxon's expressions, such as ``globals.artifacts_path``,
          and tags such as ``!vault`` are refused by name. Unfilled expressions of
          other tools get a warning.
        - tfjob, cron_tfjob - ``src`` may be UTF-16 without a byte order mark, and
          may have such a mark after ``---``, no-break spaces, a Markdown fence or
          a leftover ``tfReplicaType``. Refusals name the cause, and the module for
          another kind of job.
        - tfjob, cron_tfjob - pods get the operators' labels that a file's affinity,
          spread rules or variables rely on, such as ``tf-replica-type``. A label
          that only an operator can set gets a warning.
        - tfjob, cron_tfjob - the limits on a definition count what its aliases expand
          to, and reading it takes linear time. A file may hold 50,000 values; the
          guide to migrating lists the other limits.
        - tfjob, cron_tfjob - unquoted words in ``src`` and ``definition``, such as
          ``010``, ``no`` and ``1_000``, reach arguments, variables, labels and selectors
          as typed. A job that release 1.0 made from such a file is kept, and a schedule
          is corrected in place.
        - train_pets, train_issue_summarizer - start no training when another pipeline
          has meanwhile loaded other data onto the claim.
        - train_pets, train_issue_summarizer - with GPUs, build on ``tensorflow/tensorflow:2.17.0-gpu``,
          since the 2.20 image cannot use one. A job that release 1.0 made keeps its
          image, and the playbook says how to move on.
        - train_pets, train_issue_summarizer, train_elastic - fail before training
          when a GPU was asked for and TensorFlow sees none.
      major_changes:
        - PyTorch - ``torchjob`` and ``cron_torchjob`` run distributed, elastic and
          scheduled training, with the Training Operator or without.
        - Queues - with ``queue``, jobs wait their turn for GPUs in Kueue.
        - Runs - with ``output``, each run has a folder and a record. ``sweep`` compares
          runs, ``model_server`` serves one, and ``job_prune`` removes old ones.
        - Steps around training - ``batch_job`` prepares, evaluates, exports and predicts,
          and is as safe to run again as a training job.
        - job modules - a run survives drains, evictions, preemption and lost nodes,
          under its run name and at no cost to ``backoff_limit``. Add ``on_interruption``,
          ``node_loss_timeout``, ``grace_period`` and ``rerun=resume``, the results
          ``job.attempts`` and ``job.gpu_hours``, the action ``resumed``, and ``KUBETRAIN_ATTEMPT``
          in pods. Jobs and schedules that exist go on as they were.
      minor_changes:
        - A waiting job task prints the job's state only when it is news, or after
          a minute of silence.
        - AWX guide - the Role may delete pods, so that a task can force out one that
          a lost node keeps. Tasks work without that right, and leave such a pod until
          its node is back.
        - Logging in to OpenShift with a password no longer needs the Python package
          ``openshift``, and uses ``proxy``.
        - The items of a loop share one connection to the cluster.
        - The new modules ``sweep``, ``model_server``, ``job_prune`` and ``job_log``
          search a grid, serve the best model, remove old runs and follow a log.
        - '``examples/infrastructure`` is a repository to copy, with two environments.'
        - '``make cluster NODES=3`` starts a test cluster whose nodes can be drained
          and lost, and ``CLUSTER=kind`` works where no container engine is installed.
          kind''s node image is pinned; ``KUBETRAIN_KIND_IMAGE`` names another.'
        - container_image - the default ``platform`` is that of the cluster's nodes,
          and no longer that of the machine that builds. Existing amd64 images are
          not rebuilt. The new option ``cluster`` (``image_cluster`` in the role)
          names another cluster than the play's.
        - dataset and gpu_node roles - the prepare step and the smoke test are now
          ``batch_job`` jobs. Those that release 1.0 made still count as done, and
          ``tfjob`` with ``state=absent`` still removes them. New ones are listed
          with the kind ``batch_job`` and get no ``TF_CONFIG``. The ``module_defaults``
          of ``kubetrain.core.tfjob`` that reached them still do.
        - dataset role - add ``dataset_create_namespace``, ``dataset_node_selector``
          and ``dataset_tolerations``. The prepare step also takes priority and runtime
          classes, labels, annotations, retries, deadlines and timeouts.
        - finetune_pets - a new playbook, which fine-tunes a model from the Hugging
          Face Hub. ``make demo DEMO=finetune`` runs it.
        - job modules - ``create_namespace`` makes the namespace, and lets check mode
          preview a new one.
        - job modules - ``output`` gives each run a folder on a claim and a record
          that outlives its job. A recipe that has succeeded never trains again, and
          one that failed resumes when it gets more memory or other nodes. It needs
          ``docs/awx/runs-role.yml``.
        - job modules - ``state=suspended`` needs only the name of a job that exists.
        - job modules - a role takes its own ``data``.
        - job modules - an entry of ``data`` takes the ``digest`` that ``pvc_data``
          returned, and the job is not started on other data.
        - job modules - training pods ask the Cluster Autoscaler and Karpenter to
          leave them alone.
        - job modules - under a supervisor, pods that need each other restart together,
          each retry is a new pod also with ``OnFailure``, and ``backoff_limit`` counts
          for the whole job. A ``tfjob`` with ``restart_policy=ExitCode`` takes a
          supervisor.
        - job_info - ``history`` returns past runs, and ``all_namespaces`` looks everywhere.
        - job_info - also lists and waits for ``batch_job`` jobs.
        - job_info and list_jobs - also list ``torchjob`` and ``cron_torchjob`` jobs,
          and others' PyTorchJobs. Apply the Roles in ``docs/awx/`` again for the
          latter.
        - list_jobs - shows GPU hours, and takes ``jobs_history`` and ``jobs_all_namespaces``.
          The new playbook ``job_logs`` shows or follows a log.
        - playbooks - take the connection options and the namespace from ``kubetrain_module_defaults``,
          since Ansible ignores ``module_defaults`` on ``import_playbook``.
        - pvc_data - ``create_namespace`` makes a missing namespace, and lets check
          mode preview it.
        - pvc_data - ``in_use_by`` also lists unfinished jobs that have no pod, with
          an empty ``pod``.
        - pvc_data - a local file that is untouched is not read again, and a folder's
          unchanged files stay in place on the claim.
        - pvc_data - a source's ``name_encoding`` gives the encoding of the names
          in an archive, such as GBK or Shift-JIS. A zip whose names would be garbled
          is refused until it is set; ``cp437`` gives the names of earlier releases.
        - pvc_data - loads models and data sets from the Hugging Face Hub, as ``hf://ORG/NAME@REVISION``
          and ``hf://datasets/ORG/NAME``. All files come from one commit and are checked
          against their hashes. ``include`` and ``exclude`` choose files, ``secret``
          holds a token, and ``endpoint`` names a mirror.
        - pvc_data - unpacks Zstandard with a long window, and Deflate64 zips where
          the loader's image has ``unzip``.
        - pvc_data, pvc_fetch - ``node_selector`` and ``tolerations`` place the loader,
          so that a new disk is made in the zone of the job's GPUs.
        - pvc_data, pvc_fetch - a large download, upload or fetch takes several connections,
          which is faster where each is limited.
        - submit_tfjob - the new answer ``tfjob_framework`` submits a PyTorch job.
        - tfjob - ``wait_for_evaluator`` lets the evaluator finish. Without it, one
          that is cut off gives a warning.
        - tfjob - a native job of more pods than retries also gets a new pod for each
          retry, so a crash keeps its log.
        - tfjob, etjob and cron_tfjob - with ``backend=auto``, a new job with an option
          that the operator cannot honour is made on the native backend, where it
          used to be refused.
        - tfjob, torchjob and batch_job - the new backend ``jobset``, through which
          a job of several roles is admitted whole.
        - tfjob, torchjob, batch_job and the schedules - ``queue`` and ``queue_priority``
          put a job in a Kueue queue. A waiting job has Kueue's reason, and ``state=suspended``
          holds it. Apply the Roles in ``docs/awx/`` again to use them.
        - train_pets, finetune_pets and train_issue_summarizer - ``pets_serve``, ``finetune_serve``
          and ``summarizer_serve`` serve the model if it is better.
        - train_pets, train_issue_summarizer, train_elastic - take any option of their
          job and helper pods, in ``pets_job``, ``pets_prepare``, ``pets_fetch``,
          ``pets_helper_pod`` and their like, so that they run under quotas and on
          tainted nodes.
      release_summary: Train with PyTorch as well as TensorFlow, on nodes that are
        drained or lost, and behind a Kueue queue. Keep each run, compare runs, serve
        the best and prune the rest. Playbooks written for 1.0 work as they are, and
        upgrading retrains and reloads nothing. If you use the Roles in ``docs/awx/``,
        apply them again.
    fragments:
      - 1.1.0.yml
      - batch_job.yml
      - claims.yml
      - hub-sources.yml
      - images-and-connections.yml
      - interruptions.yml
      - jobs.yml
      - loader.yml
      - pipelines.yml
      - pytorch.yml
      - queues.yml
      - readers.yml
      - runs.yml
      - several-nodes.yml
      - speed.yml
    modules:
      - description: Run a container to its end on Kubernetes, once
        name: batch_job
        namespace: ''
      - description: Run a PyTorch training job on a schedule
        name: cron_torchjob
        namespace: ''
      - description: Read the module defaults that apply to the dataset role's tasks
        name: dataset_defaults
        namespace: ''
      - description: Show or follow the log of one pod of a job
        name: job_log
        namespace: ''
      - description: Remove finished jobs, their run records and their folders
        name: job_prune
        namespace: ''
      - description: Serve a model from a claim, and promote a new one only if it
          is better
        name: model_server
        namespace: ''
      - description: Train one job for each point of a grid, and pick the best
        name: sweep
        namespace: ''
      - description: Run a PyTorch training job on Kubernetes, once
        name: torchjob
        namespace: ''
    plugins:
      filter:
        - description: Describe a job that tries a GPU as a training job would
          name: gpu_check
          namespace: null
        - description: Join a playbook's options for a task with a user's
          name: task_options
          namespace: null
    release_date: '2027-01-02'
