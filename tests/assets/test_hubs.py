"""The hubs, against imitations on loopback."""

import json
from urllib.parse import parse_qs, urlsplit

import pytest
from support.origins import Origin, model_files, sha, with_listing, write_matrix

from farm.errors import FarmFault
from farm.matrix.load import load_matrix
from farm.model.lock import read_contents
from farm.model.preflight import CHECKS, Preflight
from farm.model.sources import hubs
from farm.model.sources.published import open_source
from farm.model.sources.web import SourceError
from farm.model.survey import write_lock

HF, MS = "https://huggingface.co", "https://modelscope.cn"
ROWS = json.dumps([{"path": "w", "size": 1, "lfs": {"oid": sha(b"w"), "size": 1}}]).encode()


@pytest.mark.parametrize(
    ("page", "file"),
    [
        (f"{HF}/o/r/tree/refs/pr/1/a", f"{HF}/o/r/resolve/refs%2Fpr%2F1/a/w"),
        (f"{HF}/o/r/tree/refs%2Fpr%2F1", f"{HF}/o/r/resolve/refs%2Fpr%2F1/w"),
        (f"{HF}/o/r/blob/main/a/config.json", f"{HF}/o/r/resolve/main/a/w"),
        (f"{HF}/o/r?not-for-all-audiences=true", f"{HF}/o/r/resolve/main/w"),
        (f"{HF}/datasets/o/r/commit/ab12", f"{HF}/datasets/o/r/resolve/ab12/w"),
        (f"{HF}/gpt2/tree/main", f"{HF}/gpt2/resolve/main/w"),
        ("https://m.example/x/hf/o/r/tree/main", "https://m.example/x/hf/o/r/resolve/main/w"),
        (f"{MS}/models/o/r/summary", f"{MS}/api/v1/models/o/r/repo?Revision=master&FilePath=w"),
        (
            f"{MS}/api/v1/models/o/r/repo?Revision=v1&FilePath=a/x",
            f"{MS}/api/v1/models/o/r/repo?Revision=v1&FilePath=a%2Fw",
        ),
    ],
)
def test_urls_that_people_paste(page, file):
    assert hubs.find_hub(page).file("w") == file


def test_a_busy_host_is_asked_again_when_it_says(pauses):
    replies = [(429, {"Retry-After": 7}), (408, {}), (503, {}), (200, {})]

    def answer(handler):
        status, headers = replies.pop(0)
        handler.reply(status, b"w", headers)

    with Origin({"w": answer}) as origin:
        assert open_source(origin.url).read("w", 0, 1) == b"w"
    assert pauses == [7, 2, 4]


@pytest.mark.parametrize(
    ("status", "headers", "cause"),
    [(429, {}, "rate-limited"), (403, {"X-Error-Code": "GatedRepo"}, "source-denied")],
)
def test_a_host_that_refuses_us_is_not_tested(tmp_path, status, headers, cause):
    refusing = {"files.json": lambda handler: handler.reply(status, headers=headers)}
    with Origin(refusing) as first, Origin(with_listing(model_files())) as second:
        preflight = Preflight(load_matrix(write_matrix(tmp_path, first.url, second.url)), None)
        assert CHECKS["step-tables"](preflight) == []
        with pytest.raises(FarmFault) as fault:
            CHECKS["sources"](preflight)
    assert fault.value.cause == cause


def test_a_token_goes_only_to_its_hub_and_the_revision_is_locked(tmp_path, monkeypatch):
    routes = {
        "api/models/o/r/tree/main": ROWS,
        "api/models/o/r/revision/main": b'{"sha": "abc123"}',
        "o/r/resolve/main/w": lambda h: h.reply(302, headers={"Location": f"{other.url}/w"}),
        "o/r/resolve/main/shut": lambda h: h.reply(401),
    }
    with Origin(routes) as hub, Origin({"w": b"w"}) as other:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        monkeypatch.setenv("HF_TOKEN", "hf_secret")
        monkeypatch.setenv("MODELSCOPE_API_TOKEN", "ms_secret")
        write_lock(f"{hub.url}/o/r", tmp_path / "lock")
        assert open_source(f"{hub.url}/o/r").read("w", 0, 1) == b"w"
        with pytest.raises(SourceError, match="Check HF_TOKEN") as refused:
            open_source(f"{hub.url}/o/r").read("shut", 0, 1)
    assert {sent["Authorization"] for *_, sent in hub.seen} == {"Bearer hf_secret"}
    assert "secret" not in f"{other.seen[0][2]} {refused.value} {(tmp_path / 'lock').read_text()}"
    assert read_contents(tmp_path / "lock").revision == "abc123"


def test_modelscope_is_listed_past_its_limit(monkeypatch):
    paths = [f"{folder}/{number}" for folder in "ab" for number in range(2000)]
    rows = [{"Path": path, "Type": "blob", "Size": 1, "Revision": "abc123"} for path in paths]
    rows += [{"Path": folder, "Type": "tree", "Size": 0} for folder in "ab"]

    def files(handler):
        query = parse_qs(urlsplit(handler.path).query)
        root, deep = query.get("Root", [""])[0], query["Recursive"] == ["true"]
        found = [r for r in rows if r["Path"].rpartition("/")[0] == root or (deep and not root)]
        data = {"Files": found[:3000], "LatestCommitter": {"ShortId": "abc"}}
        handler.reply(200, json.dumps({"Data": data}).encode())

    with Origin({"api/v1/models/o/r/repo/files": files}) as hub:
        monkeypatch.setenv("MODELSCOPE_ENDPOINT", hub.url)
        monkeypatch.setenv("MODELSCOPE_API_TOKEN", "secret")
        source = open_source(f"{hub.url}/models/o/r")
        assert (len(source.files()), source.revision()) == (4000, "abc123")
        rows += [{"Path": f"a/x{number}", "Type": "blob", "Size": 1} for number in range(1000)]
        with pytest.raises(SourceError, match="only 3,000 entries of the folder /a"):
            source.files()
    assert hub.seen[0][2]["Cookie"] == "m_session_id=secret"
