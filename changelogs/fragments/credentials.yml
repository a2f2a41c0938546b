---
security_fixes:
  - >-
    Job modules, ``sweep`` and ``model_server`` - variables such as ``WANDB_KEY`` and ``HF_AUTH``, tokens of well-known
    shapes under any name, and values from Ansible Vault are masked in results, progress and diffs, and are no longer stored
    in records. A record that exists keeps what it holds, so rotate such a credential; that trains nothing.
  - >-
    Job modules and ``model_server`` - a weak password is recorded as a PBKDF2 digest, and no longer as its plain SHA-256.
  - >-
    A kubeconfig's credentials are no longer sent to a server whose address begins with ``http://``, as with ``kubectl``.
  - >-
    job_info - a credential that a trainer reports in its ``outputs`` is masked also without ``logs`` and ``wait``.
  - >-
    Job modules - a Secret's content is no longer fetched to see that the Secret exists.
bugfixes:
  - >-
    Job modules - a path in ``outputs`` stays whole after the job's pods have gone, even if a weak password is part of it.
  - >-
    model_server - a long text in ``metrics`` comes back as it was given, and not as a digest.
  - >-
    Job modules and ``sweep`` - a job that has succeeded does not train again for a new credential in ``env``, ``command``,
    ``args`` or a URL, for another Secret behind a credential's variable, or for other pull secrets, ``rdma``, huge pages or
    scheduling annotations. One exception is a run of 1.0 or 1.1 whose credential is part of a longer text, such as a command
    or a URL. Its record has only the digest of the whole text, so a change there trains once more.
  - >-
    Job modules and ``sweep`` - values such as ``<cat-toy>`` in ``PLACEHOLDER_TOKEN`` are no longer replaced by ``********``
    in ``parameters`` and ``outputs``, or by a digest in a new run's ``recipe``.
breaking_changes:
  - >-
    sweep - ``null`` in a list of ``grid``, and an empty dictionary in ``points``, are points now, and train. The variable is
    empty for ``null``. Remove them if you did not mean them; the other points keep their jobs.
  - >-
    sweep - an entry of ``grid`` that is a dictionary, or text that lists values such as ``"[0.1, 0.01]"``, is refused, where
    it used to be one point. Write a list. To keep the one point and its job, put the value in a list.
  - >-
    Connecting - ``api_key`` and ``password`` are refused for a ``host`` with ``http://`` on another machine. Use
    ``https://``, or set ``validate_certs`` to ``false``. If a kubeconfig's ``http://`` server needs a token, give ``host``
    and ``api_key``.
  - >-
    Job modules - upgrade every controller that runs the same task. A job or run with a weak password, or a text with a
    credential inside, is recorded in format 2, which release 1.1 refuses.
