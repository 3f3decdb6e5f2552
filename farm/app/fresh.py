"""The fresh install: remove every trace of the app, prove it, and install a build."""

from __future__ import annotations

from farm.android import backup, files, health, network, packages, run_as
from farm.android.apk import Build
from farm.android.phone import Phone
from farm.android.prompts import PromptPolicy
from farm.app.config import WorkerConfig
from farm.errors import AppFailure, FarmFault
from farm.model.binaries import alignment_fault, runs_unaligned
from farm.pool import consent, leases

# Android removes these with the app. One that the shell made while the app was absent stays.
_APP_FOLDERS = ("/sdcard/Android/data", "/sdcard/Android/obb", "/sdcard/Android/media")


def wipe(phone: Phone, config: WorkerConfig) -> None:
    package = config.subject.build.package
    _claim(phone, config)
    for name in _packages(config):
        if packages.present(phone, name):
            packages.uninstall(phone, name)
    own = [f"{folder}/{package}" for folder in _APP_FOLDERS] if package else []
    for path in own:
        if files.presence(phone, path) == "present":
            files.remove(phone, path)
    for path in config.matrix.app.leftovers:
        files.remove(phone, path)
    folder = config.matrix.app.assets_dir
    # A private folder went with the app.
    outlives = folder and not run_as.is_private(folder) and config.matrix.app.downloads
    if folder and outlives and (kept := files.list_files(phone, folder)):
        raise FarmFault(
            f"{config.unit.id} still holds {kept[0].path} after the uninstall",
            f"add {folder} to app.leftovers, so that the farm may remove it",
            cause="leftover",
        )


def install(
    phone: Phone, config: WorkerConfig, build: Build, *, replace: bool = False
) -> list[str]:
    """Install `build` and the test APK, and return the permissions that the phone would not grant.

    A native program is pushed by its driver.
    """
    if not build.package:
        return []
    _claim(phone, config)
    timeout = config.matrix.deadlines.install

    def policy(of: Build) -> PromptPolicy:
        names = (of.package, *of.labels)
        return consent.prompt_policy(phone, config.unit.id, config.matrix.installs, names)

    with backup.no_restore(phone):
        consent.mark_installing(phone, build.package, timeout)
        packages.install(
            phone, build.paths, timeout=timeout, replace=replace, prompts=policy(build)
        )
        consent.mark_installed(phone, build.package)
    if helper := config.subject.helper:
        if packages.present(phone, helper.package):
            packages.uninstall(phone, helper.package)
        packages.install(phone, helper.paths, timeout=timeout, prompts=policy(helper))
    named = config.matrix.app.permissions
    return packages.grant(phone, build.package, build.permissions if named is None else named)


def check_page_size(phone: Phone, config: WorkerConfig) -> str:
    """Fail a build that cannot load on this phone. Returns a note if Android will try it anyway."""
    build, page = config.subject.build, health.page_size(phone) or 0
    if not (found := alignment_fault(build, config.matrix.app.abi, page, config.unit.id)):
        return ""
    if not runs_unaligned(build, config.unit.identity.sdk):
        raise AppFailure(found.message, found.fix, cause=found.cause)
    return f"{found.message} Android runs it in a compatibility mode. {found.fix}"


def _packages(config: WorkerConfig) -> list[str]:
    builds = (config.subject.helper, config.subject.build)
    return [build.package for build in builds if build and build.package]


def _claim(phone: Phone, config: WorkerConfig) -> None:
    leases.check(phone, config.lease)
    package = config.subject.build.package
    if package and not consent.may_wipe(phone, config.unit, package):
        raise consent.refusal(config.unit, package)
    if package:
        network.lift(phone, package)
