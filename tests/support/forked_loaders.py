"""Starts the loader on the Python of a pod, forked from a process that has imported it."""

import json
import os
import select
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from typing import BinaryIO

from ansible_collections.kubetrain.core.plugins.module_utils._data.session import program_archive

_SERVE = """
import json, os, signal, socket, sys
sys.path.insert(0, sys.argv[1])
from loader import link, present, server, transfer
present.SETTLED_SECONDS = 0.02
transfer.RETRY_DELAYS = (0, 0)
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
requests = socket.socket(fileno=int(sys.argv[2]))
while (request := socket.recv_fds(requests, 65536, 4))[0]:
    if not os.fork():
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        for stream, given in enumerate(request[1][:3]):
            os.dup2(given, stream)
            os.close(given)
        settings, *arguments = json.loads(request[0])
        exec(settings)
        sys.exit(server.main(*arguments))
    for given in request[1]:
        os.close(given)
"""


@dataclass
class Loader:
    stdin: BinaryIO
    stdout: BinaryIO
    #: The loader holds the other end until it exits.
    life: BinaryIO

    def wait(self, timeout):
        assert select.select([self.life], [], [], timeout)[0], "the loader runs on"


class ForkedLoaders:
    def __init__(self, python, folder):
        self.python = python
        (folder / "program.zip").write_bytes(program_archive())
        self._requests, theirs = socket.socketpair()
        env = {"SSL_CERT_FILE": os.devnull}  # Reading the authorities would take much of each load.
        command, pipe = [python, "-IS", "-c", _SERVE, folder / "program.zip", str(theirs.fileno())], subprocess.PIPE
        with theirs:
            self._server = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=env, pass_fds=[theirs.fileno()])

    def __enter__(self):
        return self

    def __exit__(self, *_error):
        self._requests.close()
        self._server.communicate()

    @contextmanager
    def start(self, settings, *arguments):
        """`settings` is Python that runs first."""
        (its_stdin, stdin), (stdout, its_stdout), (life, its_life) = os.pipe(), os.pipe(), os.pipe()
        request = json.dumps([settings, *map(str, arguments)]).encode()
        socket.send_fds(self._requests, [request], [its_stdin, its_stdout, 2, its_life])
        for given in (its_stdin, its_stdout, its_life):
            os.close(given)
        with open(life, "rb", 0) as alive:
            try:
                with open(stdin, "wb", 0) as writer, open(stdout, "rb", 0) as reader:
                    yield Loader(writer, reader, alive)
            finally:
                alive.read()
