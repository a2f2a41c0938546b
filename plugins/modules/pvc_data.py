#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: pvc_data
short_description: Put data on a PersistentVolumeClaim
version_added: 1.0.0
description:
  - Creates or grows a claim, and loads it from web servers, object stores, the Hugging Face Hub, local files and
    inline text.
  - Data is checked and unpacked aside, then moved into place, so it appears whole or not at all.
    Files that no source wrote, such as checkpoints, are never touched.
  - A receipt on the claim lets an unchanged run finish without starting a pod.
author: kubetrain.core maintainers (!UNKNOWN)
extends_documentation_fragment:
  - kubetrain.core._connection
  - kubetrain.core._loader
  - kubetrain.core._loader.pod
  - kubetrain.core._namespace
attributes:
  check_mode:
    description: Can predict the change without making it.
    support: full
    details:
      - Starts no pod, so it does not try O(verify), and does not see the files on the claim.
      - For O(sources[].refresh), the machine that runs the task asks the web server or the Hub for its version.
        Where that cannot tell, as with a bucket or a O(sources[].secret), a warning says so.
  diff_mode:
    description: Shows the claim's settings and sources before and after.
    support: full
options:
  state:
    description:
      - V(absent) deletes the claim. It needs O(delete_data), and is refused while a pod or an unfinished job uses it.
    type: str
    choices: [present, absent]
    default: present
  size:
    description: Such as V(20Gi). Needed to create the claim. A larger size grows it; a smaller one is refused.
    type: str
  storage_class:
    description:
      - Storage class of a new claim; by default the cluster's. One that differs from an existing claim's is refused.
    type: str
  access_modes:
    description:
      - Access modes of a new claim, out of V(ReadWriteOnce) (the default), V(ReadWriteMany), V(ReadOnlyMany) and
        V(ReadWriteOncePod).
      - Modes that differ from an existing claim's are refused.
    type: list
    elements: str
  labels:
    description: Labels to set on the claim. Others that it has are kept.
    type: dict
  sources:
    description:
      - What to load. Each source has exactly one of O(sources[].url), O(sources[].src) and O(sources[].content).
      - A new version of a source, from the same URL or path, replaces its old files. The files of other sources stay,
        or the task fails if they are in the way; see O(sources[].replace).
    type: list
    elements: dict
    suboptions:
      url:
        description:
          - An C(http), C(https), C(gs) or C(s3) URL, which a pod downloads. A bucket URL can name an object or a
            prefix.
          - C(hf://ORG/NAME) is a model on the Hugging Face Hub, and C(hf://datasets/ORG/NAME) a data set. Add
            C(@REVISION) for a branch, tag or commit other than C(main). All files come from one commit, and each is
            checked against its hash.
          - A signed URL is masked in output and stored nowhere. Signing it again is no change.
          - A web page in place of the file is refused, unless the URL or O(sources[].dest) ends with C(.html) or the
            page has the O(sources[].checksum).
        type: str
      src:
        description:
          - A local file, or a folder whose contents are loaded. A relative path is looked up as
            M(ansible.builtin.copy) does.
        type: path
      content:
        description: The text of a file. A list or dictionary is written as JSON.
        type: raw
      dest:
        description:
          - Path from the claim's root. For an archive, a folder, a prefix or a repository it is the folder to fill,
            by default the root.
          - For a file it is the file's path. Left out, or ending with C(/), the file keeps its own name.
        type: str
      checksum:
        description: What the file must hash to, as C(sha256:<hex>). C(md5), C(sha1) and C(sha512) work too.
        type: str
      extract:
        description:
          - Unpack a tar, a zip or a single compressed file. The format and compression (gzip, bzip2, xz, Zstandard)
            are told by content.
          - Devices, pipes and links that lead out of O(sources[].dest) are left out, with a warning.
        type: bool
        default: false
      name_encoding:
        description:
          - Encoding of the names in an archive that does not state it, such as V(gbk), V(shift_jis) or V(cp866).
            Windows writes a zip's names in the code page of its language.
          - Without it, a zip with a name that is not UTF-8 is refused, and a tar's names keep their bytes.
        type: str
        version_added: 1.1.0
      include:
        description:
          - Load only the files of an C(hf) repository that match one of these patterns, such as V(*.safetensors).
          - A pattern is matched against the whole path. C(*) also matches C(/), and V(onnx/) is all in that folder.
            A pattern that matches no file is an error.
        type: list
        elements: str
        version_added: 1.1.0
      exclude:
        description: Leave out the files of an C(hf) repository that match one of these patterns, even if included.
        type: list
        elements: str
        version_added: 1.1.0
      replace:
        description:
          - Remove all that sources which this task does not list have put at the same O(sources[].dest). Set it
            where each version of the data has a URL or path of its own.
          - At the claim's root, a new source removes only those that have one of its top-level files or folders.
          - Without it, a source from another URL or path replaces an earlier one only if it has all of that one's
            file names; or, at a dest other than the root, if it has at least half of them and changes one.
        type: bool
        default: false
        version_added: 2.0.0
      refresh:
        description:
          - When to look for new data behind the same URL. V(never) trusts the receipt.
          - V(changed) starts a pod that asks the server for its version, and V(always) one that downloads.
            Either reports a change only if the data differs.
          - With V(never), an C(hf) source stays at the commit that it was loaded from, although its branch moves
            or its O(sources[].include) and O(sources[].exclude) change.
        type: str
        default: never
      secret:
        description:
          - Name of a Secret in the claim's namespace, which only the pod reads.
          - For C(http) and C(https) it holds C(username) and C(password), or C(token), or C(authorization) (a whole
            header value).
          - For C(s3) it holds C(AWS_ACCESS_KEY_ID) and C(AWS_SECRET_ACCESS_KEY), and optionally C(AWS_SESSION_TOKEN),
            C(AWS_REGION) and C(AWS_ENDPOINT_URL).
          - For C(gs) it holds a service account's JSON key file, under any key.
          - For C(hf) it holds an access token, as C(HF_TOKEN).
          - For any of them, C(ca.crt) is a certificate authority to trust.
        type: str
      endpoint:
        description: Address of an object store other than Amazon's or Google's own, or of a mirror of the Hub.
        type: str
      region:
        description: Region of an S3 bucket.
        type: str
      pod_identity:
        description:
          - Use the cloud identity of the pod's service account or node for a bucket. Name the account in O(helper_pod).
          - Without this or a secret, a bucket is read anonymously.
        type: bool
        default: false
  verify:
    description:
      - Read the loaded data again, and load any source whose files are missing or damaged.
      - A loaded file that a job has changed counts as damaged, and is overwritten.
    type: bool
    default: false
  force:
    description:
      - Replace data although a pod or an unfinished job uses it, a job has changed a loaded file, or a file belongs to
        another task's source.
      - An account that may not list jobs needs it to replace any data, and for O(state=absent).
    type: bool
    default: false
  delete_data:
    description: Confirms that O(state=absent) may delete all that is on the claim.
    type: bool
    default: false
  rclone_image:
    description:
      - Image that supplies C(rclone) for C(gs) and C(s3) sources. It needs C(sh) and C(cp) too.
      - Falls back to E(KUBETRAIN_RCLONE_IMAGE), then to a pinned C(rclone/rclone) image from Docker Hub.
    type: str
seealso:
  - module: kubetrain.core.pvc_fetch
"""

EXAMPLES = r"""
- name: Download and unpack a data set
  kubetrain.core.pvc_data:
    name: pets-pvc
    size: 20Gi
    sources:
      - url: https://thor.robots.ox.ac.uk/~vgg/data/pets/images.tar.gz
        checksum: sha256:67195c5e1c01f1ab5f9b6a5d22b8c27a580d896ece458917e61d459337fa318d
        extract: true
      - content: "batch_size: 32\n"
        dest: config/train.yml
  register: data

- name: Follow a prefix in a private bucket
  kubetrain.core.pvc_data:
    name: clicks
    size: 100Gi
    sources:
      - url: s3://analytics/clicks/2026/
        dest: clicks
        secret: analytics-keys
        refresh: changed

- name: Load a pretrained model from the Hugging Face Hub
  kubetrain.core.pvc_data:
    name: models
    size: 5Gi
    sources:
      - url: hf://timm/resnet18.a1_in1k@491b427b45c94c7fb0e78b5474cc919aff584bbf
        include: [config.json, "*.safetensors"]
        dest: resnet18

- name: Follow a private data set on the Hub
  kubetrain.core.pvc_data:
    name: tickets
    size: 20Gi
    sources:
      - url: hf://datasets/example/tickets
        exclude: [raw/]
        dest: tickets
        secret: hub-token
        refresh: changed

- name: Delete a claim and its data
  kubetrain.core.pvc_data:
    name: clicks
    state: absent
    delete_data: true
"""

RETURN = r"""
digest:
  description:
    - Digest of the names and bytes of the files that the task's sources put on the claim; with no sources, of all
      loaded data.
    - In check mode it can be a stand-in, if a source would be loaded.
  returned: when O(state=present)
  type: str
  sample: sha256:9f2c61d0c0e3b1a7d54f0a8be1f6c2d97a3e45b8c7d1e0f2a3b4c5d6e7f80912
claim:
  description:
    - The claim's C(name), C(namespace), C(uid), C(labels), C(size), C(storage_class), C(access_modes) and C(phase).
  returned: when O(state=present)
  type: dict
sources:
  description:
    - For each source, its C(origin) without credentials, C(dest), C(files), C(bytes), and whether it C(changed).
    - An C(hf) source also has the C(commit) that the claim holds; in check mode, null until it is loaded.
  returned: when O(state=present)
  type: list
  elements: dict
in_use_by:
  description:
    - The unfinished pods that mount the claim, each with its C(pod) name and the name of its C(job), if any.
    - An unfinished job that has no pod, such as a suspended one, is listed with an empty C(pod).
    - The pod of a M(kubetrain.core.model_server) also has that name as C(server).
  returned: when O(state=present)
  type: list
  elements: dict
mended:
  description: Files that O(verify) found missing or damaged, at most 20 for each source.
  returned: when O(state=present)
  type: list
  elements: str
"""

from ..module_utils._core.entry import run_module
from ..module_utils._data.pvc_data import OPERATION


def main() -> None:
    run_module(OPERATION)


if __name__ == "__main__":
    main()
