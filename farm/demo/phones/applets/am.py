"""The activity manager: `am` and `dumpsys activity`."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress

from farm.demo.phones.adbd import Hangup
from farm.demo.phones.apks import same_signer
from farm.demo.phones.apps import Apk
from farm.demo.phones.device import Device
from farm.demo.phones.process import AppProcess
from farm.demo.phones.shell import Refusal, ShellCall, applet, options
from farm.demo.phones.tree import views_in_front

EXTRAS = ("-e", "--es", "--ei", "--el", "--ez")


def _take_extras(args: list[str]) -> tuple[dict[str, str], list[str]]:
    extras, rest, words = {}, [], list(args)
    while words:
        if words[0] in EXTRAS:
            _, key, value, *words = words
            extras[key] = value
        else:
            rest.append(words.pop(0))
    return extras, rest


def _component(device: Device, component: str) -> tuple[Apk | None, str]:
    package, name = component.split("/")
    found = device.packages.get(package)
    apk = found.apk if found and 0 in found.users else None
    return apk, package + name if name.startswith(".") else name


@applet("am start", "am start-activity")
def start(call: ShellCall, args: list[str]) -> None:
    extras, rest = _take_extras(args)
    flags, words = options(rest, "WSn:a:c:f:", "user=")
    device, component = call.device, flags.get("-n") or words[0]
    call.say(f"Starting: Intent {{ cmp={component} }}")
    with device.lock:
        apk, name = _component(device, component)
        if apk is None or name not in apk.activities:
            absent = f"Error: Activity class {{{component}}} does not exist."
            raise Refusal(f"Error type 3\n{absent}", int(device.sdk >= 35))
        if "-S" in flags:
            device.force_stop(apk.package, "from pid 2000")
        if (views := views_in_front(device)) and views.guest:
            views.back()  # Starting a singleTask activity finishes all that lies above it.
        running = device.processes.get(apk.package)
        (running or AppProcess(device, apk.package)).show_activity(name, extras)
    if "-W" in flags:
        state = f"LaunchState: {'HOT' if running else 'COLD'}"
        times = ("TotalTime: 12", "WaitTime: 14")
        call.say("Status: ok", state, f"Activity: {component}", *times, "Complete")


@applet("am force-stop")
def force_stop(call: ShellCall, args: list[str]) -> None:
    (package,) = options(args, "", "user=")[1]
    call.device.force_stop(package, "from pid 2000")


def _bundle(kind: str, values: Mapping[str, str], end: str) -> list[str]:
    lines = [f"INSTRUMENTATION_{kind}: {key}={value}" for key, value in values.items()]
    return [*lines, f"INSTRUMENTATION_{end}"]


def _instrumented(device: Device, component: str) -> AppProcess | str:
    """A new process of the target, or why there is none."""
    apk, runner = _component(device, component)
    if apk is None or runner not in apk.instrumentations:
        return f"Unable to find instrumentation info for: ComponentInfo{{{component}}}"
    name = apk.instrumentations[runner]
    if name not in device.packages:
        return f"Unable to find instrumentation target package: {name}"
    if not same_signer(apk, device.packages[name].apk):
        return (
            f"Permission Denial: starting instrumentation ComponentInfo{{{component}}} not allowed "
            f"because package {apk.package} does not have a signature matching the target {name}"
        )
    device.force_stop(name, "start instr")
    return AppProcess(device, name)


@applet("am instrument")
def instrument(call: ShellCall, args: list[str]) -> None:
    arguments, rest = _take_extras(args)
    (component,) = options(rest, "rw", "user=", "no-hidden-api-checks", "no-window-animation")[1]
    with call.device.lock:
        process = _instrumented(call.device, component)
    if isinstance(process, str):
        values = {"Error": process, "id": "ActivityManagerService"}
        call.say(*_bundle("STATUS", values, "STATUS_CODE: -1"))
        if process.startswith("Permission Denial"):
            raise Refusal(f"java.lang.SecurityException: {process}")
        raise Refusal(f"android.util.AndroidException: INSTRUMENTATION_FAILED: {component}")
    ending = _bundle("RESULT", {"shortMsg": "Process crashed."}, "CODE: 0")

    def status(code: int, values: Mapping[str, str]) -> None:
        process.check()
        with suppress(Hangup):  # the instrumentation outlives `am`, as on a phone
            call.say(*_bundle("STATUS", values, f"STATUS_CODE: {code}"))

    def work() -> None:
        result = process.app.instrument(process, arguments, status)
        with call.device.lock:
            process.check()
            ending[:] = _bundle("RESULT", result, "CODE: -1")
            process.stop("finished inst")

    process.spawn(work)
    while not process.killed.wait(0.5):
        call.sleep(0)
    call.say(*ending)


@applet("dumpsys activity exit-info")
def exit_info(call: ShellCall, args: list[str]) -> None:
    (package,) = args
    exits = list(call.device.exits.get(package, ()))
    lines = ["ACTIVITY MANAGER PROCESS EXIT INFO (dumpsys activity exit-info)"]
    if exits:
        lines += [f"  package: {package}", f"    Historical Process Exit for uid={exits[0].uid}"]
    for number, each in enumerate(exits):
        uids = f"realUid={each.uid} packageUid={each.uid} definingUid={each.uid} user=0"
        lines += [
            f"        ApplicationExitInfo #{number}:",
            f"          timestamp={each.at.isoformat(' ', 'milliseconds')} pid={each.pid} {uids}",
            f"          process={package} reason={each.reason} status={each.status}",
            f"          importance=100 pss=0.00 rss=131MB description={each.description} "
            "state=empty trace=null",
        ]
    call.say(*lines)


@applet("dumpsys activity activities")
def activities(call: ShellCall, args: list[str]) -> None:
    call.say("ACTIVITY MANAGER ACTIVITIES (dumpsys activity activities)")
    record = f"ActivityRecord{{5e1f2a7 u0 {call.device.front} t12}}"
    call.say(f"    * Hist  #0: {record}")
    if (views := views_in_front(call.device)) and views.guest:
        record = f"ActivityRecord{{80c41d3 u0 {views.guest} t12}}"
    if call.device.awake and not call.device.keyguard:
        call.say(f"      topResumedActivity={record}")
    call.say(f"  ResumedActivity: {record}")  # With none resumed, Android names the topmost.
