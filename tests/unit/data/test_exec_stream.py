import json
import socket
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._kube import exec_stream
from ansible_collections.kubetrain.core.plugins.module_utils._kube.exec_stream import ExecStream, StreamEnded
from websocket import ABNF


@pytest.fixture
def connected(monkeypatch):
    """A stream, and the socket that plays the API server."""
    ours, server = socket.socketpair()
    with ours, server, ours.makefile("rb") as reader:
        response = SimpleNamespace(connection=SimpleNamespace(sock=ours), _fp=SimpleNamespace(fp=reader))
        monkeypatch.setattr(exec_stream, "_upgrade", lambda *_arguments: response)
        client = SimpleNamespace(configuration=SimpleNamespace(host="http://127.0.0.1"))
        yield ExecStream(client, "namespace", "pod", "container", ["true"]), server


def from_server(payload, opcode=ABNF.OPCODE_BINARY, final=1):
    return ABNF(final, 0, 0, 0, opcode, 0, payload).format()


@pytest.mark.parametrize("mask", [bytes(4), b"\x01\xfe\x00\x7f"])
@pytest.mark.parametrize("size", [0, 1, 125, 126, 65535, 65536])
def test_frames_are_those_of_the_websocket_library(size, mask):
    payload = bytes(number % 251 for number in range(size))
    expected = ABNF.create_frame(payload, ABNF.OPCODE_BINARY)
    expected.get_mask_key = lambda _size: mask
    assert exec_stream.client_frame(ABNF.OPCODE_BINARY, payload, mask) == expected.format()


def test_stdout_is_joined_across_fragments_pings_and_other_channels(connected):
    stream, server = connected
    server.sendall(from_server(b"\x01") + from_server(b"\x02warning"))
    assert not stream.has_output()
    server.sendall(from_server(b"\x01ab", final=0) + from_server(b"", ABNF.OPCODE_PING))
    server.sendall(from_server(b"\x02" * 300, ABNF.OPCODE_CONT))

    assert stream.has_output()
    assert stream.read(302) == b"ab" + b"\x02" * 300
    assert server.recv(1) == bytes([0x80 | ABNF.OPCODE_PONG])


def test_an_exit_is_reported_with_stderr(connected):
    stream, server = connected
    server.sendall(from_server(b"\x02Traceback") + from_server(b"\x03" + json.dumps({"message": "exit 1"}).encode()))
    with pytest.raises(StreamEnded, match="Traceback") as caught:
        stream.read(1)
    assert caught.value.outcome == "exit 1"


def test_a_cut_inside_a_frame_is_never_taken_for_the_end(connected):
    stream, server = connected
    server.sendall(from_server(b"\x01abcdef")[:-2])
    server.close()
    with pytest.raises(StreamEnded, match="lost") as caught:
        stream.read(1)
    assert not caught.value.outcome
