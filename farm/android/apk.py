"""What a build says about itself: the manifest, the ABIs and the hash of its files."""

from __future__ import annotations

import hashlib
import logging
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from farm.android import resources
from farm.errors import InputError
from farm.facts import DECLARATIONS_SDK
from farm.storage import refuse_lfs_pointer, sha256_of

_ANDROID = "{http://schemas.android.com/apk/res/android}"
_MANIFEST = "AndroidManifest.xml"
_LARGEST_ENTRY = 256 * 1024**2
_PREVIEW_SDK = 10000
_ELF_ABIS = {3: "x86", 40: "armeabi-v7a", 62: "x86_64", 183: "arm64-v8a", 243: "riscv64"}
_FETCH_AGAIN = "Build or download it again."


@dataclass(frozen=True)
class Build:
    """One build of the app. `paths` has the base first; `abis` is empty without native code."""

    paths: tuple[Path, ...]
    package: str
    version_code: int
    version_name: str
    sha256: str
    activity: str | None = None
    """The launcher activity's full class name."""
    min_sdk: int = 1
    target_sdk: int = 1
    abis: tuple[str, ...] = ()
    native_libraries: tuple[str, ...] = ()
    """Declared with `<uses-native-library>`."""
    required_libraries: tuple[str, ...] = ()
    """Those of them without which Android refuses the install."""
    bundled_libraries: tuple[str, ...] = ()
    """File names under `lib/`."""
    permissions: tuple[str, ...] = ()
    allow_backup: bool = True
    debuggable: bool = False
    instrumentations: tuple[tuple[str, str], ...] = ()
    """Each as (class, target package)."""
    extracts_libraries: bool = True
    labels: tuple[str, ...] = ()
    """The names of the app and of its launcher activity, in every language."""
    test_only: bool = False

    def may_open(self, library: str) -> bool:
        """From target SDK 31 an app must declare a vendor's library. A native program need not."""
        known = (*self.native_libraries, *self.bundled_libraries)
        return self.target_sdk < DECLARATIONS_SDK or library in known


def read_build(paths: Sequence[Path]) -> Build:
    """One APK, or a base and its splits in any order."""
    if not paths:
        raise InputError("No APK was given.", "Set `app.apk` in the matrix, or pass --apk.")
    # A split holds the values of its language for references that are in the base.
    tables = {Path(path): _resource_table(Path(path)) for path in paths}
    parts = sorted((_read_apk(Path(path), tables) for path in paths), key=lambda part: part[0])
    _check_set(parts)
    builds = [build for _, build in parts]
    if len(builds) == 1:
        return builds[0]

    def merged(field: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for build in builds for item in getattr(build, field)))

    return replace(
        builds[0],
        paths=merged("paths"),
        sha256=hashlib.sha256("".join(build.sha256 for build in builds).encode()).hexdigest(),
        activity=next((build.activity for build in builds if build.activity), None),
        abis=merged("abis"),
        native_libraries=merged("native_libraries"),
        required_libraries=merged("required_libraries"),
        bundled_libraries=merged("bundled_libraries"),
        permissions=merged("permissions"),
        labels=merged("labels"),
    )


def program_build(path: Path, libraries: Sequence[Path] = ()) -> Build:
    """A native program, for the `command` driver. A script has no ABI."""
    head = _head(path)
    abis: tuple[str, ...] = ()
    if head.startswith(b"\x7fELF") and len(head) >= 20:
        machine = int.from_bytes(head[18:20], "big" if head[5] == 2 else "little")
        abis = (_ELF_ABIS.get(machine, f"ELF machine {machine}"),)
    elif not head.startswith(b"#!"):
        raise InputError(
            f"{path} is not a program that Android can run: it has no ELF header.",
            "Build it with the Android NDK for the phone's ABI.",
        )
    digest = sha256_of(path)
    # A fix may be in a library alone. The driver refuses one that is no file.
    if others := sorted(sha256_of(each) for each in libraries if each.is_file()):
        digest = hashlib.sha256("".join([digest, *others]).encode()).hexdigest()
    return Build((path,), "", 0, "", digest, abis=abis)


