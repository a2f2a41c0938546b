# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""What the cluster and the run's past add to an intent."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from ..._programs.common.ledger import Ledger
from ..._programs.common.pod_group import Queueing
from .inputs import Inputs
from .intent import Intent


@dataclass(frozen=True)
class Placement:
    #: None for a schedule, whose runs learn their names when they start.
    run_name: str | None = None
    #: The attempts so far, of a run that is resumed.
    ledger: Ledger = field(default_factory=Ledger)
    inputs: Inputs = field(default_factory=Inputs)
    #: The namespace has no account for a supervisor, and the user may not make one.
    without_account: bool = False
    #: The queue that the namespace gives a job which names none.
    default_queue: str | None = None
    #: For a supervised job in a queue. Its pods carry Kueue's labels, and its anchor only the `queue_labels`.
    queueing: Queueing | None = None
    #: Kueue's labels, where the anchor must have others than the task's. None stands for none.
    queue_labels: dict[str, str | None] = field(default_factory=dict)
    #: Kueue suspends and resumes the job, so nothing else may.
    kueue_steers: bool = False

    def queue(self, intent: Intent[Any]) -> str | None:
        return intent.queue or self.default_queue

    def anchor_labels(self, intent: Intent[Any]) -> dict[str, str]:
        return {key: value for key, value in {**intent.live.labels, **self.queue_labels}.items() if value is not None}
