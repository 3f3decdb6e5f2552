import json
import random
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from support.origins import Origin, sha, with_listing, write_files

from farm.facts import Asset
from farm.model.sources import host, hubs, listings
from farm.model.sources.published import open_source
from farm.model.sources.source import NoListing, hash_file
from farm.model.sources.web import SourceError, redact

DATA = bytes(range(256)) * 8


def test_a_folder_is_listed_through_links_and_without_litter(tmp_path):
    litter = dict.fromkeys([".git/HEAD", "a/.DS_Store", "Thumbs.db", "__MACOSX/x"], b"x")
    root = write_files(tmp_path / "model", {"a/表 1.bin": DATA} | litter)
    (root / "linked.bin").symlink_to(root / "a/表 1.bin")
    (root / "a/loop").symlink_to(root)
    assert open_source(root).files() == [Asset(p, 2048, "") for p in ("a/表 1.bin", "linked.bin")]


def test_hugging_face_is_paged_and_its_redirects_keep_the_range():
    def tree(handler):
        lfs = {"oid": sha(DATA), "size": 2048, "pointerSize": 130}
        if "cursor" in handler.path:
            rows = [{"type": "file", "path": "v1/c.json", "size": 2, "oid": "a" * 40}]
            return handler.reply(200, json.dumps(rows).encode())
        rows = [
            {"type": "directory", "path": "v1/d", "size": 0},
            {"type": "file", "path": "v1/d/w.bin", "size": 2048, "oid": "b" * 40, "lfs": lfs},
        ]
        link = {"Link": f'<{hub.url}{handler.path}&cursor=2>; rel="next"'}
        return handler.reply(200, json.dumps(rows).encode(), link)

    def redirect(handler):
        handler.reply(302, headers={"Location": f"{cdn.url}/blob"})

    routes = {"api/models/o/r/tree/main/v1": tree, "o/r/resolve/main/v1/d/w.bin": redirect}
    with Origin({"blob": DATA}) as cdn, Origin(routes) as hub:
        source = open_source(hub.url.replace("//", "//me:secret@") + "/o/r/resolve/main/v1/")
        assert source.files() == [Asset("c.json", 2, ""), Asset("d/w.bin", 2048, sha(DATA))]
        assert source.read("d/w.bin", 300, 5) == DATA[300:305]
    assert all("Authorization" in sent for *_, sent in hub.seen)
    assert [(s["Range"], s["Authorization"]) for *_, s in cdn.seen] == [("bytes=300-304", None)]


def test_modelscope_is_listed_from_a_folder_of_the_repository():
    def files(handler):
        query = parse_qs(urlsplit(handler.path).query)
        assert (query["Revision"], query["Recursive"]) == (["master"], ["true"])
        rows = [
            {"Path": "aot", "Type": "tree", "Size": 0, "Sha256": ""},
            {"Path": "aot/w.bin", "Type": "blob", "Size": 2048, "Sha256": sha(DATA)},
            {"Path": "README.md", "Type": "blob", "Size": 5, "Sha256": sha(b"other")},
        ]
        handler.reply(200, json.dumps({"Code": 200, "Data": {"Files": rows}}).encode())

    with Origin({"api/v1/models/o/r/repo/files": files}) as origin:
        source = open_source(f"{origin.url}/models/o/r/resolve/master/aot")
        assert source.files() == [Asset("w.bin", 2048, sha(DATA))]


@pytest.mark.parametrize(
    ("page", "files"),
    [
        ("https://huggingface.co/o/r", "https://huggingface.co/o/r/resolve/main/"),
        ("https://hf-mirror.com/o/r/tree/v2/a", "https://hf-mirror.com/o/r/resolve/v2/a"),
        ("https://modelscope.cn/models/o/r/files", "https://modelscope.cn/models/o/r/resolve/master/"),
        ("https://example.org/o/r", None),
    ],
)  # fmt: skip
def test_a_repository_page_leads_to_its_files(page, files):
    hub = hubs.find_hub(page)
    assert (hub and hub.files) == files


@pytest.mark.parametrize("head", [True, False])
def test_a_directory_index_is_crawled(head):
    top = b"""<html><a href="?C=N;O=D">Name</a><a href="../">Up</a><a href="/">Home</a>
        <A HREF='a%20b.bin'>a b</A><a class=x href=sub/>sub</a><a href="/m/empty">e</a>"""
    files = {"m/": top, "m/a b.bin": DATA, "m/sub/": b'<a href="c">', "m/sub/c": b"c"}
    with Origin(files | {"m/empty": b""}, head=head) as origin:
        found = open_source(f"{origin.url}/m").files()
    assert found == [Asset("a b.bin", 2048, ""), Asset("empty", 0, ""), Asset("sub/c", 1, "")]


