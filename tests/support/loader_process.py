"""Calls the loader's readers in a process of their own, on the Python of a pod and under a cap on memory and time."""

import ast
import os
import re
import shutil
import subprocess

from ansible_collections.kubetrain.core.plugins.module_utils._data.session import program_archive
from ansible_collections.kubetrain.core.plugins.module_utils._pods.helper_pods import PYTHON_IMAGE
from ansible_collections.kubetrain.core.plugins.module_utils._programs.loader.problem import NoRoom, Problem
from ansible_collections.kubetrain.core.tools.cluster.tools import conda_prefix

IMAGE_PYTHON = re.search(r":(\d+\.\d+)", PYTHON_IMAGE)[1]
OLDEST_PYTHON = "3.9"

_SERVE = """
import ast, os, resource, signal, sys, types
sys.path.insert(0, sys.argv[1])
from loader import archive, blob, problem, progress, receipt, transfer, tree, web
transfer.time = types.SimpleNamespace(time=transfer.time.time, sleep=lambda seconds: None)
transfer.RETRY_DELAYS = (0,)
# A large window is reserved at once, and takes memory only as it fills.
resource.setrlimit(resource.RLIMIT_DATA, (5 << 30, 5 << 30))

def unpack(path, name, dest, *options):
    writer = tree.TreeWriter(dest)
    warnings = archive.unpack(path, name, writer, *options)
    return warnings, {path: tuple(entry) for path, entry in writer.finish().items()}

def download(folder, order):
    order = receipt.Order(**order)
    web.WebSource(order, {}, progress.Progress()).download(blob.Blob(folder, order.checksum, lambda count: None))

for line in sys.stdin:
    call, free, arguments = ast.literal_eval(line)
    os.statvfs = lambda folder: types.SimpleNamespace(f_blocks=1, f_frsize=1, f_bavail=free)
    signal.setitimer(signal.ITIMER_PROF, 20)
    try:
        outcome = "", globals()[call](*arguments)
    except problem.Problem as error:
        outcome = type(error).__name__, str(error)
    with open("/proc/self/status") as status:
        peak = int(status.read().partition("VmHWM:")[2].split()[0]) * 1024
    print(ascii((*outcome, peak)), flush=True)
"""


def program(name):
    """The machine's own, or else conda-forge's."""
    return shutil.which(name) or str(conda_prefix(name) / "bin" / name)


class LoaderProcess:
    def __init__(self, python, folder, path=None):
        (folder / "program.zip").write_bytes(program_archive())
        self._command = [python, "-IS", "-c", _SERVE, folder / "program.zip"]
        self._environment = {"PATH": path or os.path.dirname(program("unzip")), "LANG": "C.UTF-8"}
        self._environment["SSL_CERT_FILE"] = os.devnull  # Reading the authorities would take most of each call.
        self._process = None
        self.peak_memory = 0

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        if self._process:
            self._process.communicate()
            self._process = None

    def call(self, name, *arguments, free=1 << 30):
        """A refusal is raised as in the loader. Anything else that ends the call fails the test."""
        pipe = subprocess.PIPE
        self._process = self._process or subprocess.Popen(
            self._command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=self._environment
        )
        print(ascii((name, free, arguments)), file=self._process.stdin, flush=True)
        if not (line := self._process.stdout.readline()):
            ended, self._process = self._process, None
            raise AssertionError(f"{ended.communicate()[1]}The loader ended with status {ended.returncode}.")
        refusal, value, self.peak_memory = ast.literal_eval(line)
        if refusal:
            raise {"NoRoom": NoRoom, "Problem": Problem}[refusal](value)
        return value
