"""Properties, the log, settings, health and the firewall."""

from __future__ import annotations

from farm.demo.phones.device import Log
from farm.demo.phones.disk import SHARED
from farm.demo.phones.shell import Refusal, ShellCall, applet, options

SWITCH = {"true": True, "false": False}
SKIN_THRESHOLDS = (40, 44, 48, 55, 60, 70)


@applet("getprop")
def getprop(call: ShellCall, args: list[str]) -> None:
    props = call.device.props | ({"sys.boot_completed": "1"} if call.device.booted else {})
    if args:
        call.say(props.get(args[0], "".join(args[1:])))
    else:
        call.say(*(f"[{name}]: [{value}]" for name, value in sorted(props.items())))


@applet("setprop")
def setprop(call: ShellCall, args: list[str]) -> None:
    name, value = args
    if not call.device.shell_grants or not name.startswith(("log.", "persist.log.", "debug.")):
        raise Refusal(f"Failed to set property '{name}' to '{value}'.\nSee dmesg for error reason.")
    call.device.props[name] = value


@applet("getconf PAGE_SIZE")
def page_size(call: ShellCall, args: list[str]) -> None:
    call.say(str(call.device.page_size))


@applet("reboot")
def reboot(call: ShellCall, args: list[str]) -> None:
    call.device.reboot("reboot,shell")


@applet("log")
def log(call: ShellCall, args: list[str]) -> None:
    flags, words = options(args, "+p:t:")
    level, tag = flags.get("-p", "i"), flags.get("-t", "log")
    call.device.log.write(level, tag, " ".join(words), next(call.device.ids), "shell")


@applet("logcat")
def logcat(call: ShellCall, args: list[str]) -> None:
    flags, filters = options(args, "b:v:dct:T:")
    form = flags.get("-v", "threadtime")
    if filters or form not in ("threadtime", "threadtime,uid"):
        raise ValueError("only threadtime, with no filters")

    def show(lines: list[str]) -> str:
        return "".join(lines if "uid" in form else (line[:18] + line[24:] for line in lines))

    if "log off" in call.device.missing:
        raise Refusal("Unable to open log device 'main'")
    buffer = Log({}) if "log empty" in call.device.missing else call.device.log
    if "-c" in flags:
        with buffer.changed:
            return buffer.lines.clear()
    lines, seen = buffer.since(0)
    start = flags.get("-t") or flags.get("-T") or ""
    lines = lines[-int(start) :] if start.isdigit() else [line for line in lines if line >= start]
    call.write(f"--------- beginning of main\n{show(lines)}" if lines else "")
    while not flags.keys() & {"-d", "-t"}:
        with buffer.changed:
            if buffer.written == seen:
                buffer.changed.wait(1)
        call.sleep(0)
        lines, seen = buffer.since(seen)
        call.write(show(lines))
    return None


@applet("settings")
def settings(call: ShellCall, args: list[str]) -> None:
    verb, table, name, *value = args
    stored, key = call.device.settings, f"{table}/{name}"
    if verb != "get" and "settings put" in call.device.missing:
        raise Refusal("java.lang.SecurityException: Permission denial: writing to settings", 255)
    if verb == "put":
        stored[key] = value[0]
    elif verb == "get":
        call.say(stored.get(key, "null"))
    elif verb == "delete":
        call.say(f"Deleted {int(stored.pop(key, None) is not None)} rows")
    else:
        raise Refusal(f"Invalid command: {verb}", 255)


@applet("cmd statusbar send-disable-flag")
def disable_in_status_bar(call: ShellCall, args: list[str]) -> None:
    call.device.settings["statusbar/disabled"] = " ".join(args)


@applet("svc power stayon")
def stay_on(call: ShellCall, args: list[str]) -> None:
    plugs = {"true": "15", "false": "0", "ac": "1", "usb": "2"}[args[0]]
    call.device.settings["global/stay_on_while_plugged_in"] = plugs


@applet("dumpsys battery")
def battery(call: ShellCall, args: list[str]) -> None:
    device = call.device
    fields = {
        "AC powered": "false",
        "USB powered": str(device.powered).lower(),
        "Wireless powered": "false",
        "Max charging voltage": 5_000_000,
        "status": 2 if device.powered else 3,
        "health": 2,
        "present": "true",
        "level": device.battery,
        "scale": 100,
        "voltage": 4320,
        "temperature": round(device.skin * 10) - 20,
        "technology": "Li-poly",
    }
    call.say("Current Battery Service state:", *(f"  {k}: {v}" for k, v in fields.items()))


@applet("dumpsys thermalservice")
def thermal(call: ShellCall, args: list[str]) -> None:
    def readings(skin: float) -> list[str]:
        status = sum(skin >= limit for limit in SKIN_THRESHOLDS)
        sensors = [(skin + 9, 0, "CPU", 0), (skin - 2, 2, "BATTERY", 0)]
        sensors += [(skin, 3, "SKIN", status), (skin + 8, 9, "NPU", 0)]
        return [
            "\tTemperature{{mValue={:.1f}, mType={}, mName={}, mStatus={}}}".format(*sensor)
            for sensor in sensors
        ]

    # As on MediaTek phones, the overall status stays 0 and the cached block is stale.
    call.say(
        *("IsStatusOverride: false", "Thermal Status: 0", "Cached temperatures:", *readings(49.2)),
        *("HAL Ready: true", "Current temperatures from HAL:", *readings(call.device.skin)),
        "Current cooling devices from HAL:",
    )


@applet("dumpsys connectivity")
def default_network(call: ShellCall, args: list[str]) -> None:
    call.say(f"Active default network: {100 if call.device.wifi else 'none'}")


@applet("cmd connectivity")
def connectivity(call: ShellCall, args: list[str]) -> None:
    device = call.device
    match args:
        case ["get-chain3-enabled"]:
            call.say(f"chain:{'enabled' if device.firewall else 'disabled'}")
        case ["set-chain3-enabled", on]:
            device.firewall = SWITCH[on]
        case [*_, name] if len(args) > 1 and name not in device.packages:
            raise Refusal(f"android.content.pm.PackageManager$NameNotFoundException: {name}", 255)
        case ["get-package-networking-enabled", name]:
            denied = device.packages[name].uid in device.denied_uids
            call.say(f"{name}:{'deny' if denied else 'allow'}")
        case ["set-package-networking-enabled", on, name]:
            change = device.denied_uids.discard if SWITCH[on] else device.denied_uids.add
            change(device.packages[name].uid)
        case _:
            raise ValueError("unknown command")
    with device.lock:
        for process in device.processes.values():
            process.obey_firewall()


@applet("content call")
def scan(call: ShellCall, args: list[str]) -> None:
    """The file's address is in the reply, but `content` prints it still packed."""
    path, gallery = options(args, "", "uri=", "method=", "arg=")[0]["--arg"], call.device.gallery
    hidden = call.disk.exists(f"{SHARED}/Pictures/.nomedia")
    gallery[:] = [each for each in [*gallery, path] if call.disk.exists(each) and not hidden]
    call.say("Result: Bundle[{android.intent.extra.STREAM=Supplier{VAL_PARCELABLE@76+160}}]")


@applet("content query")
def query(call: ShellCall, args: list[str]) -> None:
    where = options(args, "", "uri=", "projection=", "where=")[0]["--where"]
    names = [path.rpartition("/")[2] for path in call.device.gallery]
    listed = any(where == f"_display_name='{name}'" for name in names)
    call.say("Row: 0 _id=1000" if listed else "No result found.")
