"""Connects to a disposable host, and fails when there is none: it has no way to run a command anywhere else."""

import runpy
import shlex
import subprocess
from pathlib import Path

from ansible.errors import AnsibleConnectionFailure, AnsibleError
from ansible.plugins.connection import ConnectionBase

DOCUMENTATION = """
name: disposable_host
short_description: Run tasks in a disposable host
description: Enters the namespaces of a host that C(disposable_host.py) started.
author: kubetrain.core maintainers
options:
  folder:
    description: The folder that the host was started in.
    required: true
    vars:
      - name: disposable_host_folder
"""

DisposableHost = runpy.run_path(str(Path(__file__).resolve().parents[1] / "disposable_host.py"))["DisposableHost"]


class Connection(ConnectionBase):
    transport = "disposable_host"
    has_pipelining = True

    def _connect(self):
        self._connected = True
        return self

    def is_pipelining_enabled(self, wrap_async=False):
        return not wrap_async

    def exec_command(self, cmd, in_data=None, sudoable=True):
        try:
            command = DisposableHost(self.get_option("folder")).command(cmd)
        except RuntimeError as error:
            raise AnsibleConnectionFailure(str(error)) from error
        done = subprocess.run(command, input=in_data or b"", capture_output=True, check=False)
        return done.returncode, done.stdout, done.stderr

    def _transfer(self, script, data=None):
        code, output, errors = self.exec_command(script, data)
        if code:
            raise AnsibleError(errors.decode())
        return output

    def put_file(self, in_path, out_path):
        self._transfer(f"cat >{shlex.quote(out_path)}", Path(in_path).read_bytes())

    def fetch_file(self, in_path, out_path):
        Path(out_path).write_bytes(self._transfer(f"cat {shlex.quote(in_path)}"))

    def reset(self):
        pass

    def close(self):
        self._connected = False
