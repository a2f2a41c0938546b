# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""Private: further exec streams to a loader for one large transfer, since a network limits each connection."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager

from .._core.errors import KubetrainError
from .._kube.exec_stream import ExecStream
from .._programs import loader_boot

LANES = 4
#: Below this, opening them takes longer than they save.
FEWEST_BYTES = 32 << 20

#: Runs `loader_boot` with these arguments in the loader's pod.
Start = Callable[..., ExecStream]


@contextmanager
def open_lanes(start: Start, count: int, keep_alive: Callable[[], None]) -> Iterator[dict[str, ExecStream]]:
    """By the address at which the loader takes each. One that cannot be had is done without."""
    with ExitStack() as opened:

        def open_lane(address: str) -> ExecStream | None:
            try:
                stream = opened.enter_context(start("lane", address))
                return stream if stream.read(len(loader_boot.READY)) == loader_boot.READY else None
            except KubetrainError:
                return None

        addresses = [f"{loader_boot.SCRATCH}/lane-{os.urandom(8).hex()}" for _ in range(count)]
        with ThreadPoolExecutor(LANES) as pool:
            opening = {address: pool.submit(open_lane, address) for address in addresses}
            while wait(opening.values(), timeout=1).not_done:  # A proxy may leave one unanswered until it times out.
                keep_alive()
        lanes = {address: stream for address, future in opening.items() if (stream := future.result())}
        yield lanes if len(lanes) > 1 else {}
