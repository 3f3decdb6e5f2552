import http.client
import os
import random
import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from support.origins import Origin
from support.runs import wait_until

from farm.model.mirror import Mirror, prefix
from farm.model.ranges import asked_range

DATA = random.Random(0).randbytes(200_000)
HALF = len(DATA) // 2


@contextmanager
def ask(mirror, path, fault=None, method="GET", headers=(), timeout=20):
    with closing(http.client.HTTPConnection("127.0.0.1", mirror.port, timeout)) as connection:
        connection.request(method, f"{prefix(fault)}/{path}", headers=dict(headers))
        yield connection.getresponse()


def get(mirror, path, **options):
    with ask(mirror, path, **options) as reply:
        return reply.status, reply.read()


def held(release):
    """Sends half the file, and the rest once released."""

    def answer(handler):
        handler.reply(200, DATA[:HALF], {"Content-Length": len(DATA), "ETag": '"1"'})
        release.wait(20)
        handler.wfile.write(DATA[HALF:])

    return answer


def test_six_phones_share_one_fetch_and_are_served_while_it_fills(tmp_path):
    release = threading.Event()
    everyone = threading.Barrier(6, release.set, timeout=20)

    def phone(_):
        with ask(mirror, "w") as reply:
            first = reply.read(HALF)
            everyone.wait()
            return first + reply.read()

    with Origin({"w": held(release)}) as origin, Mirror([origin.url], tmp_path) as mirror:
        with ThreadPoolExecutor(6) as pool:
            assert list(pool.map(phone, range(6))) == [DATA] * 6
        assert get(mirror, "w") == (200, DATA)
    assert len(origin.seen) == 1


@pytest.mark.parametrize("head", [True, False])
def test_a_later_run_revalidates_once_and_fetches_what_changed(tmp_path, head):
    with Origin({"same": DATA, "new": b"1", "gone": b"1"}, head=head) as origin:
        with Mirror([origin.url], tmp_path) as mirror:
            assert [get(mirror, path)[0] for path in origin.files] == [200] * 3
        origin.files, origin.seen = {"same": DATA, "new": b"2"}, []
        with Mirror([origin.url], tmp_path) as mirror:
            for _ in range(2):
                assert (get(mirror, "same"), get(mirror, "new")) == ((200, DATA), (200, b"2"))
            assert get(mirror, "gone")[0] == 404
    assert origin.downloads() == ["new"]
    assert [seen[:2] for seen in origin.seen].count(("HEAD", "same")) == 1


def test_a_file_with_no_validator_is_fetched_in_each_run(tmp_path):
    with Origin({}, tags=False) as origin:
        for data in (b"1", b"2"):
            origin.files["w"] = data
            with Mirror([origin.url], tmp_path) as mirror:
                assert get(mirror, "w") == (200, data)


def test_ranges_and_head(tmp_path):
    with Origin({"a b": DATA, "empty": b""}) as origin, Mirror([origin.url], tmp_path) as mirror:
        with ask(mirror, "a%20b", method="HEAD") as reply:
            assert (reply.getheader("Content-Length"), origin.downloads()) == ("200000", [])
        for headers, expected in (
            ({"Range": "bytes=5-9"}, (206, DATA[5:10])),
            ({"Range": "bytes=199990-"}, (206, DATA[-10:])),
            ({"Range": "bytes=-3"}, (206, DATA[-3:])),
            ({"Range": "bytes=200000-"}, (416, b"")),
            ({"Range": "bytes=5-", "If-Range": '"older"'}, (200, DATA)),
        ):
            assert get(mirror, "a%20b", headers=headers) == expected
        assert get(mirror, "empty") == (200, b"")


def test_any_range_lies_inside_the_file_or_is_refused():
    rng = random.Random(0)
    for _ in range(2000):
        found = asked_range("bytes=" + "".join(rng.choices("0159-, ²", k=rng.randrange(6))), 100)
        assert not found or 0 <= found.start < found.stop <= 100


def test_errors_pass_through_after_the_fallback_is_tried(tmp_path):
    busy = dict.fromkeys("ab", lambda handler: handler.reply(503))
    with (
        Origin(busy) as first,
        Origin({"a": DATA}) as second,
        Mirror([first.url, second.url], tmp_path) as mirror,
    ):
        assert (get(mirror, "a"), get(mirror, "c")[0], mirror.problems) == ((200, DATA), 404, [])
        assert get(mirror, "b")[0] == 503
        assert "HTTP 503" in mirror.problems[0]


