---
breaking_changes:
  - >-
    pvc_data - a source from another URL or path no longer removes an earlier one just because they share a ``dest``, or a
    top-level folder at the claim's root. It replaces one whose files it overwrites; otherwise both stay, or the task fails
    if their files would collide or mix. Where each version of an archive, folder or prefix has a URL or path of its own,
    give the source ``replace: true``.
  - >-
    pvc_data - a load fails rather than overwrite a loaded file that a job has changed, or a file of another task's source.
    Move the file or choose another ``dest``, or set ``force: true``.
  - >-
    pvc_data - an account that may not list jobs can no longer replace data or delete a claim, since a suspended or queued job
    may need it. Apply ``docs/awx/data-role.yml``, or set ``force: true``.
  - >-
    pvc_data - a bucket's prefix without its last slash fills ``dest``, as documented, also when ``dest`` is left out or ends with
    a slash. It used to land one folder deeper. What is loaded already stays there, and is refreshed there. To get that folder on
    a new claim too, name it in ``dest``; to load the data one folder up, end the URL with a slash.
  - >-
    pvc_data - a bucket's URL with ``//``, ``.`` or ``..`` in its key is refused when it has to be downloaded, since another
    object could arrive in its place. Write the key without them.
minor_changes:
  - pvc_data - the new option ``replace`` of a source makes it take the place of earlier sources at its ``dest``.
  - >-
    pvc_data - check mode tells whether an http(s) or ``hf`` source with ``refresh`` has new data, by asking its server from the
    machine that runs the task. For local files and folders, it returns the ``digest`` that a real run would.
bugfixes:
  - pvc_data - two tasks that unpack ``coco/train`` and ``coco/val`` no longer delete each other's files.
  - >-
    pvc_data - an empty object that is named like a prefix, or like a folder under it, no longer hides the prefix or fails the load.
  - pvc_data - an object whose key has ``//``, ``.`` or ``..`` fails the load, which names it. It used to be skipped in silence.
  - >-
    pvc_data - editing ``include``, ``exclude`` or ``endpoint`` of an ``hf`` source keeps the commit that the claim holds, although
    the branch has moved.
  - pvc_data - ``verify`` no longer loads other data when a URL's content has changed, unless ``refresh`` asks for it.
