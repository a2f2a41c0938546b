"""What is made of a job's logs, outputs and status."""

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.live_lines import LiveLines
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.outputs import read_outputs
from ansible_collections.kubetrain.core.plugins.module_utils._jobs.observe.status import Observation
from ansible_collections.kubetrain.core.plugins.module_utils._programs.common.logs import extended
from support.intents import intent_of, job_of, render


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_redraws_collapse_however_the_log_is_cut(size):
    log, tail = b"first\r\n" + b"".join(b"\r%d%%" % step for step in range(101)) + b"\r\r\nlast\n", b""
    for at in range(0, len(log), size):
        tail = extended(tail, log[at : at + size])

    assert tail == b"first\r\n100%\r\r\nlast\n"


def test_lines_that_are_not_shown_are_counted():
    live = LiveLines()

    assert live.feed(b"".join(b"%d\n" % n for n in range(8)), now=1) == ["[3 lines not shown]", *"34567"]
    assert live.feed(b"too soon\n", now=1.5) == live.feed(b"x" * 301 + b"\nha", now=2) == []
    assert live.feed(b"lf\r\n", now=2) == ["[2 lines not shown]", "half"]


def test_a_bar_is_shown_now_and_then_and_at_its_end():
    live = LiveLines()
    shown = [line for second in range(25) for line in live.feed(b"\r%d of 24" % second, second)]

    assert shown + live.feed(b"\n", 25) == ["0 of 24", "10 of 24", "20 of 24", "24 of 24"]


@pytest.mark.parametrize(
    ("message", "outputs", "why"),
    [
        ('\ufeff{"loss": NaN, "max": 1e999, "name": "\\ud800"}\r\n', {"loss": None, "max": None, "name": "?"}, None),
        ("Traceback: plain text", {}, None),
        ("{'loss': 0.5}", {}, "no valid JSON"),
        ("1, " * 1365 + "]", {}, "only 4,096 bytes"),
        ("[" * 2000 + "]" * 2000, {}, "nested more than 32"),
        ('{"a": {"__ansible_vault": "x"}}', {}, "__ansible"),
    ],
    ids=["odd values", "text", "Python", "cut", "deep", "vault"],
)
def test_outputs(message, outputs, why):
    found, said = read_outputs(message)

    assert found == outputs
    assert why in said if why else said is None


def test_the_limit_of_a_pod_with_many_containers_is_lower():
    assert "only 2,048 bytes" in read_outputs("x" * 2048, containers=6)[1]


@pytest.mark.parametrize(("ended", "reason"), [("00:00:59", "TFJobFailed"), ("00:01:00", "DeadlineExceeded")])
def test_a_deadline_is_known_by_the_times_and_not_by_the_operators_words(ended, reason):
    anchor = render(intent_of(active_deadline_seconds=60), "operator").anchor
    failed = {"type": "Failed", "status": "True", "reason": "TFJobFailed", "message": "longer than specified deadline"}
    times = {"startTime": "2026-01-01T00:00:00Z", "completionTime": f"2026-01-01T{ended}Z"}

    job = job_of({**anchor, "status": {"conditions": [failed], **times}}, backend="operator")

    assert Observation(job).explanation[0] == reason