def test_a_folders_own_page_is_not_taken_for_its_index():
    page = b"<html>About this model</html>"
    files = {"m/": b'<a href="sub/">', "m/sub/": page, "m/sub/index.html": page, "m/sub/w": DATA}
    with Origin(files) as origin, pytest.raises(SourceError, match="hides its files"):
        open_source(f"{origin.url}/m").files()


def test_a_listing_can_be_elsewhere():
    with Origin({"list": with_listing({"w": DATA})["files.json"]}) as origin:
        with pytest.raises(NoListing):
            open_source(f"{origin.url}/m").files()
        assert open_source(origin.url, f"{origin.url}/list").files()[0].sha256 == sha(DATA)


@pytest.mark.parametrize("path", ["../x", "/etc/x", "a/../../x", "a\\b", "%2e%2e/x", "a\nb", ""])
def test_a_listing_cannot_lead_out_of_the_model(path):
    with Origin(with_listing({path: b"x"})) as origin, pytest.raises(SourceError, match="inside"):
        open_source(origin.url).files()


def test_a_host_that_ignores_ranges_is_not_read_to_the_end():
    sent = []

    def endless(handler):
        handler.reply(200, headers={"Content-Length": 8 * 1024**3})
        while len(sent) < 1000:
            sent.append(handler.wfile.write(DATA * 512))

    with Origin({"w": endless}) as origin:
        assert open_source(origin.url).read("w", 258, 3) == DATA[258:261]
        assert open_source(origin.url).read("w", 4 * 1024**3, 3) == b""
    assert len(sent) < 100


def test_silence_a_trickle_and_a_cut_are_errors(monkeypatch):
    def trickle(handler):
        handler.reply(200, headers={"Content-Length": 100})
        for _ in range(100):
            handler.wfile.write(b"x")
            time.sleep(0.02)

    def cut(handler):
        handler.reply(200, b"abc", {"Content-Length": 9})

    with Origin({"silent": lambda _: time.sleep(1), "trickle": trickle, "cut": cut}) as origin:
        source = open_source(origin.url)
        with pytest.raises(SourceError, match="cut the transfer"):
            hash_file(source, "cut")
        monkeypatch.setattr(host, "TIMEOUT", 0.2)
        for path in ("silent", "trickle"):
            with pytest.raises(SourceError, match=r"0\.2 s|stalled"):
                source.read(path, 0, 100)


def test_credentials_are_sent_but_never_printed():
    with Origin({"files.json": lambda handler: handler.reply(500)}) as origin:
        url = origin.url.replace("//", "//me:secret@") + "?token=secret"
        with pytest.raises(SourceError, match="HTTP 500") as answered:
            open_source(url).files()
    with pytest.raises(SourceError, match="cannot be reached") as down:
        open_source(url).files()
    assert "Authorization" in origin.seen[0][2]
    assert "secret" not in f"{answered.value} {down.value}"
    assert redact("https://me:se/cret@host/a") == "https://host/a"


def test_a_proxy_is_used_except_for_loopback(monkeypatch):
    with Origin({"w": b"proxied"}) as proxy, Origin({"w": b"direct"}) as origin:
        monkeypatch.setenv("http_proxy", proxy.url)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert open_source(origin.url).read("w", 0, 9) == b"direct"
        assert open_source("http://models.invalid").read("w", 0, 9) == b"proxied"


def test_any_listing_gives_safe_paths_or_a_value_error():
    rng = random.Random(0)
    atoms = [None, True, -1, 3, "", "a", "../a", "\ud800", "a" * 64, [], {}, {"oid": 1, "size": 2}]
    keys = ["path", "size", "sha256", "lfs", "type", "Path", "Size", "Sha256"]
    bits = ["<a ", "href=", '"', "..", "/", "%2f", "%2e", "//[", "x", ">", "&amp;", "?", "\\"]
    paths = []
    for _ in range(3000):
        entry = {key: rng.choice(atoms) for key in rng.sample(keys, 6)}
        page = '<a href="' + "".join(rng.choices(bits, k=5)) + '">'
        try:
            paths += listings.parse_index(page.encode(), "http://127.0.0.1/m/")
            paths += [asset.path for asset in listings.files_in([entry])]
        except ValueError:
            continue
    assert paths
    assert not [path for path in paths if path.startswith("/") or ".." in path.split("/")]
