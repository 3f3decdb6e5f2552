import hashlib
import json
import random
from contextlib import closing
from http.client import HTTPConnection

import pytest

from farm.demo.host import ModelHost

DATA = bytes(range(100))


@pytest.fixture
def host(tmp_path):
    (tmp_path / "model").mkdir()
    (tmp_path / "model/a b.bin").write_bytes(DATA)
    (tmp_path / "model/support.json").write_text("{}")
    (tmp_path / "outside").write_text("not published")
    with ModelHost(tmp_path / "model") as host:
        yield host


@pytest.fixture
def ask(host):
    """Every request of a test goes over one connection."""
    with closing(HTTPConnection(host.url.removeprefix("http://"), timeout=10)) as connection:

        def ask(path="/primary/a%20b.bin", method="GET", **headers):
            connection.request(method, path, headers=headers)
            reply = connection.getresponse()
            assert not reply.will_close
            return reply.status, reply.read(), reply.headers

        yield ask


def test_both_sources_list_the_model_without_the_support_list(ask):
    entry = {"path": "a b.bin", "size": 100, "sha256": hashlib.sha256(DATA).hexdigest()}
    assert json.loads(ask("/primary/files.json")[1]) == [entry]
    assert json.loads(ask("/fallback/files.json")[1]) == [entry]
    assert ask("/support.json")[:2] == (200, b"{}")


def test_only_whole_downloads_are_counted(host, ask):
    status, body, headers = ask(method="HEAD")
    assert (status, body, headers["Content-Length"]) == (200, b"", "100")
    assert ask(**{"If-None-Match": headers["ETag"]})[:2] == (304, b"")
    assert ask(Range="bytes=10-19")[:2] == (206, DATA[10:20])
    assert ask(Range="bytes=90-")[1] == ask(Range="bytes=-10")[1] == DATA[90:]
    assert ask(Range="bytes=100-")[0] == 416
    assert ask()[:2] == (200, DATA)
    assert host.requests == {"/primary/a b.bin": 1}


@pytest.mark.parametrize(
    "path", ["/", "/primary/x", "/primary/../outside", "/primary/%00", "/other/a%20b.bin"]
)
def test_nothing_else_is_served(ask, path):
    assert ask(path)[0] == 404


def test_any_range_header_gets_an_answer(ask):
    rng = random.Random(0)
    for _ in range(200):
        status, body, _ = ask(
            Range="bytes=" + "".join(rng.choices("0159--, x", k=rng.randrange(6)))
        )
        assert status in (200, 206, 416)
        assert body in DATA
