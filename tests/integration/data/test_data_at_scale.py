import os
import subprocess
import sys
from pathlib import Path

import pytest
from support.tasks import write_playbook
from support.usage import measure


def one_gibibyte(folder):
    with (folder / "big.bin").open("wb") as file:
        for _ in range(1024):
            file.write(os.urandom(1 << 20))
    return folder / "big.bin"


def fifty_thousand_files(folder):
    for number in range(50_000):
        (folder / f"class-{number % 100}").mkdir(exist_ok=True)
        (folder / f"class-{number % 100}/image-{number}.jpg").write_bytes(os.urandom(number % 3000))
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("make", [one_gibibyte, fifty_thousand_files])
def test_it_goes_in_and_comes_back_identical_in_little_memory(namespace, tmp_path, make):
    (tmp_path / "in").mkdir()
    claim = {"name": "data", "namespace": namespace.name}
    load = {**claim, "size": "2Gi", "sources": [{"src": str(make(tmp_path / "in")), "dest": "set/"}]}
    fetch = {**claim, "path": "set", "dest": str(tmp_path / "out")}

    for task in ({"kubetrain.core.pvc_data": load}, {"kubetrain.core.pvc_fetch": fetch}):
        usage = measure([Path(sys.executable).with_name("ansible-playbook"), write_playbook(tmp_path, [task])])
        print(*task, usage)
        assert usage.peak_mb < 200

    subprocess.run(["diff", "-rq", tmp_path / "in", tmp_path / "out"], check=True)
    subprocess.run(["rm", "-r", tmp_path / "in", tmp_path / "out"], check=True)
