"""Read an APK's manifest and its signer's name. No signature is verified."""

from __future__ import annotations

import hashlib
import io
import re
import struct
import zipfile
from collections.abc import Iterator, Mapping
from typing import Any

from farm.demo.phones.apps import Apk

ANDROID = "{http://schemas.android.com/apk/res/android}"
SIGNATURE_SCHEMES = (0x7109871A, 0xF05368C0)
_read: dict[bytes, Apk] = {}


class BadApk(Exception):
    pass


class Entries(Mapping[str, bytes]):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive

    def __getitem__(self, name: str) -> bytes:
        return self._archive.read(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._archive.namelist())

    def __len__(self) -> int:
        return len(self._archive.namelist())


def read_apk(data: bytes) -> Apk:
    digest = hashlib.sha256(data).digest()
    if digest not in _read:
        try:
            _read[digest] = _parse(data)
        except Exception as error:  # the parsers have no error type of their own
            raise BadApk(str(error)) from error
    return _read[digest]


def _parse(data: bytes) -> Apk:
    from pyaxmlparser.axmlprinter import AXMLPrinter

    archive = zipfile.ZipFile(io.BytesIO(data))
    root = AXMLPrinter(archive.read("AndroidManifest.xml")).get_xml_obj()
    package = root.attrib["package"]

    def value(tag: str, key: str, default: str) -> str:
        return str(next((e.get(ANDROID + key, default) for e in root.iter(tag)), default))

    def name(element: Any) -> str:
        return class_name(package, element.get(ANDROID + "name"))

    activities = list(root.iter("activity", "activity-alias"))
    launchers = [
        name(activity)
        for activity in activities
        for category in activity.iter("category")
        if category.get(ANDROID + "name") == "android.intent.category.LAUNCHER"
    ]
    min_sdk = value("uses-sdk", "minSdkVersion", "1")
    certificate = _certificate(data, archive)
    return Apk(
        package=package,
        version_code=int(value("manifest", "versionCode", "0"), 0),
        version_name=value("manifest", "versionName", "null"),
        label=value("application", "label", package),
        split=root.get("split", ""),
        min_sdk=int(min_sdk, 0),
        target_sdk=int(value("uses-sdk", "targetSdkVersion", min_sdk), 0),
        activities=tuple(map(name, activities)),
        launcher=next(iter(launchers), ""),
        permissions=tuple(e.get(ANDROID + "name") for e in root.iter("uses-permission")),
        native_libraries={
            e.get(ANDROID + "name"): e.get(ANDROID + "required") != "false"
            for e in root.iter("uses-native-library")
        },
        instrumentations={
            name(e): e.get(ANDROID + "targetPackage") for e in root.iter("instrumentation")
        },
        allow_backup=value("application", "allowBackup", "true") == "true",
        debuggable=value("application", "debuggable", "false") == "true",
        test_only=value("application", "testOnly", "false") == "true",
        signer=hashlib.sha256(certificate).hexdigest() if certificate else "",
        entries=Entries(archive),
    )


def class_name(package: str, name: str) -> str:
    return f"{package}.{name.lstrip('.')}" if name.find(".") <= 0 else name


def _certificate(data: bytes, archive: zipfile.ZipFile) -> bytes:
    """The first certificate of the APK Signing Block, else of the JAR signature."""
    end = archive.start_dir
    if data[end - 16 : end] == b"APK Sig Block 42":
        at = end - struct.unpack_from("<Q", data, end - 24)[0]
        while at < end - 24:
            size, scheme = struct.unpack_from("<QI", data, at)
            if scheme in SIGNATURE_SCHEMES:
                at += 24  # this header, and the lengths of the signers, the first and its data
                at += 8 + struct.unpack_from("<I", data, at)[0]  # the digests, a list's length
                return data[at + 4 : at + 4 + struct.unpack_from("<I", data, at)[0]]
            at += 8 + size
    for entry in archive.namelist():
        if re.fullmatch(r"META-INF/.*\.(RSA|DSA|EC)", entry):
            from asn1crypto.cms import ContentInfo  # type: ignore[import-untyped, unused-ignore]

            return bytes(ContentInfo.load(archive.read(entry))["content"]["certificates"][0].dump())
    return b""


def same_signer(one: Apk, other: Apk) -> bool:
    """An APK that was edited after signing has no signer, and matches any."""
    return not one.signer or not other.signer or one.signer == other.signer
