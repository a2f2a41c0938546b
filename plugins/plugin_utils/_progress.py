# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Shows a task's progress from any thread of an Ansible worker."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from ansible import constants
from ansible.utils.display import Display

from ..module_utils._core.task import Progress


@contextmanager
def showing_progress(is_silent: bool) -> Iterator[Progress]:
    """Lines that come after the end are dropped: a thread that died in one would keep the playbook's queue locked."""
    lock = threading.Lock()

    def show(line: str) -> None:
        with lock:
            if not is_silent:
                _send_to_playbook(f"  {line}")

    try:
        yield show
    finally:
        with lock:
            is_silent = True


def _send_to_playbook(text: str) -> None:
    """Does what `Display.display` does in a worker, without the wrapper of ansible-runner before 2.4.2.

    That wrapper also writes to the worker's own stdout. Up to ansible-core 2.18 this blocks every thread but the first
    for ever, and later releases warn of it.
    """
    display = Display()
    if queue := getattr(display, "_final_q", None):
        queue.send_display("display", text, color=constants.COLOR_VERBOSE)
    else:
        display.display(text, color=constants.COLOR_VERBOSE)