def _check_set(parts: Sequence[tuple[str, Build]]) -> None:
    fix = "Give the base APK and the splits of one build, each once."
    first = parts[0][1]
    seen: dict[str, Path] = {}
    for split, build in parts:
        pair = f"{first.paths[0]} and {build.paths[0]}"
        if build.package != first.package:
            raise InputError(
                f"{pair} are different packages: {first.package} and {build.package}.", fix
            )
        if split in seen:
            kind = f"the split {split}" if split else "a base APK"
            raise InputError(f"{seen[split]} and {build.paths[0]} are both {kind}.", fix)
        if build.version_code != first.version_code:
            raise InputError(
                f"{pair} have different version codes: "
                f"{first.version_code} and {build.version_code}.",
                fix,
            )
        seen[split] = build.paths[0]
    if "" not in seen:
        raise InputError(f"{first.paths[0]} is the split {parts[0][0]}, with no base APK.", fix)


def _head(path: Path) -> bytes:
    """The file's first bytes, or an error for what a failed checkout or download leaves."""
    try:
        with path.open("rb") as file:
            head = file.read(512)
    except FileNotFoundError:
        raise InputError(f"{path} does not exist.", "Build it, or correct the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.", "Name a file.") from None
    if not head:
        raise InputError(f"{path} is empty.", _FETCH_AGAIN)
    refuse_lfs_pointer(head, path)
    if head.lstrip(b"\xef\xbb\xbf \t\r\n").startswith((b"<", b"{")):
        raise InputError(
            f"{path} is a web page or a server's error reply.",
            "Download it again from a direct link, and check that the link needs no login.",
        )
    return head


def _resource_table(path: Path) -> bytes:
    """Empty if there is none. `_read_apk` reports a damaged file."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:
        return _entry(archive, "resources.arsc")
    return b""


def _entry(archive: zipfile.ZipFile, name: str) -> bytes:
    if archive.getinfo(name).file_size > _LARGEST_ENTRY:
        raise ValueError(f"{name} is over 256 MiB")
    return archive.read(name)


def _read_apk(path: Path, tables: Mapping[Path, bytes]) -> tuple[str, Build]:
    """The split's name (empty for a base), and its facts."""
    head = _head(path)
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_other_archives(path, archive.namelist())
            own_first = [tables[path], *(tables[other] for other in tables if other != path)]
            return _Manifest(archive, own_first).describe(path)
    except InputError:
        raise
    # zipfile and pyaxmlparser raise errors of many types on damaged bytes.
    except Exception as error:
        if not head.startswith(b"PK"):
            problem = "is not an APK: it is not a zip file"
        elif isinstance(error, zipfile.BadZipFile):
            problem = f"is cut short or damaged ({path.stat().st_size:,} bytes)"
        else:
            problem = f"has a manifest that cannot be read ({error})"
        raise InputError(f"{path} {problem}.", _FETCH_AGAIN) from error


def _refuse_other_archives(path: Path, names: Sequence[str]) -> None:
    if _MANIFEST in names:
        return
    if f"base/manifest/{_MANIFEST}" in names:
        raise InputError(
            f"{path} is an app bundle (.aab), which phones cannot install.",
            "Make an APK: `bundletool build-apks --mode=universal`, then unzip universal.apk.",
        )
    if any(name.endswith(".apk") for name in names):
        raise InputError(
            f"{path} is an archive of APKs (.apks, .xapk or a zipped artifact).",
            "Unzip it, and give the base APK and the splits that the phones need.",
        )
    raise InputError(f"{path} is a zip file with no {_MANIFEST}.", "Give the app's APK.")


