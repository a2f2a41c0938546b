---
bugfixes:
  - >-
    pvc_fetch - fetching another run into a folder no longer leaves the earlier run's files beside it, also where the user's
    cache is missing, as under AWX. A hidden file beside the folder lists what was brought.
  - pvc_fetch - a local file of your own is no longer removed because the claim once had one like it.
  - pvc_fetch - a run that ``job_prune`` has begun to delete is refused, and none is pruned during its fetch.
breaking_changes:
  - >-
    pvc_fetch - a folder that is fetched to a ``dest`` replaces what other fetches brought there. To gather several folders of
    one claim in one ``dest``, give the tasks the same ``version_key``; folders of one run need none. Otherwise give each a
    ``dest`` of its own.