def test_a_cut_transfer_is_passed_on_and_never_cached(tmp_path):
    def cut(handler):
        handler.reply(200, DATA[:HALF], {"Content-Length": len(DATA), "ETag": '"1"'})

    with Origin({"w": cut}) as origin, Mirror([origin.url], tmp_path) as mirror:
        with pytest.raises(http.client.IncompleteRead):
            get(mirror, "w")
        assert list(tmp_path.iterdir()) == []
        assert "cut the transfer" in mirror.problems[0]
        origin.files["w"] = DATA
        assert get(mirror, "w") == (200, DATA)


def test_a_file_of_unknown_size_is_kept_only_if_its_end_was_marked(tmp_path):
    def chunked(handler):
        headers = {"Content-Length": None, "Transfer-Encoding": "chunked"}
        handler.reply(200, b"3\r\nabc\r\n0\r\n\r\n", headers)

    files = {"chunked": chunked, "open": lambda h: h.reply(200, b"abc", {"Content-Length": None})}
    with Origin(files) as origin, Mirror([origin.url], tmp_path) as mirror:
        for path in [*files, *files]:
            assert get(mirror, path) == (200, b"abc")
            wait_until(lambda: not any(tmp_path.glob("*.part")))  # or the next reader joins it
    assert origin.downloads() == ["chunked", "open", "open"]


def test_a_live_runs_part_is_left_and_a_killed_runs_is_removed(tmp_path):
    script = """
import sys, pathlib, http.client
from farm.model.mirror import Mirror, prefix
with Mirror([sys.argv[1]], pathlib.Path(sys.argv[2])) as mirror:
    connection = http.client.HTTPConnection("127.0.0.1", mirror.port)
    connection.request("GET", prefix() + "/w")
    print(len(connection.getresponse().read(10)), flush=True)
    input()
"""
    release = threading.Event()
    with Origin({"w": held(release)}) as origin:
        command = [sys.executable, "-c", script, origin.url, tmp_path]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
            assert other.stdout.readline() == b"10\n"
            with Mirror([origin.url], tmp_path):
                assert len(list(tmp_path.glob("*.part"))) == 1
            other.kill()
        release.set()
        with Mirror([origin.url], tmp_path) as mirror:
            assert list(tmp_path.iterdir()) == []
            assert get(mirror, "w") == (200, DATA)


def test_the_cache_drops_its_own_oldest_files_at_the_limit(tmp_path):
    (tmp_path / "notes.part").write_text("not the mirror's")
    with Origin(dict.fromkeys("abc", DATA)) as origin:
        for path in "abacab":
            with Mirror([origin.url], tmp_path, limit=450_000) as mirror:
                assert get(mirror, path) == (200, DATA)
    assert origin.downloads() == list("abcb")
    assert (len(list(tmp_path.glob("*.whole"))), (tmp_path / "notes.part").exists()) == (2, True)


def test_nothing_but_the_model_is_served(tmp_path):
    files = dict.fromkeys(["m/w", "m/x", "m/files.json", "m/.env", "outside"], b"data")
    with Origin(files) as origin:
        with Mirror([f"{origin.url}/m"], tmp_path) as mirror:
            for path in ("../outside", "%2e%2e/outside", "%252e%252e/outside", ".env", "", "%ff"):
                assert get(mirror, path)[0] == 404, path
            assert get(mirror, f"{origin.url}/outside")[0] == 404
            assert get(mirror, "w", method="PUT")[0] == 501
            assert origin.seen == []
        with Mirror([f"{origin.url}/m"], tmp_path, ["w"]) as mirror:
            assert [get(mirror, path)[0] for path in ("w", "files.json", "x")] == [200, 200, 404]


def test_faults_reach_the_phone_and_spare_the_cache(tmp_path):
    with Origin({"w": DATA, "small": b"s"}) as origin, Mirror([origin.url], tmp_path) as mirror:
        assert get(mirror, "w", fault="dead")[0] == 503
        assert get(mirror, "w", fault="corrupt") == (200, DATA[:HALF] + bytes(HALF))
        with pytest.raises(http.client.IncompleteRead) as cut:
            get(mirror, "w", fault="cut")
        rest = get(mirror, "w", fault="cut", headers={"Range": f"bytes={HALF}-"})[1]
        assert (cut.value.partial, rest) == (DATA[:HALF], DATA[HALF:])
        with ask(mirror, "w", "stall", timeout=2) as reply:
            assert reply.read(HALF) == DATA[:HALF]
            with pytest.raises(TimeoutError):
                reply.read(1)
        assert get(mirror, "small", fault="stall") == (200, b"s")
        assert get(mirror, "w", fault="slow") == get(mirror, "w") == (200, DATA)
    assert origin.downloads() == ["w", "small"]


