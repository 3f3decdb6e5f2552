"""Whether a build can run on a phone and reach its NPU, judged before any install. Pure."""

from __future__ import annotations

import posixpath

from farm.android.apk import Build
from farm.android.npu import NpuStack
from farm.android.props import Identity
from farm.facts import Finding
from farm.language import _
from farm.matrix.schema import Chip


def judge_fit(
    build: Build, chip: Chip, identity: Identity, stack: NpuStack
) -> tuple[list[Finding], list[Finding]]:
    """What would stop a run, and what only might."""
    problems = _refusals(build, identity)
    notes: list[Finding] = []
    if build.test_only and identity.manufacturer.lower() in ("oppo", "oneplus", "realme"):
        message = _("the APK is marked android:testOnly, which ColorOS may refuse with -99")
        notes.append(Finding("install-refused", message, _("Build it with `gradlew assemble`.")))
    expected = posixpath.basename(chip.adapter or "")
    if expected and expected not in (*stack.adapters, *build.bundled_libraries):
        message = _("the matrix expects {library}, which was not found on the phone")
        fix = _("Correct `adapter` for chip {chip}: a system update can change it.")
        absent = Finding(
            "wrong-adapter", message.format(library=expected), fix.format(chip=chip.id)
        )
        (notes if stack.denied else problems).append(absent)
    # Only MediaTek's own libraries are surveyed in full.
    for name in build.required_libraries:
        if "neuron" in name and name not in (*stack.public, *stack.adapters):
            message = _("the APK requires {library}, which was not found, so Android may refuse it")
            fix = _('Set android:required="false" on it.')
            notes.append(Finding("install-failed", message.format(library=name), fix))
    # The vendor's private adapters cannot be opened, declared or not.
    offered = [name for name in stack.adapters if name in stack.public or name == expected]
    for name in offered:
        if not build.may_open(name) and expected in ("", name):
            (problems if expected else notes).append(_undeclared(name))
    return problems, notes


def _refusals(build: Build, identity: Identity) -> list[Finding]:
    found = []
    if identity.sdk and build.min_sdk > identity.sdk:
        message = _("the APK needs API {needed}, and the phone has {found}")
        message = message.format(needed=build.min_sdk, found=identity.sdk)
        found.append(Finding("install-failed", message, _("Update the phone, or lower minSdk.")))
    if build.abis and identity.abis and not set(build.abis) & set(identity.abis):
        message = _("the APK's native code is for {abis} only").format(abis=", ".join(build.abis))
        fix = _("Build it for {abi}.").format(abi=identity.abis[0])
        found.append(Finding("install-failed", message, fix))
    return found


def _undeclared(library: str) -> Finding:
    message = _("the APK does not declare the phone's adapter {library}, so the app cannot open it")
    element = f'<uses-native-library android:name="{library}" android:required="false"/>'
    fix = _("Add {element} to the manifest.").format(element=element)
    return Finding("undeclared-library", message.format(library=library), fix)
