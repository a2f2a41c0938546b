# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""How far the present step has come."""

from __future__ import annotations

from .problem import human_size


class Progress:
    def __init__(self) -> None:
        self.begin("")

    def begin(self, step: str, total: int = 0, done: int = 0) -> None:
        self.step, self.total, self.done = step, total, done

    def advance(self, count: int) -> None:
        self.done += count

    def __str__(self) -> str:
        if self.total:
            return f"{self.step}: {human_size(self.done)} of {human_size(self.total)}"
        return f"{self.step}: {human_size(self.done)}" if self.step and self.done else self.step
