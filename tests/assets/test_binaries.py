"""Signers and alignment, on files that the real tools made."""

import os
import shutil
import subprocess
import zipfile
from dataclasses import replace
from pathlib import Path

import pytest

from farm.android.apk import read_build
from farm.matrix.load import load_matrix
from farm.model.binaries import read_signer, unaligned_libraries
from farm.model.preflight import CHECKS, Preflight

ROOT = Path(__file__).parents[2]
MATRIX = load_matrix(ROOT / "device_matrix.yaml")
BUILD = read_build(MATRIX.app.apk)


def run(folder, command):
    tool = command.split()[0]
    if not shutil.which(tool) and not os.environ.get("FARM_JAVA"):
        pytest.skip(f"needs {tool}")
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def test_another_key_is_found_and_a_rotated_key_is_not(tmp_path):
    shutil.copy(BUILD.paths[0], tmp_path / "app.apk")
    old, new = (f"--ks {name} --ks-pass pass:secret" for name in ("old", "new"))
    for name in ("old", "new"):
        run(
            tmp_path,
            f"keytool -genkey -keyalg EC -dname CN=a -keystore {name} -storepass secret",
        )
    run(tmp_path, f"apksigner sign {old} --out old.apk app.apk")
    run(tmp_path, f"apksigner rotate --out lineage --old-signer {old} --new-signer {new}")
    only_v3 = "--v1-signing-enabled false --v2-signing-enabled false --min-sdk-version 33"
    run(tmp_path, f"apksigner sign {new} --lineage lineage {only_v3} --out new.apk app.apk")
    first, second = (read_signer(tmp_path / name) for name in ("old.apk", "new.apk"))
    assert second.follows(first) and not first.follows(second)
    (found,) = CHECKS["apk"](Preflight(MATRIX, read_build([tmp_path / "old.apk"])))
    assert found.cause == "wrong-signer"
    assert "test APK farm-test.apk" in found.message and "app-101.apk" in found.message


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
