# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One-time work that is done before Ansible forks, so that its workers inherit it instead of each repeating it."""

from __future__ import annotations

import gc
import ssl
import tempfile
from contextlib import suppress

from ..module_utils._programs.common import times


def warm_up() -> None:
    # OpenSSL loads its algorithms on first use. This handshake goes no further than a buffer.
    with suppress(ssl.SSLError):
        client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        client.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost").do_handshake()
    tempfile.gettempdir()
    times.later(times.now(), 0)  # Python imports and compiles its parser of dates on first use.
    # A collection in a worker would touch, and so copy, every page of what has been imported.
    gc.freeze()
