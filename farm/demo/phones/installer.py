"""The vendors' install prompts, as the screens of a system app."""

from __future__ import annotations

import threading
import time
from dataclasses import replace
from typing import Any

from farm.demo.phones.apps import Apk
from farm.demo.phones.device import Device, InstallPrompt, Package
from farm.demo.phones.faults import REFUSALS
from farm.demo.phones.process import AppProcess
from farm.demo.phones.shell import ShellCall
from farm.demo.phones.views import Row, Views

SCAN_SECONDS = 0.4
INSTALLERS = {
    "OPPO": ("coloros", "com.oplus.appdetail/.model.guide.ui.InstallGuideActivity"),
    "Xiaomi": ("xiaomi", "com.miui.securitycenter/com.miui.permcenter.install.AdbInstallActivity"),
    "vivo": ("vivo", "com.android.packageinstaller/.PackageInterceptActivity"),
}
RESULT = "com.oplus.appdetail/.model.finish.InstallFinishActivity"


def ask(call: ShellCall, apk: Apk) -> str:
    """Wait for an answer. Returns the refusal, or "" to go on."""
    device, prompt = call.device, call.device.prompt
    if prompt is None:
        return ""
    vendor, component = INSTALLERS[device.props["ro.product.manufacturer"]]
    process = _start(device, apk, component)
    values: dict[str, Any] = {"screen": "ask", "name": prompt.label or apk.label}
    values |= {"scanning": vendor == "coloros", "ticked": False}
    confirmed = threading.Event()

    def act(action: str) -> None:
        device.note(f"installer {action}")
        if action != "confirm":
            process.end()
        elif not values["scanning"] and not prompt.password:
            confirmed.set()

    Views(process, _screens(vendor, prompt), values, act).show()
    began = time.monotonic()
    # If the command ends first, the page stays and its button does nothing.
    while not confirmed.wait(0.05):
        call.sleep(0)
        values["scanning"] &= time.monotonic() < began + SCAN_SECONDS
        if process.killed.is_set() or time.monotonic() > began + prompt.seconds:
            process.end()
            return REFUSALS[vendor]
    if vendor == "coloros":
        values["screen"], device.front = "result", RESULT
    else:
        process.end()
    return ""


def _start(device: Device, apk: Apk, component: str) -> AppProcess:
    package = component.partition("/")[0]
    with device.lock:
        device.force_stop(package, "new install")
        device.packages[package] = Package(replace(apk, package=package), 10_100, {0})
        process = AppProcess(device, package)
        del device.packages[package]
        device.front = component
    return process


def _screens(vendor: str, prompt: InstallPrompt) -> dict[str, list[Row]]:
    def say(chinese: str, english: str) -> str:
        return english if prompt.english else chinese

    go_on = say("继续安装", "Install" if vendor == "xiaomi" else "Continue installation")
    confirm = {"button": prompt.button or go_on, "do": "confirm"}
    rows: list[Row] = [
        {"text": "{name}"},
        {"text": say("正在扫描", "Scanning"), "when": "scanning"},
    ]
    if prompt.password:
        rows += [{"field": "name", "id": "et_login_passwd_edit"}]
    if vendor == "coloros":
        rows += [{"text": "Some Game"}, {"button": say("安装", "Install"), "do": "advert"}]
    if vendor == "vivo":
        rows += [{"button": "已了解应用的风险检测结果", "set": {"ticked": True}}]
        confirm["enabled"] = "ticked"
    rows += [{"button": say("拒绝", "Deny"), "do": "deny"}, confirm]
    result: list[Row] = [{"text": "{name}"}, {"button": say("完成", "Done"), "do": "close"}]
    return {"ask": rows, "result": result}
