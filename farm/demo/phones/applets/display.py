"""The screen's power, the keyguard, a blank screenshot and a blank video."""

from __future__ import annotations

import io
import threading
from pathlib import Path

from farm.demo.phones.device import HOME, SYSTEM_UI, Device
from farm.demo.phones.shell import ShellCall, applet, options
from farm.demo.phones.tree import views_in_front
from farm.demo.phones.views import HEIGHT, WIDTH


@applet("input keyevent")
def keyevent(call: ShellCall, args: list[str]) -> None:
    device = call.device
    for key in (arg.removeprefix("KEYCODE_") for arg in args):
        if key in ("WAKEUP", "224"):
            device.awake = True
        elif key in ("SLEEP", "223"):
            device.awake, device.keyguard = False, True
        elif key in ("HOME", "3"):
            device.front = HOME
        elif key in ("BACK", "4"):
            press_back(device)


def press_back(device: Device) -> None:
    if device.overlay and device.overlay.modal:
        device.overlay = device.overlay if device.overlay.stuck else None
    elif views := views_in_front(device):
        views.back()


@applet("cmd statusbar collapse")
def collapse(call: ShellCall, args: list[str]) -> None:
    overlay = call.device.overlay
    if overlay and overlay.package == SYSTEM_UI and overlay.modal and not overlay.stuck:
        call.device.overlay = None


@applet("wm dismiss-keyguard")
def dismiss_keyguard(call: ShellCall, args: list[str]) -> None:
    if not call.device.secure_lock:
        call.device.keyguard = False


@applet("wm size")
def size(call: ShellCall, args: list[str]) -> None:
    call.say(f"Physical size: {WIDTH}x{HEIGHT}")


@applet("dumpsys power")
def power(call: ShellCall, args: list[str]) -> None:
    state = "Awake" if call.device.awake else "Asleep"
    call.say("POWER MANAGER (dumpsys power)", "", "Power Manager State:", f"  mWakefulness={state}")


@applet("dumpsys window")
def window(call: ShellCall, args: list[str]) -> None:
    device = call.device
    call.say(
        "WINDOW MANAGER POLICY STATE (dumpsys window policy)",
        "    KeyguardServiceDelegate",
        f"      showing={str(device.keyguard).lower()}",
        "      occluded=false",
        f"      secure={str(device.secure_lock).lower()}",
    )
    if device.overlay:
        call.say(f"  Window #0 Window{{41b7c02 u0 {device.overlay.title}}}:")
    if args != ["policy"]:
        focus = "NotificationShade" if device.keyguard else device.front
        call.say(f"  mCurrentFocus=Window{{8c3d1b0 u0 {focus}}}")


@applet("screencap")
def screencap(call: ShellCall, args: list[str]) -> None:
    from PIL import Image

    png = io.BytesIO()
    Image.new("RGB", (WIDTH, HEIGHT), "white" if call.device.awake else "black").save(png, "PNG")
    if paths := options(args, "p")[1]:
        call.each(paths, "Error opening file: {}", lambda to: call.disk.write(to, png.getvalue()))
    else:
        call.write(png.getvalue())


@applet("screenrecord")
def screenrecord(call: ShellCall, args: list[str]) -> None:
    flags, (path,) = options(args, "", "bit-rate=", "time-limit=")
    video = Path(__file__).with_name("blank.mp4").read_bytes()
    pid, signal = str(next(call.device.ids)), threading.Event()
    call.disk.write(path, video[: video.index(b"moov") - 4])  # The index is written last.
    call.device.programs[pid] = (" ".join(["screenrecord", *args]), signal)
    try:
        for _ in range(int(flags.get("--time-limit", 180)) * 10):
            call.sleep(0)
            if signal.wait(0.1):
                break
        if call.disk.exists(path):
            call.disk.write(path, video)
    finally:
        del call.device.programs[pid]
