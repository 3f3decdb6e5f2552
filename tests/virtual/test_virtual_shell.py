import random
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
from support.adb_cli import Adb, eventually

from farm.demo.phones.apks import BadApk, read_apk
from farm.demo.phones.launch import VirtualFarm
from farm.demo.phones.shell import Refusal, split
from farm.errors import InputError

TMP = "/data/local/tmp"
ROOT = Path(__file__).parents[2]
LIKE_TOYBOX = """
mkdir @/a; mkdir @/a; mkdir @/x/y; mkdir -p @/a/b/c @/d/a/full; touch @/a/f; touch @/x/f
mkdir -p @/a/f; mkdir @/a/f/g; cat @/no; cat @/a/f; ls @/no; ls @/a; ls @/a/f; rm @/no; rm -f @/no
stat -c %F @/a @/a/f @/no; sha256sum @/a/f @/no; sha256sum -b @/a/f; find -H @/no -type f
find -H @/a -type f -printf '%s %p\\0'; find -H @/a/b -mindepth 1 -maxdepth 1 -print0
mv @/no @/z; mv @/a @/d; mv @/a @/x/y; mv -f @/a/f @/a/g; mv @/a/b @/d; mv @/a @/e; ls @/e; ls @/d
rmdir @/d; rmdir @/no; rmdir @/d/b/c; rm -rf @/d @/e; ls @
"""


@pytest.fixture(scope="module")
def adb():
    with VirtualFarm(["9500"], apps="") as farm:
        yield Adb(farm)


@pytest.mark.skipif(not shutil.which("toybox"), reason="toybox is not installed")
def test_texts_and_exit_codes_are_toybox_s(adb, tmp_path):
    def outcome(result, folder):
        return result.returncode, *(t.replace(folder, "@") for t in (result.stdout, result.stderr))

    here, there, ours, real = str(tmp_path), f"{TMP}/like", {}, {}
    adb.out(f"mkdir {there}")
    for n, line in enumerate(LIKE_TOYBOX.strip().replace("\n", ";").split(";")):
        argv = ["toybox", *shlex.split(line.replace("@", here))]
        real[n, line] = outcome(subprocess.run(argv, capture_output=True, text=True), here)
        ours[n, line] = outcome(adb("shell", line.replace("@", there)), there)
    assert ours == real


@pytest.mark.parametrize(
    "line", ["ls | cat", "true; true", "echo $HOME", 'echo "`id`"', "echo *", "echo 'a", "ls -Z /"]
)
def test_other_syntax_fails_loudly(adb, line):
    result = adb("shell", line)
    assert (result.returncode, result.stdout, result.stderr[:14]) == (125, "", "virtual phone:")


def test_any_quoted_words_arrive_as_typed_and_any_line_splits_or_is_refused(adb):
    rng = random.Random(1)
    words = ["".join(rng.choices("a '\"\\$`\n;*#~é猫🙂", k=rng.randrange(8))) for _ in range(2000)]
    assert split(shlex.join(words)) == words
    assert adb.run("printf", "%s", *words[:50]).stdout == "".join(words[:50])
    for word in words:
        try:
            assert split(word)
        except Refusal as refusal:
            assert refusal.code == 125


def test_a_damaged_apk_is_read_or_refused():
    rng, apk, refused = random.Random(2), (ROOT / "demo/app-104.apk").read_bytes(), 0
    for _ in range(60):
        at = rng.randrange(len(apk))
        try:
            assert read_apk(apk[:at] + rng.randbytes(40) + apk[at + 40 :]).version_code == 104
        except BadApk:
            refused += 1
    assert refused


def test_files_round_trip_under_every_alias(adb, tmp_path):
    data = random.Random(3).randbytes(3_000_000)
    (tmp_path / "in").write_bytes(data)
    assert adb("push", tmp_path / "in", "/sdcard/Download/new/file").returncode == 0
    assert adb("pull", "/storage/emulated/0/Download/new", tmp_path).returncode == 0
    assert (tmp_path / "new/file").read_bytes() == data
    assert adb("exec-out", "echo", "it's").stdout == "it's\n"
    assert adb("shell", "-x", "nosuch").stdout.endswith("nosuch: inaccessible or not found\n")
    assert "Permission denied" in adb("push", tmp_path / "in", "/system/file").stderr
    assert "Permission denied" in adb.run("ls", "/data/data/any.app").stderr


