"""The package manager: `pm`, `dumpsys package` and Auto Backup."""

from __future__ import annotations

import math
from contextlib import suppress
from datetime import datetime

from farm.demo.phones import installer
from farm.demo.phones.apks import BadApk, read_apk, same_signer
from farm.demo.phones.apps import Apk
from farm.demo.phones.device import Device, Package
from farm.demo.phones.disk import PRIVATE, SHARED, resolve, within
from farm.demo.phones.shell import Refusal, ShellCall, applet, options

BACKUP_QUOTA = 25 << 20
BLOCK = 4096
INSTALL_FLAGS = ("rRtdgS:", "user=")
RUNTIME_PERMISSIONS = (
    "CAMERA", "POST_NOTIFICATIONS", "RECORD_AUDIO", "READ_MEDIA_IMAGES", "READ_MEDIA_VIDEO",
    "READ_EXTERNAL_STORAGE", "WRITE_EXTERNAL_STORAGE", "ACCESS_FINE_LOCATION",
)  # fmt: skip


class InstallFailure(Exception):
    """What goes between the brackets of `Failure [...]`."""


def _thrown(command: str, exception: str) -> Refusal:
    return Refusal(f"\nException occurred while executing '{command}':\n{exception}", 255)


def _runtime(permission: str) -> bool:
    return permission.removeprefix("android.permission.") in RUNTIME_PERMISSIONS


def _source(call: ShellCall, path: str, size: str) -> bytes:
    if path == "-":
        return call.read(int(size))
    if not within(resolve(path), SHARED):
        with suppress(OSError):
            return call.disk.read(path)
    raise Refusal(
        f"Error: Unable to open file: {path}\nConsider using a file under /data/local/tmp/", 255
    )


def _session(call: ShellCall, command: str, number: str) -> tuple[set[str], list[bytes]]:
    if number not in call.device.sessions:
        denial = f"java.lang.SecurityException: Caller has no access to session {number}"
        raise _thrown(command, denial)
    return call.device.sessions[number]


@applet("pm install-create")
def create(call: ShellCall, args: list[str]) -> None:
    flags, _ = options(args, *INSTALL_FLAGS)
    if int(flags.get("-S", 0)) > call.device.volume.free:
        full = "java.io.IOException: Requested internal only, but not enough space"
        raise _thrown("install-create", f"android.os.ParcelableException: {full}")
    number = str(next(call.device.ids))
    call.device.sessions[number] = (set(flags), [])
    call.say(f"Success: created install session [{number}]")


@applet("pm install-write")
def write(call: ShellCall, args: list[str]) -> None:
    flags, (number, _, *path) = options(args, "S:")
    data = _source(call, path[0] if path else "-", flags.get("-S", ""))
    _session(call, "install-write", number)[1].append(data)
    call.say(f"Success: streamed {len(data)} bytes")


@applet("pm install-abandon")
def abandon(call: ShellCall, args: list[str]) -> None:
    _session(call, "install-abandon", args[0])
    del call.device.sessions[args[0]]
    call.say("Success")


@applet("pm install-commit")
def commit(call: ShellCall, args: list[str]) -> None:
    flags, files = _session(call, "install-commit", args[0])
    del call.device.sessions[args[0]]
    _report(call, flags, files)


@applet("pm install")
def install(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, *INSTALL_FLAGS)
    _report(call, set(flags), [_source(call, path, flags.get("-S", "")) for path in paths or "-"])


def _report(call: ShellCall, flags: set[str], files: list[bytes]) -> None:
    try:
        apks = [read_apk(data) for data in files]
        base = _vet(call.device, flags, apks, sum(map(len, files)))
        if base.package not in call.device.packages and (refusal := installer.ask(call, base)):
            raise InstallFailure(refusal)
        with call.device.lock:
            _install(call.device, _vet(call.device, flags, apks, sum(map(len, files))), apks, flags)
            call.device.packages[base.package].size = sum(map(len, files))
    except BadApk as error:
        call.say(f"Failure [INSTALL_PARSE_FAILED_NOT_APK: Failed to parse base.apk: {error}]")
    except InstallFailure as failure:
        call.say(f"Failure [{failure}]")
    else:
        return call.say("Success")
    call.code = 1
    return None


