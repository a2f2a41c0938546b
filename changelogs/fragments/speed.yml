---
minor_changes:
  - pvc_data, pvc_fetch - a large download, upload or fetch takes several connections, which is faster where each is limited.
  - pvc_data - a local file that is untouched is not read again, and a folder's unchanged files stay in place on the claim.
  - The items of a loop share one connection to the cluster.
  - A waiting job task prints the job's state only when it is news, or after a minute of silence.