def test_a_protected_path_survives_and_its_neighbours_do_not(adb):
    adb.out("mkdir -p /sdcard/Pictures/x/kept /sdcard/Pictures/x/gone")
    adb.inject("protect", path="/sdcard/Pictures/x/kept")
    assert adb.run("rm", "-rf", "/sdcard/Pictures/x").returncode == 1
    assert adb.out("ls /sdcard/Pictures/x") == "kept\n"


def test_logcat_follows_from_a_time(adb):
    adb.out("log -t old one")
    adb.out("log -t new two")
    stamp = adb.out("logcat -d -t 1").splitlines()[-1][:18]
    with adb.start(f"logcat -T '{stamp}'") as follower:
        lines = [follower.stdout.readline() for _ in range(2)]
        adb.out("log -p w -t new three")
        lines.append(follower.stdout.readline())
        follower.kill()
    assert [line[31:] for line in lines[1:]] == ["I new     : two\n", "W new     : three\n"]


def test_a_drop_waits_for_its_command_which_then_never_runs(adb):
    adb("reverse", "tcp:7000", "tcp:7000")
    assert "tcp:7000" in adb("reverse", "--list").stdout
    adb.inject("drop", on="^mkdir .*/cut", skip=1)
    assert adb.run("mkdir", f"{TMP}/cut1").returncode == 0
    assert adb.run("mkdir", f"{TMP}/cut2").returncode != 0
    adb.await_boot()
    assert adb.out(f"find {TMP} -name 'cut*'") == f"{TMP}/cut1\n"
    assert "tcp:7000" not in adb("reverse", "--list").stdout
    texts = [entry.text for entry in adb.farm.journal(adb.serial)]
    assert texts[texts.index("fault drop") - 1] == f"mkdir {TMP}/cut2"


def test_a_drop_cuts_a_pull(adb, tmp_path):
    adb.out(f"screencap -p {TMP}/shot.png")
    adb.inject("drop", on="pull")
    assert adb("pull", f"{TMP}/shot.png", tmp_path).returncode != 0
    adb.await_boot()
    assert adb("pull", f"{TMP}/shot.png", tmp_path).returncode == 0
    assert (tmp_path / "shot.png").read_bytes().startswith(b"\x89PNG")


def test_a_frozen_phone_is_still_listed_and_answers_late(adb):
    adb.inject("freeze", seconds=1)
    assert adb("get-state").stdout == "device\n"
    adb.out("true")
    frozen, answered = adb.farm.journal(adb.serial)[-2:]
    assert answered.time - frozen.time > 0.99


@pytest.mark.parametrize(
    ("fault", "args", "line", "shows"),
    [
        ("storage", {"free": 0}, "df -k /data", " 0 100%"),
        ("memory", {"available": 1024}, "cat /proc/meminfo", "MemAvailable:          1 kB"),
        ("battery", {"level": 3}, "dumpsys battery", "level: 3\n"),
        ("heat", {"skin": 50}, "dumpsys thermalservice", "50.0, mType=3, mName=SKIN, mStatus=3"),
        ("lock-screen", {}, "dumpsys window policy", "secure=true"),
    ],
)
def test_overlapping_faults_show_and_then_pass(adb, fault, args, line, shows):
    adb.inject(fault, **args)
    assert shows in adb.out(line)
    adb.inject(fault, seconds=0.05, **args)
    eventually(lambda: shows not in adb.out(line))


def test_a_mistyped_fault_is_refused_at_once(adb):
    with pytest.raises(InputError, match=r"the faults are away, .*battery"):
        adb.inject("melt")
    with pytest.raises(InputError, match="seconds"):
        adb.inject("freeze", on="pull")