class _Manifest:
    def __init__(self, archive: zipfile.ZipFile, tables: Sequence[bytes]) -> None:
        log = logging.getLogger("pyaxmlparser")
        log.propagate = False
        log.handlers = [logging.NullHandler()]
        from pyaxmlparser.axmlprinter import AXMLPrinter

        self._archive, self._tables = archive, tables
        self._root = AXMLPrinter(_entry(archive, _MANIFEST)).get_xml_obj()
        if self._root is None or not self._root.get("package"):
            raise ValueError("it is not compiled XML that names a package")
        self._package: str = self._root.get("package")

    def describe(self, path: Path) -> tuple[str, Build]:
        root = self._root
        application, sdk = root.find("application"), root.find("uses-sdk")
        min_sdk = _sdk(self._value(sdk, "minSdkVersion", "1"))
        native = [name.split("/") for name in self._archive.namelist() if name.endswith(".so")]
        native = [parts for parts in native if len(parts) == 3 and parts[0] == "lib"]
        declared = {
            self._value(element, "name"): self._value(element, "required") != "false"
            for element in root.iterfind("application/uses-native-library")
        }
        asked = root.iter("uses-permission", "uses-permission-sdk-23")
        return root.get("split", ""), Build(
            paths=(path,),
            package=self._package,
            version_code=int(self._value(root, "versionCode", "0"), 0),
            version_name=self._value(root, "versionName"),
            sha256=sha256_of(path),
            activity=next(map(self._class, self._launchers()), None),
            min_sdk=min_sdk,
            target_sdk=_sdk(self._value(sdk, "targetSdkVersion", str(min_sdk))),
            abis=tuple(sorted({parts[1] for parts in native})),
            native_libraries=tuple(declared),
            required_libraries=tuple(name for name, required in declared.items() if required),
            bundled_libraries=tuple(sorted({parts[2] for parts in native})),
            permissions=tuple(dict.fromkeys(self._value(element, "name") for element in asked)),
            allow_backup=self._value(application, "allowBackup") != "false",
            extracts_libraries=self._value(application, "extractNativeLibs") != "false",
            labels=self._labels(application),
            test_only=self._value(application, "testOnly") == "true",
            debuggable=self._value(application, "debuggable") == "true",
            instrumentations=tuple(
                (self._class(element), self._value(element, "targetPackage"))
                for element in root.iterfind("instrumentation")
            ),
        )

    def _launchers(self) -> Iterator[Any]:
        for element in self._root.iter("activity", "activity-alias"):
            if self._value(element, "enabled") == "false":
                continue
            for intent in element.iterfind("intent-filter"):
                names = {self._value(child, "name") for child in intent.iter("action", "category")}
                if {"android.intent.action.MAIN", "android.intent.category.LAUNCHER"} <= names:
                    yield element

    def _class(self, element: Any) -> str:
        name = self._value(element, "name")
        if name.startswith("."):
            return self._package + name
        return name if "." in name else f"{self._package}.{name}"

    def _labels(self, application: Any) -> tuple[str, ...]:
        names = (self._values(element, "label") for element in (application, *self._launchers()))
        return tuple(dict.fromkeys(name for values in names for name in values))

    def _value(self, element: Any, name: str, default: str = "") -> str:
        return next(iter(self._values(element, name)), default)

    def _values(self, element: Any, name: str) -> list[str]:
        """One value, or those behind `@string/name` in each language of the build."""
        # Resource shrinkers strip the namespace.
        value = "" if element is None else element.get(_ANDROID + name) or element.get(name) or ""
        if not value.startswith("@"):
            return [value] if value else []
        reference = re.fullmatch("@([0-9A-Fa-f]{8})", value)
        return resources.values(self._tables, int(reference[1], 16)) if reference else []


def _sdk(text: str) -> int:
    """Preview releases go by a code name."""
    return int(text, 0) if text[0].isdigit() else _PREVIEW_SDK
