#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: pvc_fetch
short_description: Bring a file or folder back from a PersistentVolumeClaim
version_added: 1.0.0
description:
  - Copies only the files that differ, through a pod that mounts the claim read-only, and checks each by SHA-256.
  - Nothing local is replaced until all has arrived. Reports no change when the local copy already matches.
  - A link within the folder arrives as a link, and one to elsewhere on the claim as what it points to. Other links,
    sockets and pipes are left out, with a warning.
  - A run that M(kubetrain.core.job_prune) has begun to delete is refused.
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubetrain.core._connection
  - kubetrain.core._loader
  - kubetrain.core._loader.pod
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: partial
    details: Starts no pod, so it judges by O(version_key) and by what the last fetch brought.
  diff_mode:
    description: Shows what changes.
    support: none
options:
  path:
    description: The file or folder, from the claim's root. V(.) is the whole claim.
    type: str
    required: true
  dest:
    description:
      - For a folder, the local folder that gets its contents. What earlier fetches brought there is removed, unless it
        was edited, or comes from another folder of the same run or O(version_key). Other local files are left alone.
      - The hidden file C(.NAME.kubetrain-fetch) beside the folder lists what was brought.
      - For a file, its local path. If this is a folder, or ends with C(/), the file keeps its name inside it.
    type: path
    required: true
  version_key:
    description:
      - Text that changes whenever the data at O(path) does, such as the C(uid) of the finished job that wrote it.
      - While the key is that of the last fetch and the local copy still has its checksums, no pod is started.
    type: str
seealso:
  - module: kubetrain.core.pvc_data
"""

EXAMPLES = r"""
- name: Bring the model back, once for each training run
  kubetrain.core.pvc_fetch:
    name: pets-pvc
    path: train/model
    dest: results/model
    version_key: "{{ training.job.uid }}"

- name: Fetch one file
  kubetrain.core.pvc_fetch:
    name: pets-pvc
    path: train/metrics.json
    dest: results/
"""

RETURN = r"""
dest:
  description: Absolute path of the local file or folder.
  returned: success
  type: str
files:
  description: Number of files at O(path).
  returned: unless check mode reports a change
  type: int
bytes:
  description: Their total size.
  returned: unless check mode reports a change
  type: int
digest:
  description: Digest of their names and bytes.
  returned: unless check mode reports a change
  type: str
"""

from ..module_utils._core.entry import run_module
from ..module_utils._data.pvc_fetch import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
