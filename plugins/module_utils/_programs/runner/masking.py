# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Keeps the values of secrets out of the command's output and its termination message."""

import _thread
import os
import select
from contextlib import suppress

from ..common.masking import masked, masked_outputs

#: No less than a pipe can hold, so one read empties it.
_CHUNK = 1 << 20


def undecided_from(data: bytes, forms: "list[bytes]") -> int:
    """Where an end begins that more output could turn into a secret. Nothing else is held back."""
    cut = len(data)
    for form in forms:
        at = data.find(form[:1], max(len(data) - len(form) + 1, 0), cut)
        while at >= 0 and not form.startswith(data[at:]):
            at = data.find(form[:1], at + 1, cut)
        cut = cut if at < 0 else at
    for form in forms if cut < len(data) else ():  # A secret may end as another begins.
        at = data.find(form, max(cut - len(form) + 1, 0), cut + len(form) - 1)
        cut = cut if at < 0 else at + len(form)
    return cut


def mask_file(path: str, forms: "list[bytes]") -> None:
    if not (forms and os.path.isfile(path)):
        return
    with open(path, "rb") as file:
        original = file.read()
    text = masked_outputs(original, forms)
    if text != original:
        with open(path, "wb") as file:
            file.write(text)


class MaskedOutput:
    """A pipe and a thread for each of stdout and stderr. With nothing to mask, the command keeps the real ones."""

    def __init__(self, forms: "list[bytes]") -> None:
        self._forms = forms
        self._pipes = {target: os.pipe() for target in (1, 2) if forms}
        self._copying = {target: _thread.allocate_lock() for target in self._pipes}
        self._ended, self._end = os.pipe()

    def redirect(self) -> None:
        """In the command's process."""
        for target, (_source, sink) in self._pipes.items():
            os.dup2(sink, target)

    def start(self) -> None:
        for target, (source, sink) in self._pipes.items():
            os.close(sink)
            self._copying[target].acquire()
            _thread.start_new_thread(self._copy, (source, target))

    def finish(self) -> None:
        """Passes on what has been written. A process that the command left behind may never close its end."""
        os.close(self._end)
        for lock in self._copying.values():
            lock.acquire()

    def _copy(self, source: int, target: int) -> None:
        held, is_last = b"", False
        try:
            while not is_last:
                ready = select.select([source, self._ended], [], [])[0]
                # Written before the end, yet perhaps after select looked at it.
                has_data = source in ready or select.select([source], [], [], 0)[0]
                chunk = os.read(source, _CHUNK) if has_data else b""
                data, is_last = held + chunk, self._ended in ready or not chunk
                cut = len(data) if is_last else undecided_from(data, self._forms)
                held = data[cut:]
                with suppress(OSError):
                    _write(target, masked(data[:cut], self._forms))
        finally:
            self._copying[target].release()


def _write(target: int, data: bytes) -> None:
    while data:
        try:
            data = data[os.write(target, data) :]
        except BlockingIOError:
            select.select([], [target], [])
