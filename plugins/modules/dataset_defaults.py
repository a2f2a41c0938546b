#!/usr/bin/python
# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
from __future__ import annotations

DOCUMENTATION = r"""
module: dataset_defaults
short_description: Read the module defaults that apply to the dataset role's tasks
version_added: 1.1.0
description:
  - Internal to the P(kubetrain.core.dataset#role) role.
  - The role's digest covers the options of its prepare step, also those that come from module defaults.
author: kubetrain.core maintainers (!UNKNOWN)
attributes:
  check_mode:
    description: Changes nothing.
    support: full
  diff_mode:
    description: Shows what changes.
    support: none
options:
  options:
    description: For each of the collection's modules, by its short name, the list of options to look up.
    type: dict
    required: true
"""

EXAMPLES = r"""
- name: Find the namespace that pvc_data would get
  kubetrain.core.dataset_defaults:
    options: {pvc_data: [namespace]}
  register: found
"""

RETURN = r"""
defaults:
  description: For each module, those of the options that have a default, with their values.
  returned: always
  type: dict
"""

from ansible.module_utils.basic import AnsibleModule


def main() -> None:
    module = AnsibleModule({"options": {"type": "dict", "required": True}}, supports_check_mode=True)
    module.fail_json(msg="Only the action plugin of dataset_defaults can see a task's module defaults.")


if __name__ == "__main__":
    main()
