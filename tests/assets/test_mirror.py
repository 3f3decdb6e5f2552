import http.client
import os
import pickle
import random
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest
from support.origins import Origin, model_files, with_listing, write_files, write_matrix

from farm import clock
from farm.errors import FarmFault
from farm.matrix.load import load_matrix
from farm.model.lock import read_lock
from farm.model.mirror.fetch import fetch_model
from farm.model.mirror.serve import PhoneMirror
from farm.model.ranges import asked_range
from farm.model.survey import write_lock

DATA = random.Random(0).randbytes(200_000)
HALF = len(DATA) // 2


@pytest.fixture
def fetch(tmp_path):
    def fetch(*sources, locked=False):
        matrix = load_matrix(write_matrix(tmp_path, *sources))
        matrix = matrix.model_copy(update={"state": tmp_path / "state"})
        model = fetch_model(matrix, read_lock(matrix) if locked else None, lambda _: None)
        return pickle.loads(pickle.dumps(model))

    return fetch


@pytest.fixture
def cache(tmp_path):
    return tmp_path / "state" / "mirror"


@contextmanager
def ask(mirror, path, fault="model", method="GET", headers=(), timeout=20):
    with closing(http.client.HTTPConnection("127.0.0.1", mirror.port, timeout)) as connection:
        connection.request(method, f"/{fault}/{path}", headers=dict(headers))
        yield connection.getresponse()


def get(mirror, path, **options):
    with ask(mirror, path, **options) as reply:
        return reply.status, reply.read()


def held(model, path):
    return model.files[path].place.read_bytes()


def downloads(origin):
    return sorted(path for path in origin.downloads() if path not in ("", "files.json"))


def host(answers, **manners):
    """Each file is listed at DATA's size, whatever the host then answers."""
    return Origin(with_listing(dict.fromkeys(answers, DATA)) | answers, **manners)


def test_all_that_is_listed_is_fetched_once_and_served_with_the_origin_gone(fetch):
    files = with_listing(model_files() | {".gitattributes": b"*.bin", "farm-cache-1.json": b"{}"})
    with Origin(files) as origin:
        model = fetch(origin.url)
    assert downloads(origin) == sorted(files.keys() - {"files.json"})
    with PhoneMirror(model) as mirror, ThreadPoolExecutor(6) as pool:
        replies = list(pool.map(lambda path: get(mirror, path), files))
    assert replies == [(200, data) for data in files.values()]
    assert (mirror.failures, mirror.asked) == ([], files.keys())


def test_a_folder_serves_a_hidden_file_only_if_its_own_list_names_it(fetch, tmp_path):
    files = with_listing({"w": DATA, ".gitattributes": b"a"}) | {".env": b"secret"}
    with PhoneMirror(fetch(write_files(tmp_path / "m", files))) as mirror:
        assert (get(mirror, ".gitattributes"), get(mirror, ".absent")[0]) == ((200, b"a"), 404)
        assert mirror.failures == []
        assert get(mirror, ".env") == (502, b"") and "does not list it" in mirror.failures[0]


def test_a_source_that_is_one_zip_file_keeps_its_name(fetch):
    with Origin({"b.zip": DATA}) as origin:
        model = fetch(f"{origin.url}/a.zip", f"{origin.url}/b.zip")
    with PhoneMirror(model) as mirror:
        assert mirror.url(7) == "http://127.0.0.1:7/model/a.zip"
        assert get(mirror, "a.zip") == (200, DATA)


def test_a_host_with_no_list_needs_a_lock(fetch, tmp_path):
    files = model_files()
    write_lock(write_files(tmp_path / "m", files), tmp_path / "assets.lock.json")
    del files["tables/fp16/steps_6.bin"]
    with Origin(files) as origin:
        with pytest.raises(FarmFault, match=r"no files\.json"):
            fetch(origin.url)
        with PhoneMirror(fetch(origin.url, locked=True)) as mirror:
            assert downloads(origin) == sorted(files)
            # The app would meet this at the source too.
            assert (get(mirror, "tables/fp16/steps_6.bin")[0], mirror.failures) == (404, [])


@pytest.mark.parametrize("head", [True, False])
def test_a_later_run_fetches_only_what_changed_or_was_damaged(fetch, head):
    files = {"same": DATA, "new": b"1", "damaged": b"1"}
    with Origin(with_listing(files), head=head) as origin:
        fetch(origin.url).files["damaged"].place.write_bytes(b"x")
        origin.files["new"], origin.seen = b"2", []
        model = fetch(origin.url)
    assert [held(model, path) for path in files] == [DATA, b"2", b"1"]
    assert downloads(origin) == ["damaged", "new"]


def test_a_file_with_no_validator_is_fetched_in_each_run(fetch):
    with Origin({}, tags=False) as origin:
        for data in (b"1", b"2"):
            origin.files = with_listing({"w": data})
            assert held(fetch(origin.url), "w") == data