def test_last_modified_revalidates_and_shows_a_rollback(tmp_path):
    def dated(data, year):
        date = f"Mon, 01 Jan {year} 00:00:00 GMT"
        return lambda handler: handler.reply(200, data, {"Last-Modified": date})

    with Origin({}) as origin:
        for data, year in ((b"new", 2024), (b"new", 2024), (b"old", 2018)):
            origin.files["w"] = dated(data, year)
            with Mirror([origin.url], tmp_path) as mirror:
                assert get(mirror, "w") == (200, data)
    assert origin.downloads() == ["w", "w"]


def ranged(whole, data=DATA, tag='"1"'):
    """Answers ranges and HEAD properly, and a request for the whole file with `whole`."""

    def answer(handler):
        if handler.command == "HEAD":
            return handler.reply(200, data, {"ETag": tag})
        if not (span := asked_range(handler.headers["Range"], len(data))):
            return whole(handler)
        sent = {"ETag": tag, "Content-Range": f"bytes {span.start}-{span.stop - 1}/{len(data)}"}
        return handler.reply(206, data[span.start : span.stop], sent)

    return answer


def cut_in_half(handler):
    handler.reply(200, DATA[:HALF], {"Content-Length": len(DATA), "ETag": '"1"'})


def test_okhttp_gets_late_ranges_while_the_origin_holds_the_first(tmp_path):
    jars = [f"/usr/share/java/{name}.jar" for name in ("okhttp", "okio")]
    if not os.environ.get("FARM_JAVA") and not (shutil.which("java") and Path(jars[0]).exists()):
        pytest.skip("needs Java and libokhttp-java")
    release, program = threading.Event(), Path(__file__).with_name("Download.java")
    with (
        Origin({"w": ranged(held(release))}) as origin,
        Mirror([origin.url], tmp_path / "cache") as mirror,
    ):
        url = f"http://127.0.0.1:{mirror.port}{prefix()}/w"
        subprocess.run(["java", "-cp", ":".join(jars), program, url, tmp_path / "w"], check=True)
        release.set()
    assert (tmp_path / "w").read_bytes() == DATA
    assert f"bytes={HALF * 3 // 2}-{len(DATA) - 1}" in [sent["Range"] for *_, sent in origin.seen]


def test_a_cut_is_resumed_unless_the_file_has_changed(tmp_path):
    files = {"w": ranged(cut_in_half), "new": ranged(cut_in_half, DATA[::-1], '"2"')}
    with Origin(files) as origin, Mirror([origin.url], tmp_path) as mirror:
        assert (get(mirror, "w"), mirror.problems) == ((200, DATA), [])
        assert origin.seen[-1][2]["Range"] == f"bytes={HALF}-{len(DATA) - 1}"
        with pytest.raises(http.client.IncompleteRead):
            get(mirror, "new")
        assert "changed new" in mirror.problems[0] and mirror.problems_within(-1) == []


def test_if_match_refuses_another_version(tmp_path):
    with Origin({"w": DATA}) as origin, Mirror([origin.url], tmp_path) as mirror:
        with ask(mirror, "w", method="HEAD") as reply:
            tag = reply.getheader("ETag")
        for sent, status in ((tag, 206), ("*", 206), (f'"a", {tag}', 206), ('"old"', 412)):
            assert get(mirror, "w", headers={"If-Match": sent, "Range": "bytes=5-"})[0] == status


@pytest.mark.parametrize("ranges", [True, False])
def test_ranges_in_any_order_give_the_files_own_bytes(tmp_path, monkeypatch, ranges):
    monkeypatch.setattr("farm.model.mirror.fill._NEAR", 0)
    rng = random.Random(1)
    data = rng.randbytes(6_000_000)

    def check(start):
        wanted = {"Range": f"bytes={start}-{start + 99_999}"}
        assert get(mirror, "w", headers=wanted) == (206, data[start : start + 100_000])

    with Origin({"w": data}, ranges=ranges) as origin, Mirror([origin.url], tmp_path) as mirror:
        with ThreadPoolExecutor(8) as pool:
            list(pool.map(check, rng.sample(range(len(data)), 24)))
        assert (get(mirror, "w") == (200, data), mirror.problems) == (True, [])