def _vet(device: Device, flags: set[str], apks: list[Apk], size: int) -> Apk:
    """The base APK, if the phone takes this set."""

    def refuse(when: object, reason: str) -> None:
        if when:
            raise InstallFailure(f"INSTALL_FAILED_{reason}")

    bases = [apk for apk in apks if not apk.split]
    refuse(not bases, "INVALID_APK: Full install must include a base package")
    refuse(len(bases) > 1, "INVALID_APK: Split null was defined multiple times")
    base, name = bases[0], bases[0].package
    for apk in apks:
        matches = (apk.package, apk.version_code) == (name, base.version_code)
        refuse(not matches, f"INVALID_APK: split {apk.split} inconsistent with {name}")
    if device.install_refusal:
        raise InstallFailure(device.install_refusal)
    refuse(size > device.volume.free, "INSUFFICIENT_STORAGE")
    versions = f"#{base.min_sdk} (current version is #{device.sdk})"
    refuse(base.min_sdk > device.sdk, f"OLDER_SDK: Requires newer sdk version {versions}")
    hint = "Failed to install test-only apk. Did you forget to add -t?"
    refuse(base.test_only and "-t" not in flags, f"TEST_ONLY: {hint}")
    abis = {path.split("/")[1] for apk in apks for path in apk.entries if path.startswith("lib/")}
    extract = "Failed to extract native libraries, res=-113"
    refuse(abis and "arm64-v8a" not in abis, f"NO_MATCHING_ABIS: {extract}")
    for library, required in base.native_libraries.items():
        needs = f"Package {name} requires unavailable native shared library {library}; failing!"
        absent = library not in device.public_libraries
        refuse(required and absent, f"MISSING_SHARED_LIBRARY: {needs}")
    if old := device.packages.get(name):
        again = f"Attempt to re-install {name} without first uninstalling."
        refuse("-R" in flags, f"ALREADY_EXISTS: {again}")
        new, current = base.version_code, old.apk.version_code
        older = f"Downgrade detected: Update version code {new} is older than current {current}"
        allowed = "-d" in flags and old.apk.debuggable
        refuse(new < current and not allowed, f"VERSION_DOWNGRADE: {older}")
        clash = f"Existing package {name} signatures do not match newer version; ignoring!"
        refuse(not same_signer(base, old.apk), f"UPDATE_INCOMPATIBLE: {clash}")
    return base


def _install(device: Device, base: Apk, apks: list[Apk], flags: set[str]) -> None:
    name = base.package
    device.force_stop(name, "installPackageLI")
    if name not in device.packages:
        device.packages[name] = Package(base, next(device.uids), set())
        if base.allow_backup and device.settings.get("secure/backup_auto_restore") != "0":
            for path, data in device.backups.get(name, {}).items():
                with suppress(OSError):
                    device.root.write(path, data)
    package = device.packages[name]
    package.apk, package.updated = base, datetime.now()
    package.users.add(0)
    files = (f"split_{apk.split}" if apk.split else "base" for apk in apks)
    package.paths = [f"/data/app/~~virtual/{name}-1/{file}.apk" for file in files]
    if "-g" in flags:
        package.granted.update(filter(_runtime, base.permissions))


def _wipe(device: Device, name: str, why: str) -> None:
    device.force_stop(name, why)
    device.packages[name].granted.clear()
    for folder in (f"{PRIVATE}/{name}", f"{SHARED}/Android/data/{name}"):
        with suppress(OSError):  # a protected path stays, and pm does not say so
            device.root.remove(folder)


def _back_up(device: Device, name: str) -> None:
    """Stands for the backup that a phone makes overnight."""
    paths = device.root.walk(f"{PRIVATE}/{name}/files")
    small = sum(map(device.root.size, paths)) <= BACKUP_QUOTA
    if paths and small and device.packages[name].apk.allow_backup:
        device.backups[name] = {path: device.root.read(path) for path in paths}


@applet("pm uninstall")
def uninstall(call: ShellCall, args: list[str]) -> None:
    flags, (name,) = options(args, "k", "user=")
    device, user = call.device, flags.get("--user")
    with device.lock:
        users = device.packages[name].users if name in device.packages else set()
        leaving = users & {int(user)} if user else set(users)
        users -= leaving
        # Without a user, this also takes the data that an earlier `-k` kept.
        found = bool(leaving) if user else name in device.packages
        if found and "-k" not in flags and (0 in leaving or not users):
            device.force_stop(name, "deletePackageX")
            _back_up(device, name)
            _wipe(device, name, "deletePackageX")
            device.exits.pop(name, None)
            if not users:
                del device.packages[name]
    reason = f"not installed for {user}" if user else "DELETE_FAILED_INTERNAL_ERROR"
    call.say("Success" if found else f"Failure [{reason}]")
    call.code = 0 if found else 1


@applet("pm clear")
def clear(call: ShellCall, args: list[str]) -> None:
    (name,) = options(args, "", "user=")[1]
    with call.device.lock:
        if name not in call.device.packages:
            raise Refusal("Failed")
        _wipe(call.device, name, "clear data")
    call.say("Success")


@applet("pm grant")
def grant(call: ShellCall, args: list[str]) -> None:
    name, permission = options(args, "", "user=")[1]
    package = call.device.packages.get(name)
    if package is None:
        raise Refusal("Failure [package not found]")
    if not call.device.shell_grants:
        problem = "grantRuntimePermission: Neither user 2000 nor current process has "
        problem += "android.permission.GRANT_RUNTIME_PERMISSIONS."
    elif permission not in package.apk.permissions:
        problem = f"Package {name} has not requested permission {permission}"
    elif not _runtime(permission):
        problem = f"Permission {permission} requested by {name} is not a changeable permission type"
    else:
        return package.granted.add(permission)
    raise _thrown("grant", f"java.lang.SecurityException: {problem}")