def test_last_modified_revalidates_and_shows_a_rollback(fetch):
    def dated(data, year):
        date = f"Mon, 01 Jan {year} 00:00:00 GMT"
        return lambda handler: handler.reply(200, data, {"Last-Modified": date})

    with host({"w": b""}) as origin:
        for data, year in ((b"new", 2024), (b"new", 2024), (b"old", 2018)):
            origin.files["w"] = dated(data, year)
            assert held(fetch(origin.url), "w") == data
    assert downloads(origin) == ["w", "w"]


def refusing(status):
    return lambda handler: handler.reply(status)


def cut_in_half(handler):
    handler.reply(200, DATA[:HALF], {"Content-Length": len(DATA), "ETag": '"1"'})


def cut_with_no_size(handler):
    handler.reply(200, DATA[:HALF], {"Content-Length": None})


BROKEN = [None, refusing(403), refusing(501), refusing(503), cut_in_half, cut_with_no_size]


@pytest.mark.parametrize("answer", BROKEN)
def test_a_needed_file_that_does_not_come_is_the_farms_fault(fetch, cache, answer):
    with host({"w": answer}) as origin, host({"w": DATA}) as fallback:
        with pytest.raises(FarmFault, match=origin.url) as raised:
            fetch(origin.url)
        assert raised.value.cause == "mirror-failed" and not list(cache.glob("*.part"))
        assert held(fetch(origin.url, fallback.url), "w") == DATA


@pytest.mark.parametrize("answer", BROKEN)
def test_a_spare_file_that_does_not_come_counts_only_for_the_phone_that_asks(fetch, answer):
    with host({"w": DATA, "README.md": answer}) as origin:
        model = fetch(origin.url)
        with PhoneMirror(model) as one, PhoneMirror(model) as other:
            assert (get(one, "README.md")[0], get(other, "w")[0]) == (502, 200)
    assert (len(one.failures), one.unserved, other.failures) == (1, {"README.md"}, [])


def test_a_rate_limit_keeps_its_cause(fetch):
    with host({"w": refusing(429)}) as origin, pytest.raises(FarmFault) as raised:
        fetch(origin.url)
    assert raised.value.cause == "rate-limited"


def test_a_cut_is_resumed_and_two_versions_never_mix(fetch):
    def cut_once(data, tag):
        wholes = [cut_in_half]

        def answer(handler):
            if handler.command == "HEAD":
                return handler.reply(200, DATA, {"ETag": '"1"'})
            if span := asked_range(handler.headers["Range"], len(data)):
                sent = f"bytes {span.start}-{span.stop - 1}/{len(data)}"
                return handler.reply(206, data[span.start :], {"ETag": tag, "Content-Range": sent})
            return wholes.pop()(handler) if wholes else handler.reply(200, data, {"ETag": tag})

        return answer

    with host({"w": cut_once(DATA, '"1"'), "new": cut_once(DATA[::-1], '"2"')}) as origin:
        model = fetch(origin.url)
    assert (held(model, "w"), held(model, "new")) == (DATA, DATA[::-1])
    assert downloads(origin) == ["new", "new", "w"]


def test_a_full_disk_is_refused_before_any_download(fetch, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1024))
    with host({"w": DATA}) as origin, pytest.raises(FarmFault, match="1 KB is free"):
        fetch(origin.url)
    assert downloads(origin) == []


def test_the_cache_drops_its_own_oldest_files_and_a_killed_runs_part(fetch, cache, monkeypatch):
    monkeypatch.setattr("farm.model.mirror.fetch.CACHE_LIMIT", 450_000)
    write_files(cache, {"notes.part": b"not the mirror's", f"{'0' * 32}.part": b"half"})
    with Origin({}) as origin:
        for path in "abacab":
            origin.files = with_listing({path: DATA})
            assert held(fetch(origin.url), path) == DATA
    assert downloads(origin) == list("abbc")
    assert [path.name for path in cache.glob("*.part")] == ["notes.part"]


def test_a_file_that_is_unlisted_or_lost_is_fetched_when_it_is_asked_for(fetch, monkeypatch):
    lost_time = [0]

    def slow(handler):
        lost_time[0] += 10
        handler.reply(200, b"late")

    now = clock.now
    monkeypatch.setattr(clock, "now", lambda: now() + lost_time[0])
    with host({"w": DATA}) as origin, PhoneMirror(fetch(origin.url)) as mirror:
        origin.files |= {"version.txt": b"7", "slow": slow}
        mirror.model.files["w"].place.unlink()
        assert (get(mirror, "version.txt"), get(mirror, "w")) == ((200, b"7"), (200, DATA))
        assert (get(mirror, "absent")[0], mirror.failures) == (404, [])
        assert get(mirror, "slow") == (200, b"late") and "waiting" in mirror.failures[0]


