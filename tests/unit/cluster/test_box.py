"""A box as its lock and its processes show it. A shell with a child stands in for the namespaces."""

import fcntl
import os
import signal
import subprocess
import sys
import threading

import pytest
from ansible_collections.kubetrain.core.tools.cluster.private.box import Box
from support.cluster import eventually

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="boxes need Linux")


@pytest.fixture
def killed_box(tmp_path):
    """The box, and the lock that its dying processes still hold."""
    box = Box(tmp_path)
    outer = subprocess.Popen(["sh", "-c", "sleep 60 & wait"], start_new_session=True)
    with (tmp_path / "unshare.pid").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        print(outer.pid, file=lock, flush=True)
        try:
            eventually(box.is_running, "the first process", timeout=30, interval=0.01)
        finally:
            os.killpg(outer.pid, signal.SIGKILL)
            outer.wait()
        yield box, lock


def test_a_killed_box_is_not_running(killed_box):
    box, _lock = killed_box

    assert not box.is_running()


def test_stopping_it_waits_for_its_last_process(killed_box):
    box, lock = killed_box
    stopping = threading.Thread(target=box.stop)

    stopping.start()
    stopping.join(0.3)
    assert stopping.is_alive()
    lock.close()
    stopping.join(30)
    assert not stopping.is_alive()
