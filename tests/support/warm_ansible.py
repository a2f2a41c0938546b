"""Imported once by the fork server: what every short playbook would otherwise spend most of its time loading."""

import gc
import importlib
import warnings
from pathlib import Path

import ansible.cli.playbook
import ansible.executor.task_executor  # noqa: F401
from ansible.plugins.loader import init_plugin_loader

init_plugin_loader()
warnings.filterwarnings("ignore", "AnsibleCollectionFinder has already been configured")
for plugin in (Path(__file__).parents[2] / "plugins").glob("[af]*/*.py"):  # Actions and filters.
    importlib.import_module(f"ansible_collections.kubetrain.core.plugins.{plugin.parent.name}.{plugin.stem}")
# Or each fork would walk, and so copy, all that is loaded by now.
gc.freeze()
