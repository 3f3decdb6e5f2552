"""The APK: its ABI, its declared libraries and its test APK."""

from __future__ import annotations

from collections import defaultdict

from farm.apk import Build, read_build
from farm.errors import InputError, Unsupported
from farm.judge.facts import Finding
from farm.matrix.schema import Matrix
from farm.model.preflight.shared import Preflight


def check_apk(preflight: Preflight) -> list[Finding]:
    """The build has the phones' ABI, declares the chips' adapters, and suits the test APK."""
    matrix, build = preflight.matrix, preflight.build
    if build is None:
        raise Unsupported("The matrix names no APK or program.")
    findings, abi = [], matrix.app.abi
    if not build.abis:
        preflight.notes["apk"] = [f"{build.paths[0].name} has no native code, so any ABI suits it."]
    elif abi not in build.abis:
        message = f"{build.paths[0].name} has code for {', '.join(build.abis)}, but not for {abi}."
        fix = f"Build for {abi}, or add that ABI's split to `app.apk`."
        findings.append(Finding("wrong-abi", message, fix))
    return findings + _undeclared(matrix, build) + _wrong_test_apk(matrix, build)


def _undeclared(matrix: Matrix, build: Build) -> list[Finding]:
    needs = defaultdict(list)
    for name, chip in matrix.chips.items():
        adapter = (chip.adapter or "").rpartition("/")[2]
        if adapter and not build.may_open(adapter):
            needs[adapter].append(name)
    return [
        Finding(
            "undeclared-library",
            f"The manifest does not declare {adapter}, the adapter for {', '.join(chips)}.",
            f'Add <uses-native-library android:name="{adapter}" android:required="false"/>.',
        )
        for adapter, chips in needs.items()
    ]


def _wrong_test_apk(matrix: Matrix, build: Build) -> list[Finding]:
    if matrix.app.driver != "instrument" or matrix.app.instrument is None:
        return []
    path = matrix.app.instrument.test_apk
    try:
        targets = [target for _, target in read_build([path]).instrumentations]
    except InputError as error:
        return [Finding("install-failed", error.message, error.fix)]
    if build.package in targets:
        return []
    message = f"{path.name} instruments {', '.join(targets) or 'nothing'}, not {build.package}."
    fix = "Build the test APK from the same variant as the app."
    return [Finding("install-failed", message, fix)]