def test_ranges_head_and_versions(fetch):
    with Origin(with_listing({"a b": DATA, "empty": b""})) as origin:
        model = fetch(origin.url)
    with PhoneMirror(model) as mirror:
        with ask(mirror, "a%20b", method="HEAD") as reply:
            assert (reply.getheader("Content-Length"), mirror.asked) == ("200000", set())
            tag = reply.getheader("ETag")
        for headers, expected in (
            ({"Range": "bytes=5-9"}, (206, DATA[5:10])),
            ({"Range": "bytes=199990-"}, (206, DATA[-10:])),
            ({"Range": "bytes=-3"}, (206, DATA[-3:])),
            ({"Range": "bytes=200000-"}, (416, b"")),
            ({"Range": "bytes=5-", "If-Range": '"older"'}, (200, DATA)),
            ({"Range": "bytes=5-", "If-Range": tag}, (206, DATA[5:])),
            ({"Range": "bytes=5-", "If-Match": f'"a", {tag}'}, (206, DATA[5:])),
            ({"Range": "bytes=5-", "If-Match": '"older"'}, (412, b"")),
        ):
            assert get(mirror, "a%20b", headers=headers) == expected
        assert (get(mirror, "empty"), mirror.failures) == ((200, b""), [])


def test_any_range_lies_inside_the_file_or_is_refused():
    rng = random.Random(0)
    for _ in range(2000):
        found = asked_range("bytes=" + "".join(rng.choices("0159-, ²", k=rng.randrange(6))), 100)
        assert not found or 0 <= found.start < found.stop <= 100


def test_nothing_but_the_model_is_served(fetch):
    files = {f"m/{path}": data for path, data in with_listing({"w": DATA}).items()}
    with (
        Origin(files | {"outside": b"o"}) as origin,
        PhoneMirror(fetch(f"{origin.url}/m")) as mirror,
    ):
        origin.seen.clear()
        paths = ("../outside", "%2e%2e/outside", "%252e%252e/outside", "", "%ff")
        assert [get(mirror, path)[0] for path in paths] == [404] * len(paths)
        assert (get(mirror, "w", fault="api")[0], get(mirror, "w", method="PUT")[0]) == (404, 501)
    assert (origin.seen, len(mirror.failures)) == ([], len(paths) + 1)


def test_faults_reach_the_phone_and_are_no_failure_of_the_mirror(fetch):
    with Origin(with_listing({"w": DATA, "small": b"s"})) as origin:
        model = fetch(origin.url)
    with PhoneMirror(model) as mirror:
        assert (get(mirror, "w", fault="dead")[0], mirror.dead_requests) == (503, 1)
        assert get(mirror, "w", fault="corrupt") == (200, DATA[:HALF] + bytes(HALF))
        with pytest.raises(http.client.IncompleteRead) as cut:
            get(mirror, "w", fault="cut")
        rest = get(mirror, "w", fault="cut", headers={"Range": f"bytes={HALF}-"})[1]
        assert (cut.value.partial, rest) == (DATA[:HALF], DATA[HALF:])
        with ask(mirror, "w", "stall") as reply:
            assert reply.read(HALF) == DATA[:HALF]
            reply.fp.raw._sock.settimeout(0.2)
            with pytest.raises(TimeoutError):
                reply.read(1)
        assert get(mirror, "small", fault="stall") == (200, b"s")
        assert get(mirror, "w", fault="slow") == get(mirror, "w") == (200, DATA)
    assert (mirror.failures, mirror.dead_requests) == ([], 1)


def test_a_dead_source_needs_no_model_and_counts_an_app_that_uses_only_https():
    with PhoneMirror(None) as dead:
        assert dead.url(7, "dead", like="https://host/m") == "https://127.0.0.1:7/dead"
        assert (dead.dead_requests, get(dead, "w", fault="dead")[0]) == (0, 503)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        with pytest.raises(OSError):
            http.client.HTTPSConnection("127.0.0.1", dead.port, context=context).connect()
    assert (dead.dead_requests, dead.failures) == (2, [])


def test_okhttp_downloads_by_ranges(fetch, tmp_path):
    jars = [f"/usr/share/java/{name}.jar" for name in ("okhttp", "okio")]
    if not os.environ.get("FARM_JAVA") and not (shutil.which("java") and Path(jars[0]).exists()):
        pytest.skip("needs Java and libokhttp-java")
    program = Path(__file__).with_name("Download.java")
    with host({"w": DATA}) as origin, PhoneMirror(fetch(origin.url)) as mirror:
        url = f"{mirror.url(mirror.port)}/w"
        subprocess.run(["java", "-cp", ":".join(jars), program, url, tmp_path / "w"], check=True)
    assert (tmp_path / "w").read_bytes() == DATA
