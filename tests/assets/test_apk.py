import pickle
import random
import shutil
import struct
import subprocess
import zipfile
from pathlib import Path

import pytest

from farm.android import resources
from farm.android.apk import program_build, read_build
from farm.errors import InputError
from farm.storage import sha256_of

DEMO = Path(__file__).parents[2] / "demo"
FRAMEWORK = Path("/usr/share/android-framework-res/framework-res.apk")
LAUNCHER = """<intent-filter><action a:name="android.intent.action.MAIN"/>
<category a:name="android.intent.category.LAUNCHER"/></intent-filter>"""
BASE = f"""<uses-sdk a:minSdkVersion="26" a:targetSdkVersion="35"/>
<uses-permission a:name="android.permission.INTERNET"/>
<application a:allowBackup="@bool/backup">
<uses-native-library a:name="libneeded.so"/>
<uses-native-library a:name="libmaybe.so" a:required="false"/>
<activity a:name="Main"/>
<activity-alias a:name=".Old" a:enabled="false" a:targetActivity="Main">{LAUNCHER}</activity-alias>
<activity-alias a:name=".Icon" a:targetActivity="Main">{LAUNCHER}</activity-alias>
</application>"""
VALUES = '<resources><string name="v">0.1.0</string><bool name="backup">false</bool></resources>'


@pytest.fixture
def make(tmp_path):
    if not (shutil.which("aapt") and FRAMEWORK.exists()):
        pytest.skip("needs aapt and android-framework-res")
    (tmp_path / "res/values").mkdir(parents=True)
    (tmp_path / "res/values/values.xml").write_text(VALUES)

    def make(name, body="<application/>", package="org.example.app", split="", code=7, lib=""):
        split = split and f'split="{split}"'
        (tmp_path / "AndroidManifest.xml").write_text(
            f'<manifest xmlns:a="http://schemas.android.com/apk/res/android" package="{package}" '
            f'{split} a:versionCode="{code}" a:versionName="@string/v">{body}</manifest>'
        )
        command = ["aapt", "package", "-M", "AndroidManifest.xml", "-S", "res", "-F", name]
        subprocess.run([*command, "-I", FRAMEWORK], cwd=tmp_path, check=True)
        if lib:
            with zipfile.ZipFile(tmp_path / name, "a") as archive:
                archive.writestr(lib, b"\x7fELF")
        return tmp_path / name

    return make


def test_the_manifest_is_read_with_its_references_and_aliases(make):
    build = read_build([path := make("base.apk", BASE)])
    assert (build.package, build.version_code, build.version_name) == (
        "org.example.app", 7, "0.1.0"
    )  # fmt: skip
    assert build.activity == "org.example.app.Icon"
    assert (build.min_sdk, build.target_sdk, build.allow_backup) == (26, 35, False)
    assert build.native_libraries == ("libneeded.so", "libmaybe.so")
    assert build.required_libraries == ("libneeded.so",)
    assert build.permissions == ("android.permission.INTERNET",)
    assert build.sha256 == sha256_of(path)
    assert pickle.loads(pickle.dumps(build)) == build


def test_splits_come_in_any_order(make):
    base, dense = make("z.apk", BASE), make("b.apk", split="config.xxhdpi")
    native = make("a.apk", split="config.arm64_v8a", lib="lib/arm64-v8a/libx.so")
    build = read_build([native, base, dense])
    assert build == read_build([dense, native, base])
    assert (build.paths[0], build.abis) == (base, ("arm64-v8a",))
    assert build.sha256 != read_build([base, native]).sha256


LABELS = {"values": "Paint", "values-zh-rCN": "玑绘 🎨", "values-de": "Mal" + "e" * 200}


@pytest.mark.parametrize(
    ("sdk", "options"),
    [
        (26, []),
        (1, []),  # UTF-16
        (26, ["--enable-sparse-encoding"]),
        (26, ["--split", "zh.apk:zh-rCN", "--split", "de.apk:de"]),
        (26, ["--enable-sparse-encoding", "--split", "zh.apk:zh-rCN"]),
    ],
)
def test_labels_are_found_in_every_language_wherever_aapt2_put_them(tmp_path, sdk, options):
    if not (shutil.which("aapt2") and FRAMEWORK.exists()):
        pytest.skip("needs aapt and android-framework-res")
    # A table is sparse only where a language lacks most of the strings.
    others = "".join(f'<string name="a{n}">x</string>' for n in range(50))
    for folder, label in LABELS.items():
        more = f'{others}<string name="label">@string/name</string>' if folder == "values" else ""
        (tmp_path / "res" / folder).mkdir(parents=True)
        text = f'<resources>{more}<string name="name">{label}</string></resources>'
        (tmp_path / "res" / folder / "strings.xml").write_text(text, "utf-8")
    (tmp_path / "AndroidManifest.xml").write_text(
        '<manifest xmlns:a="http://schemas.android.com/apk/res/android" package="org.example.app" '
        f'a:versionCode="7"><uses-sdk a:minSdkVersion="{sdk}"/>'
        '<application a:label="@string/label"/></manifest>'
    )
    link = ["link", "-o", "base.apk", "-I", FRAMEWORK, "--manifest", "AndroidManifest.xml"]
    for command in (["compile", "--dir", "res", "-o", "res.zip"], [*link, *options, "res.zip"]):
        subprocess.run(["aapt2", *command], cwd=tmp_path, check=True)
    labels = read_build(sorted(tmp_path.glob("*.apk"), reverse=True)).labels
    assert (labels[0], set(labels)) == ("Paint", set(LABELS.values()))


