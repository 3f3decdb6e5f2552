import gzip
import io
import json
import random
import subprocess
import sys
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.matrices import edited, load
from typer.testing import CliRunner

from farm.cli.commands import app
from farm.diagnosis.diagnose import Evidence, diagnose
from farm.diagnosis.logs import parse_log
from farm.diagnosis.scan import scan_log
from farm.errors import InputError
from farm.tools.explain import files
from farm.tools.explain.guess import GuessedOwner
from farm.tools.explain.pile import read_each

FORMATS = {
    "threadtime": "01-02 03:04:05.678  4321  4322 E my tag  : a: b",
    "year": "2026-01-02 03:04:05.678901 +0800  4321  4322 E my tag  : a: b",
    "epoch": "         1767323045.678  4321  4322 E my tag  : a: b",
    "uid": "01-02 03:04:05.678 10123  4321  4322 E my tag  : a: b",
    "named uid": "01-02 03:04:05.678 u0_a123: 4321  4322 E my tag  : a: b",
    "colour": "\x1b[38;5;196m01-02 03:04:05.678  4321  4322 E my tag  : a: b\x1b[0m",
    "time": "01-02 03:04:05.678 E/my tag  ( 4321): a: b",
    "time and uid": "01-02 03:04:05.678 E/my tag  ( root: 4321): a: b",
    "brief": "E/my tag  ( 4321): a: b",
    "process": "E( 4321) a: b  (my tag)",
    "long": "[ 01-02 03:04:05.678  4321: 4322 E/my tag   ]\na: b\n",
    "old studio": "2026-01-02 03:04:05.678 4321-4322/com.app E/my tag: a: b",
    "studio": "2026-01-02 03:04:05.678  4321-4322  my tag        com.app            E  a: b",
    "quoted": "> 01-02 03:04:05.678  4321  4322 E my tag  : a: b",
    "no time": "4321  4322 E my tag  : a: b",
}
CRASH = """\
--------- beginning of crash
01-02 03:04:05.678  4321  4321 E AndroidRuntime: FATAL EXCEPTION: main
01-02 03:04:05.678   900   900 I Other   : 模型加载失败
01-02 03:04:05.678  4321  4321 E AndroidRuntime: Process: com.app, PID: 4321
01-02 03:04:05.678  4321  4321 E AndroidRuntime: java.lang.IllegalStateException: 模型加载失败
"""
PROPS = "[ro.board.platform]: [mt6897]\n[ro.soc.model]: [MT8792]\n"


@pytest.mark.parametrize("text", FORMATS.values(), ids=FORMATS)
def test_formats(text):
    (line,) = parse_log(text)
    assert (line.pid, line.level, line.tag, line.message) == (4321, "E", "my tag", "a: b")


@pytest.mark.parametrize("text", ["E/tag: a: b", "E tag     : a: b", "03:04:05.678 E/tag: a: b"])
def test_formats_without_a_pid(text):
    (line,) = parse_log(text)
    assert (line.pid, line.level, line.tag, line.message) == (None, "E", "tag", "a: b")


def zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return data.getvalue()


def explain(folder, data, *options):
    (folder / "log").write_bytes(data)
    arguments = ["explain", str(folder / "log"), "--json", *options]
    return json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)


def studio_export():
    header = {"logLevel": "ERROR", "pid": 4321, "tag": "AndroidRuntime", "applicationId": "com.app"}
    message = "FATAL EXCEPTION: main\njava.lang.IllegalStateException: 模型加载失败"
    return json.dumps({"logcatMessages": [{"header": header, "message": message}]}).encode()


SAVED = {
    "plain": CRASH.encode(),
    "old adb shell": CRASH.replace("\n", "\r\r\n").encode(),
    "powershell": CRASH.replace("\n", "\r\n").encode("utf-16"),
    "gbk": CRASH.encode("gbk"),
    "stray bytes": b"\xff\xc0 \n" + CRASH.encode() + b"\xe6\xa8",
    "gzip": gzip.compress(CRASH.encode()),
    "bug report": zipped({"version.txt": "2", "bugreport-x.txt": "== dumpstate\n" + CRASH}),
    "studio export": studio_export(),
}


@pytest.mark.parametrize("data", SAVED.values(), ids=SAVED)
def test_a_log_as_people_save_it(tmp_path, data):
    (report,) = explain(tmp_path, data, "--package", "com.app")
    assert (report["causes"], report["platform"]) == (["java-crash"], None)
    assert "IllegalStateException: 模型加载失败" in report["findings"][0]["message"]


