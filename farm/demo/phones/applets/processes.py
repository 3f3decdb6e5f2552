"""Processes: their list, their memory, and commands run as an app's user."""

from __future__ import annotations

from farm.demo.phones.device import Running
from farm.demo.phones.disk import PRIVATE, Disk, shell_may, within
from farm.demo.phones.process import AppProcess
from farm.demo.phones.shell import Refusal, ShellCall, applet, execute, options

ZYGOTE = 900


def _by_pid(call: ShellCall, pid: str) -> Running | None:
    return next((p for p in list(call.device.processes.values()) if str(p.pid) == pid), None)


@applet("ps -A")
def ps(call: ShellCall, args: list[str]) -> None:
    rows = (f"{p.pid:5} {ZYGOTE:5} {p.package}" for p in list(call.device.processes.values()))
    call.say("  PID  PPID NAME", f"{ZYGOTE:5}     1 zygote64", *rows)


@applet("pgrep -f")
def pgrep(call: ShellCall, args: list[str]) -> None:
    pids = [pid for pid, (command, _) in list(call.device.programs.items()) if args[0] in command]
    call.say(*pids)
    call.code = 0 if pids else 1


@applet("kill -INT", "kill -KILL")
def interrupt(call: ShellCall, args: list[str]) -> None:
    for pid in args:
        call.device.programs[pid][1].set()


@applet("am crash")
def crash(call: ShellCall, args: list[str]) -> None:
    def fail() -> None:
        raise RuntimeError("shell-induced crash")

    if isinstance(process := call.device.processes.get(args[-1]), AppProcess):
        process.spawn(fail)
        process.killed.wait(10)


@applet("dumpsys meminfo")
def meminfo(call: ShellCall, args: list[str]) -> None:
    (pid,) = options(args, "", "local")[1]
    if (process := _by_pid(call, pid)) is None:
        return call.say(f"No process found for: {pid}")
    size = process.pss >> 10
    return call.say(
        "Applications Memory Usage (in Kilobytes):",
        f"** MEMINFO in pid {pid} [{process.package}] **",
        f"           TOTAL PSS: {size:8}            TOTAL RSS: {size:8}       TOTAL SWAP PSS: 0",
    )


@applet("grep -rsE")
def grep_fdinfo(call: ShellCall, args: list[str]) -> None:
    """Only the search for DMA buffers, which the shell itself may not read."""
    call.code = 2
    for folder in args[1:] if call.as_app else ():
        if process := _by_pid(call, folder.split("/")[2]):
            fields = ("ino:\t71", f"size:\t{process.held}", "exp_name:\tmtk_mm")
            call.say(*(f"{folder}/88:{field}" for field in fields))
            call.code = 0


@applet("sh -c")
def script(call: ShellCall, args: list[str]) -> None:
    """Only the one that starts a native program."""
    if "oom_score_adj" not in args[0]:
        raise ValueError("an unknown script")
    execute(call, ["log", "-t", args[1], f"Start proc {next(call.device.ids)}:program/shell"])
    execute(call, args[2:])


@applet("pwd")
def pwd(call: ShellCall, args: list[str]) -> None:
    call.say(call.env.get("HOME", "/"))


@applet("run-as")
def run_as(call: ShellCall, args: list[str]) -> None:
    name, *command = args
    device, home = call.device, f"{PRIVATE}/{name}"
    if name not in device.packages:
        raise Refusal(f"run-as: unknown package: {name}")
    if not (device.packages[name].apk.debuggable or device.all_debuggable):
        raise Refusal(f"run-as: package not debuggable: {name}")
    device.root.mkdir(home, parents=True)
    call.env["HOME"] = home
    call.as_app = Disk(device.volume, lambda at, write: within(at, home) or shell_may(at, write))
    if command[0] == "cat" and command[-1].endswith("/maps"):
        for process in filter(None, (_by_pid(call, path.split("/")[2]) for path in command[1:])):
            where = "7a1c200000-7a1c400000 r-xp 00000000 fe:09 2210      "
            call.say(*(f"{where} {library}" for library in process.libraries))
    else:
        execute(call, command)
