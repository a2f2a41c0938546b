# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Decides when a wait for pods should give up on a finding, and when it should print a line."""

from __future__ import annotations

from dataclasses import dataclass, field

from .._core.task import Progress
from .._kube.client import Client
from .._kube.watch import HEARTBEAT_SECONDS
from .admission import still_holds
from .diagnosis import Finding

#: A missing Secret or claim may be about to be made.
MISSING_SECONDS = 2


@dataclass
class Patience:
    """`waited` is the seconds since the wait began."""

    client: Client
    progress: Progress
    _since: dict[str, float] = field(default_factory=dict)
    _said: tuple[str, float] = ("", 0)

    def is_final(self, finding: Finding, waited: float) -> bool:
        lasted = waited - self._since.setdefault(finding.reason, waited)
        if finding.hopeless_after:
            return lasted >= finding.hopeless_after
        is_overdue = finding.hopeless and (not finding.missing or lasted >= MISSING_SECONDS)
        return is_overdue and still_holds(self.client, self.client.namespace, finding)

    def say(self, line: str, waited: float) -> None:
        if line != self._said[0] or waited - self._said[1] >= HEARTBEAT_SECONDS:
            self._said = line, waited
            self.progress(line)