def test_another_apps_crash_is_not_ours(tmp_path):
    assert explain(tmp_path, CRASH.encode(), "--package", "com.ap")[0]["causes"] == []


def test_each_file_of_a_zip_is_reported(tmp_path):
    props, log = explain(tmp_path, zipped({"props.txt": PROPS, "a/b.log": CRASH, "c.png": "x"}))
    assert (props["platform"], props["soc_model"]) == ("mt6897", "MT8792")
    assert (log["file"], log["causes"]) == (f"{tmp_path}/log/a/b.log", ["java-crash"])


def test_a_matrix_adds_chips_and_patterns(tmp_path):
    patterns = "log_patterns: {pattern: 加载失败, cause: no-model, fix: Download it.}"
    matrix = load(tmp_path, edited("driver: instrument", patterns))
    data = ("ro.board.platform=mt6993\n" + CRASH).encode()
    (report,) = explain(tmp_path, data, "--matrix", str(matrix.path))
    assert (report["matrix_chip"], report["causes"]) == ("9500", ["java-crash", "no-model"])


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"\x89PNG" + bytes(range(256)), "not a text file"),
        (SAVED["gzip"][:30], "cannot be read"),
        (studio_export()[:-9], "damaged"),
        (b"a" * 2000, "limit"),
        (gzip.compress(b"a" * 2000), "limit"),
        (zipped({"a.txt": "a" * 2000}), "limit"),
        (zipped({"a.txt": "a" * 800, "b.txt": "a" * 800}), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(tmp_path, monkeypatch, data, words):
    monkeypatch.setattr(files, "MAX_BYTES", 1000)
    monkeypatch.setattr(files, "MAX_ARCHIVE_BYTES", 1500)
    with pytest.raises(InputError, match=words):
        explain(tmp_path, data)


def test_one_bad_file_does_not_hide_the_others(tmp_path):
    (tmp_path / "a.txt").write_text(PROPS + CRASH, "utf-8")
    command = [sys.executable, "-m", "farm", "explain", "absent.txt", "a.txt"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert done.returncode == 4
    assert "Dimensity 8300 or 8350" in done.stdout
    assert "java-crash: com.app died" in done.stdout
    assert "Try: " in done.stdout
    assert done.stderr.startswith("farm: absent.txt: No such file")


PIECES = [
    *FORMATS.values(), *CRASH.split("\n"), "\n", "9" * 5000, " " * 5000, "²", "Kill 'a' (",
    "1), uid 2, oom_score_adj ", "Fatal signal 6 (A)", "pid: 1, tid >>> a <<<", "ANR in a", "PID: ",
    "freeze uid: ", "destroyAllSocketForUid:1", "open apusys device node fail", "Start proc 1:a/",
]  # fmt: skip


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(st.sampled_from(PIECES) | st.text()).map("".join), st.sampled_from(["", "a"]))
def test_any_text_can_be_explained(text, package):
    owner = GuessedOwner(scan_log([text]), package)
    evidence, pasted = Evidence(package, log=text), Evidence(package, scanned=owner)
    assert all(found.fix for found in diagnose(pasted) + diagnose(evidence))


def test_any_damage_gives_text_or_our_error(tmp_path):
    chance = random.Random(1)
    for _ in range(500):
        data = bytearray(chance.choice(list(SAVED.values())))
        data[chance.randrange(len(data))] = chance.randrange(256)
        (tmp_path / "log").write_bytes(data)
        read = list(read_each([tmp_path / "log"], None, ""))
        assert read
        assert all(each.fix for each in read if isinstance(each, files.Unread))


EXIT = b"""Historical Process Exit for uid=10001
ApplicationExitInfo #0:
timestamp=2026-01-02 03:04:05.678 pid=7 process=com.app reason=3 (LOW_MEMORY) status=0
"""


@pytest.mark.parametrize(
    "data",
    [
        EXIT,
        EXIT + bytes(300),
        EXIT.decode().encode("utf-16") + bytes(300),
        zipped({"logcat": EXIT}),
    ],
    ids=["plain", "cut by a reboot", "the same in UTF-16", "zipped with no extension"],
)
def test_an_exit_record(tmp_path, data):
    assert explain(tmp_path, data)[0]["causes"] == ["out-of-memory"]
    (other,) = explain(tmp_path, data, "--package=com.typo")
    assert (other["causes"], other["absent_package"]) == ([], "com.typo")
