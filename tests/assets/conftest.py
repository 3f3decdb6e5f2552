from types import SimpleNamespace

import pytest

from farm.model import hubs, web


@pytest.fixture(autouse=True)
def pauses(monkeypatch, tmp_path):
    """The waits between retries, which take no time here. No test sees the user's own tokens."""
    for name in (*hubs.TOKEN_VARIABLES.values(), "HUGGING_FACE_HUB_TOKEN", "HF_ENDPOINT"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HF_TOKEN_PATH", str(tmp_path / "token"))
    waited = []
    monkeypatch.setattr(web, "clock", SimpleNamespace(sleep=waited.append))
    return waited