@applet("appops set")
def set_op(call: ShellCall, args: list[str]) -> None:
    name, op, mode = (word for word in args if word != "--uid")
    if name not in call.device.packages:
        raise Refusal(f"Error: No UID for {name} in user 0")
    granted = call.device.packages[name].granted
    (granted.add if mode == "allow" else granted.discard)(f"android.permission.{op}")


@applet("pm path")
def path(call: ShellCall, args: list[str]) -> None:
    package = call.device.packages.get(args[-1])
    paths = package.paths if package and 0 in package.users else []
    paths = ["/system/framework/framework-res.apk"] if args[-1] == "android" else paths
    call.say(*(f"package:{path}" for path in paths))
    call.code = 0 if paths else 1


@applet("pm list packages")
def list_packages(call: ShellCall, args: list[str]) -> None:
    flags, part = options(args, "u3", "user=")
    for name, package in list(call.device.packages.items()):
        users = package.users & {int(flags["--user"])} if "--user" in flags else package.users
        if (users or "-u" in flags) and "".join(part) in name:
            call.say(f"package:{name}")


@applet("dumpsys package")
def dump(call: ShellCall, args: list[str]) -> None:
    package = call.device.packages.get(args[0])
    if package is None:
        return call.say(f"Unable to find package: {args[0]}")
    apk = package.apk
    flags = {"DEBUGGABLE": apk.debuggable, "HAS_CODE": True, "ALLOW_CLEAR_USER_DATA": True}
    flags |= {"TEST_ONLY": apk.test_only, "ALLOW_BACKUP": apk.allow_backup}
    lines = [
        f"appId={package.uid}",
        f"versionCode={apk.version_code} minSdk={apk.min_sdk} targetSdk={apk.target_sdk}",
        f"versionName={apk.version_name}",
        f"flags=[ {' '.join(flag for flag, on in flags.items() if on)} ]",
    ]
    for title, names in {
        "usesNativeLibraries": [n for n, needed in apk.native_libraries.items() if needed],
        "usesOptionalNativeLibraries": [
            n for n, needed in apk.native_libraries.items() if not needed
        ],
        "requested permissions": list(apk.permissions),
    }.items():
        lines += [f"{title}:", *(f"  {name}" for name in names)] if names else []
    lines.append(f"lastUpdateTime={package.updated:%F %T}")
    for user in sorted(package.users | {0}):
        new = not package.launched
        state = f"installed={user in package.users} hidden=false stopped={new}".lower()
        lines += [
            f"User {user}: ceDataInode=1001 {state} notLaunched={str(new).lower()} enabled=0",
            f"  firstInstallTime={package.installed:%F %T}",
            "  runtime permissions:",
            *(
                f"    {name}: granted={str(name in package.granted).lower()}"
                for name in filter(_runtime, apk.permissions)
            ),
        ]
    head = ("Packages:", f"  Package [{apk.package}] (1a2b3c4):")
    return call.say(*head, *(f"    {line}" for line in lines))


def _size_line(name: str, size: int) -> str:
    for unit, scale in (("Gb", 1 << 30), ("Mb", 1 << 20), ("Kb", 1 << 10)):
        if size > scale:
            return f"{name}: {size} bytes ({size / scale:.2f} {unit})"
    return f"{name}: {size} bytes"


@applet("pm get-package-storage-stats")
def storage_stats(call: ShellCall, args: list[str]) -> None:
    (name,) = options(args, "", "user=")[1]
    device = call.device

    def used(*folders: str) -> int:
        with device.volume.lock:
            paths = [path for folder in folders for path in device.root.walk(folder)]
            return sum(math.ceil(device.root.size(path) / BLOCK) * BLOCK for path in paths)

    if device.sdk < 35:
        call.say("Unknown command: get-package-storage-stats")
        call.code = 255
    elif "storage-stats" in device.missing:
        call.say("Error: get_package_storage_stats flag is not enabled")
        call.code = 1
    elif name not in device.packages:
        reason = f"reason: android.content.pm.PackageManager$NameNotFoundException: {name}"
        call.say(f"Failure [failed to get storage stats], {reason}")
        call.fail(f"Failed to get storage stats, {reason}", 255)
    else:
        private, external = f"{PRIVATE}/{name}", f"{SHARED}/Android/data/{name}"
        apks = device.packages[name].size
        # A new app has three empty folders: its own, `cache` and `code_cache`.
        sizes = {
            "code": apks + used(f"{SHARED}/Android/obb/{name}"),
            "data": 3 * BLOCK + used(private, external, f"{SHARED}/Android/media/{name}"),
            "cache": 2 * BLOCK
            + used(f"{private}/cache", f"{private}/code_cache", f"{external}/cache"),
            "apk": apks,
            **dict.fromkeys(("lib", "dm", "dexopt artifacts"), 0),
            **dict.fromkeys(("current profile ", "reference profile"), 0),
            "external cache": used(f"{external}/cache"),
        }
        call.say(*(_size_line(*item) for item in sizes.items()))


@applet("bmgr autorestore")
def autorestore(call: ShellCall, args: list[str]) -> None:
    on = {"true": True, "false": False}[args[0]]
    call.device.settings["secure/backup_auto_restore"] = str(int(on))
    call.say(f"Auto restore is now {'enabled' if on else 'disabled'} for user 0")
