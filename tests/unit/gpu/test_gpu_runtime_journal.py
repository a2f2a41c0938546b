import json
from types import SimpleNamespace

import pytest
from ansible_collections.kubetrain.core.plugins.module_utils._core.errors import KubetrainError
from ansible_collections.kubetrain.core.plugins.module_utils._gpu import runtime_apply


def test_the_journal_is_looked_for_where_a_release_left_it():
    assert str(runtime_apply._journal(SimpleNamespace(name="containerd"))) == "/run/kubetrain-containerd-change.json"


def test_the_stored_journal_of_a_killed_run_leads_back_to_the_backup(tmp_path, monkeypatch):
    journal, config, backup = (tmp_path / name for name in ("journal", "config.toml", "backup"))
    journal.write_text(json.dumps({"version": 1, "path": str(config), "backup": str(backup)}))
    config.write_text("edited")
    backup.write_text("before")
    monkeypatch.setattr(runtime_apply, "_journal", lambda _runtime: journal)
    monkeypatch.setattr(runtime_apply, "_restart", lambda *_: "it crashed" if config.read_text() == "edited" else "")

    with pytest.raises(KubetrainError, match="was put back, and it is running again"):
        runtime_apply.finish(SimpleNamespace(name="containerd"), 1)

    assert (config.read_text(), journal.exists()) == ("before", False)
