"""The APK: its ABI, its libraries, its signer and its test APK."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from farm.android.apk import Build, read_build
from farm.android.signing import Signer, read_signer
from farm.errors import InputError, Unsupported
from farm.facts import Finding
from farm.matrix.schema import Matrix
from farm.model.binaries import LARGE_PAGE, alignment_fault
from farm.model.preflight.shared import Preflight
from farm.words import some

_ONE_KEY = "Sign them all with one key. Debug keys differ between computers, so share a keystore."
_NEWEST_KEY = (
    "This build's key was retired by a rotation. Sign it with the new key and its lineage."
)


def check_apk(preflight: Preflight) -> list[Finding]:
    """The build has the phones' ABI, declares the chips' adapters, and suits the test APK."""
    matrix, build = preflight.matrix, preflight.build
    if build is None:
        raise Unsupported("The matrix names no APK or program.")
    findings, abi = [], matrix.app.abi
    if not build.abis:
        preflight.note("apk", f"{build.paths[0].name} has no native code, so any ABI suits it.")
    elif abi not in build.abis:
        message = f"{build.paths[0].name} has code for {', '.join(build.abis)}, but not for {abi}."
        fix = f"Build for {abi}, or add that ABI's split to `app.apk`."
        findings.append(Finding("wrong-abi", message, fix))
    findings += _undeclared(matrix, build) + _wrong_test_apk(matrix, build)
    return findings + _wrong_signers(preflight, build) + _unaligned(preflight, build)


def _wrong_signers(preflight: Preflight, build: Build) -> list[Finding]:
    """Android refuses a split, an update or an instrumentation that has another key."""
    if not build.package:
        return []
    base, others = build.paths[0], list(_signed_with(preflight.matrix, build))
    signers = {path: read_signer(path) for path in (base, *(path for path, _, _ in others))}
    if unsigned := _unsigned(preflight, signers):
        return unsigned
    signed = {path: signer for path, signer in signers.items() if signer and signer.certificates}
    mismatched = [
        f"{role} {path.name} by {signed[path]}"
        for path, role, fits in others
        if {base, path} <= signed.keys() and not fits(signed[base], signed[path])
    ]
    if not mismatched:
        return []
    message = f"{base.name} is signed by {signed[base]}, but {some(mismatched)}."
    retired = any(each.has_retired(signed[base]) for each in signed.values())
    return [Finding("wrong-signer", message, _NEWEST_KEY if retired else _ONE_KEY)]


def _signed_with(
    matrix: Matrix, build: Build
) -> Iterator[tuple[Path, str, Callable[[Signer, Signer], bool]]]:
    """Each other APK, what it is, and Android's rule for the base's signer and its own."""
    for path in build.paths[1:]:
        yield path, "its split", Signer.is_same
    if matrix.app.driver == "instrument" and matrix.app.instrument:
        yield matrix.app.instrument.test_apk, "its test APK", Signer.may_instrument
    for paths in matrix.app.upgrade_from:
        for path in paths:
            yield path, "the older build", Signer.may_update


def _unsigned(preflight: Preflight, signers: dict[Path, Signer | None]) -> list[Finding]:
    if unread := [path.name for path, signer in signers.items() if signer is None]:
        preflight.note("apk", f"The signer was not checked for {some(unread)}.")
    if unsigned := [path.name for path, s in signers.items() if s and not s.certificates]:
        if not preflight.matrix.virtual:
            return [Finding("wrong-signer", f"Not signed: {some(unsigned)}.", _ONE_KEY)]
        preflight.note("apk", f"Not signed, which only a virtual phone accepts: {some(unsigned)}.")
    return []


def _unaligned(preflight: Preflight, build: Build) -> list[Finding]:
    chips = [chip for chip in preflight.matrix.chips.values() if chip.page_size > 4096]
    page = max((chip.page_size for chip in chips), default=LARGE_PAGE)
    phones = some(chip.id for chip in chips) or "some newer phones"
    fault = alignment_fault(build, preflight.matrix.app.abi, page, phones)
    if fault and not chips:
        preflight.note("apk", f"Warning: {fault.message} {fault.fix}")
    return [replace(fault, chips=tuple(chip.id for chip in chips))] if fault and chips else []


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
            f'Add <uses-native-library android:name="{adapter}" android:required="false"/>, '
            "or correct the chip's `adapter`.",
            chips=tuple(chips),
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
