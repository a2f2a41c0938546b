# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Which of the selected jobs and runs go, and which are spared. It only reads."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .._jobs.listing import ListedRun, Selection, list_entries
from .._kube.client import Client
from .._programs.common.times import now
from .choice import Policy, expired
from .needs import Links, Needs, no_links


@dataclass(frozen=True)
class Spared:
    entry: ListedRun
    #: The end of a sentence.
    reason: str
    #: Whether the user may not expect it.
    is_notable: bool = False


@dataclass(frozen=True)
class Candidates:
    """Each newest first."""

    entries: Sequence[ListedRun]
    doomed: Sequence[ListedRun]
    spared: Sequence[Spared]


def find_candidates(client: Client, selection: Selection, policy: Policy, links: Links = no_links) -> Candidates:
    """The records are read before those who need them: whoever comes later changes a record's version."""
    entries, needs = list_entries(client, selection), Needs(client, policy.delete_outputs, links)
    doomed, spared = [], []
    for entry, of_its_name in expired(entries, policy, now()):
        is_held = entry.run is not None and entry.run.is_held and not entry.run.is_being_pruned
        if reason := needs.served(entry) or of_its_name:
            spared.append(Spared(entry, reason))
        elif reason := needs.mounted(entry) or "another task is about to use it" * is_held:
            spared.append(Spared(entry, reason, is_notable=True))
        else:
            doomed.append(entry)
    referred = needs.referred(doomed)
    spared += [Spared(entry, referred[name]) for entry in doomed if (name := entry.result["run_name"]) in referred]
    return Candidates(entries, [entry for entry in doomed if entry.result["run_name"] not in referred], spared)
