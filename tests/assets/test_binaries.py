"""Signers and alignment, on files that the real tools made."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from farm.android.apk import read_build
from farm.android.signing import read_signer
from farm.matrix.load import load_matrix
from farm.model.binaries import runs_unaligned, unaligned_libraries
from farm.model.preflight import CHECKS, Preflight

ROOT = Path(__file__).parents[2]
MATRIX = load_matrix(ROOT / "device_matrix.yaml")
BUILD = read_build(MATRIX.app.apk)


def run(folder, command):
    tool = command.split()[0]
    if not shutil.which(tool) and not os.environ.get("FARM_JAVA"):
        pytest.skip(f"needs {tool}")
    quick = os.environ | {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True, env=quick)


@pytest.fixture(scope="module")
def signed(tmp_path_factory):
    """APKs by the old key, and by the new one after each kind of rotation."""
    folder = tmp_path_factory.mktemp("signed")
    shutil.copy(BUILD.paths[0], folder / "app.apk")
    old, new = (f"--ks {name} --ks-pass pass:secret" for name in ("old", "new"))
    for name in ("old", "new"):
        run(folder, f"keytool -genkey -keyalg EC -dname CN=a -keystore {name} -storepass secret")
    run(folder, f"apksigner sign {old} --out old.apk app.apk")
    for name, flags in (
        ("rotated", ""),
        ("rollback", "--set-rollback true --set-installed-data false"),
    ):
        run(folder, f"apksigner rotate --out {name} --old-signer {old} {flags} --new-signer {new}")
        run(
            folder,
            f"apksigner sign {old} --next-signer {new} --lineage {name} --out {name}.apk app.apk",
        )
    return folder


def preflight_of(apk, older):
    app = MATRIX.app.model_copy(update={"driver": "ui", "upgrade_from": ((older,),)})
    return CHECKS["apk"](Preflight(MATRIX.model_copy(update={"app": app}), read_build([apk])))


def test_another_key_is_found(signed):
    (found,) = CHECKS["apk"](Preflight(MATRIX, read_build([signed / "old.apk"])))
    assert found.cause == "wrong-signer"
    assert "test APK farm-test.apk" in found.message and "app-101.apk" in found.message


def test_a_rotation_goes_only_the_ways_that_its_lineage_allows(signed):
    old, rotated, rollback = (signed / f"{name}.apk" for name in ("old", "rotated", "rollback"))
    assert preflight_of(rotated, older=old) == []
    (found,) = preflight_of(old, older=rotated)
    assert (found.cause, "retired" in found.fix) == ("wrong-signer", True)
    assert preflight_of(old, older=rollback) == []
    assert [found.cause for found in preflight_of(rollback, older=old)] == ["wrong-signer"]


def test_a_split_needs_the_same_key_and_a_test_apk_the_same_first_key(signed):
    old, rotated = (read_signer(signed / f"{name}.apk") for name in ("old", "rotated"))
    assert not rotated.is_same(old)
    assert old.may_instrument(rotated) and rotated.may_instrument(old)
    assert not read_signer(BUILD.paths[0]).may_instrument(rotated)


def test_a_rotation_in_the_v3_1_block_is_read(signed, tmp_path):
    v3, v3_1 = (number.to_bytes(4, "little") for number in (0xF05368C0, 0x1B93AD61))
    (tmp_path / "a.apk").write_bytes((signed / "rotated.apk").read_bytes().replace(v3, v3_1))
    assert read_signer(tmp_path / "a.apk") == read_signer(signed / "rotated.apk")


def test_android_16_runs_an_unaligned_app_but_no_program():
    assert [runs_unaligned(BUILD, sdk) for sdk in (35, 36, 37)] == [False, True, True]
    assert not runs_unaligned(replace(BUILD, package=""), 36)


def test_unaligned_code_is_a_warning_until_a_chip_needs_large_pages(tmp_path):
    (tmp_path / "a.c").write_text("int a;")
    with zipfile.ZipFile(apk := tmp_path / "app.apk", "w") as archive:
        for size in (4096, 16384):
            run(tmp_path, f"gcc -shared a.c -o {size}.so -Wl,-z,max-page-size={size}")
            archive.write(tmp_path / f"{size}.so", f"lib/arm64-v8a/lib{size}.so")
    build = replace(BUILD, paths=(apk,), package="", abis=("arm64-v8a",))
    assert unaligned_libraries(build, "arm64-v8a") == ["lib4096.so"]
    assert len(unaligned_libraries(replace(build, extracts_libraries=False), "arm64-v8a")) == 2
    matrix = MATRIX.model_copy(update={"app": MATRIX.app.model_copy(update={"driver": "ui"})})
    preflight = Preflight(matrix, build)
    assert CHECKS["apk"](preflight) == [] and "lib4096.so" in preflight.notes["apk"][0]
    chips = {"9500": matrix.chips["9500"].model_copy(update={"page_size": 16384})}
    (found,) = CHECKS["apk"](Preflight(matrix.model_copy(update={"chips": chips}), build))
    assert found.cause == "library-not-loadable"


def test_only_virtual_phones_take_an_unsigned_build(tmp_path):
    with zipfile.ZipFile(BUILD.paths[0]) as old, zipfile.ZipFile(tmp_path / "a.apk", "w") as new:
        for name in ("AndroidManifest.xml", "classes.dex"):
            new.writestr(name, old.read(name))
    build = read_build([tmp_path / "a.apk"])
    assert CHECKS["apk"](Preflight(MATRIX, build)) == []
    (found,) = CHECKS["apk"](Preflight(MATRIX.model_copy(update={"virtual": None}), build))
    assert (found.cause, found.message) == ("wrong-signer", "Not signed: a.apk.")