def chunk(kind, header, body):
    size = 8 + len(header)
    return struct.pack("<HHI", kind, size, size + len(body)) + header + body


def compact_table(entry=(0x0308, 0)):
    """As aapt2 writes it for Android 14, which Debian's is too old to do."""
    strings = chunk(1, struct.pack("<5I", 1, 0, 0x100, 32, 0), bytes(4) + b"\2\6" + "玑绘".encode())
    offsets, entry = struct.pack("<HH", 0xFFFF, 0), struct.pack("<HHI", 0, *entry)
    kind = chunk(0x201, struct.pack("<BBHII", 2, 2, 0, 2, 24), offsets + entry)
    return chunk(2, struct.pack("<I", 1), strings + chunk(0x200, struct.pack("<I", 0x7F), kind))


def test_a_compact_table_is_read_and_a_damaged_one_never_raises():
    found = [resources.values([compact_table()], 0x7F020000 + n) for n in range(3)]
    assert found == [[], ["玑绘"], []]
    assert resources.values([compact_table((0x0108, 0x7F020001))], 0x7F020001) == []  # a circle
    rng = random.Random(0)
    for _ in range(2000):
        data = bytearray(compact_table())
        data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        assert len(resources.values([bytes(data)], 0x7F020001)) <= 1


def test_a_set_that_is_not_one_build_is_refused(make):
    base, split = make("base.apk"), make("split.apk", split="x")
    for paths, words in (
        ([split], "no base APK"),
        ([base, base], "both a base"),
        ([base, make("o.apk", split="x", package="org.other")], "different packages"),
        ([base, make("v.apk", split="x", code=8)], "different version codes"),
    ):
        with pytest.raises(InputError, match=words):
            read_build(paths)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (None, "does not exist"),
        (b"", "is empty"),
        (b"words", "not a zip"),
        (b"PK\x03\x04" + bytes(500), "cut short"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
        (b"\n<!DOCTYPE html><title>Sign in</title>", "web page"),
        ("base/manifest/AndroidManifest.xml", "bundletool"),
        ("splits/base-master.apk", "Unzip it"),
        ("photo.png", "no AndroidManifest"),
        ("AndroidManifest.xml", "manifest that cannot be read"),
    ],
)
def test_a_bad_file_is_named_for_what_it_is(tmp_path, content, words, capfd):
    path = tmp_path / "app.apk"
    if isinstance(content, bytes):
        path.write_bytes(content)
    elif content:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr(content, "<manifest/>")
    with pytest.raises(InputError, match=words) as caught:
        read_build([path])
    assert str(path) in caught.value.message
    assert capfd.readouterr().err == ""


def test_a_damaged_manifest_gives_a_build_or_our_error(tmp_path):
    rng, refused = random.Random(0), 0
    with zipfile.ZipFile(DEMO / "app-104.apk") as archive:
        manifest = archive.read("AndroidManifest.xml")
    for _ in range(200):
        data = bytearray(manifest)
        for _ in range(4):
            data[rng.randrange(len(data))] = rng.choice([0, 255, rng.randrange(256)])
        with zipfile.ZipFile(tmp_path / "app.apk", "w") as archive:
            archive.writestr("AndroidManifest.xml", bytes(data))
        try:
            read_build([tmp_path / "app.apk"])
        except InputError:
            refused += 1
    assert 0 < refused < 200


def test_a_program_has_the_abi_of_its_elf_header(tmp_path):
    path = tmp_path / "sd-cli"
    path.write_bytes(b"\x7fELF\x02\x01" + bytes(12) + b"\xb7\x00" + bytes(44))
    build = program_build(path)
    assert (build.package, build.abis, build.sha256) == ("", ("arm64-v8a",), sha256_of(path))
    path.write_bytes(b"MZ a Windows program")
    with pytest.raises(InputError, match="ELF"):
        program_build(path)


def test_a_changed_library_makes_another_build_of_a_program(tmp_path):
    program, library = tmp_path / "run.sh", tmp_path / "libsd.so"
    program.write_text("#!/system/bin/sh\n")
    library.write_text("old")
    before = program_build(program, [library]).sha256
    library.write_text("new")
    assert program_build(program, [library]).sha256 != before
