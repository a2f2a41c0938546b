# GNU General Public License v3.0+ (see COPYING or https://www.gnu.org/licenses/gpl-3.0.txt)
"""One-time work that is done before Ansible forks, so that its workers inherit it instead of each repeating it."""

from __future__ import annotations

import gc
import ssl
import tempfile
from contextlib import suppress


def warm_up() -> None:
    # OpenSSL loads its algorithms on first use. This handshake goes no further than a buffer.
    with suppress(ssl.SSLError):
        client = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        client.wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), server_hostname="localhost").do_handshake()
    tempfile.gettempdir()
    # A collection in a worker would touch, and so copy, every page of what has been imported.
    gc.freeze()
