# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Finds the values that came out of Ansible Vault.

A template's result keeps no trace of where its parts came from, so this looks at the variables instead: at each that
is encrypted by itself, and at each that was read from an encrypted file.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from ansible.errors import AnsibleError
from ansible.parsing.vault import is_encrypted_file

try:
    from ansible._internal._datatag._tags import Origin, VaultedValue
    from ansible.parsing.vault import EncryptedString
except ImportError:  # Before ansible-core 2.19.
    from ansible.parsing.yaml.objects import AnsibleVaultEncryptedUnicode as EncryptedString

    Origin = VaultedValue = None


def decrypted_values(loader: Any, variables: Any) -> Iterator[str]:
    """Templates nothing, and does no work where the playbook has no vault password."""
    waiting, seen = [variables] if loader._vault.secrets else [], set()
    is_vault = cache(_is_vault)
    while waiting:
        value = waiting.pop()
        if id(value) in seen:
            continue
        seen.add(id(value))
        if isinstance(value, (dict, list)):
            waiting += dict.values(value) if isinstance(value, dict) else list.__iter__(value)
        elif isinstance(value, EncryptedString):
            with suppress(AnsibleError):  # It has another password, so the task does not use it.
                yield str(value)
        elif isinstance(value, str) and ((VaultedValue and VaultedValue.is_tagged_on(value)) or is_vault(_file(value))):
            yield str(value)


def _file(text: str) -> str | None:
    if Origin is None:
        return str(getattr(text, "ansible_pos", [""])[0] or "")
    return getattr(Origin.get_tag(text), "path", None)


def _is_vault(path: str | None) -> bool:
    with suppress(OSError), open(path or "", "rb") as file:
        return bool(is_encrypted_file(file, count=64))
    return False
