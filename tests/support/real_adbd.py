"""AOSP's own adbd, with mksh and toybox, as a phone behind a private adb server.

adbd gives a shell to anyone, so it runs in a network namespace and a sandbox of its own. Its only
way out is a relay from a loopback port, which stands for the cable. Android's own commands are
the stand-ins in real_adbd_android.sh, and describe a healthy Dimensity 9500 phone.

    with RealAdbd(tmp_path) as rig:
        rig.address, rig.serial    # for a matrix, or rig.phone()
"""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from farm.android.binary import find_adb
from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import PhoneLost

HERE = Path(__file__).parent
ADBD_PORT = 5555
STAND_INS = "am bmgr dumpsys getprop input log logcat pm run-as settings wm".split()  # noqa: SIM905
MEMINFO = "MemTotal:       11718748 kB\nMemFree: 900000 kB\nMemAvailable:    7340032 kB\n"
ADAPTERS = ["libneuronusdk_adapter.mtk.so", "libneuronusdk_adapter.9.mtk.so"]
PROPS = {
    "ro.board.platform": "mt6993",
    "ro.build.fingerprint": "aosp/adbd/adbd:16/1/1:user/test-keys",
    "ro.build.version.release": "16",
    "ro.build.version.sdk": "36",
    "ro.hardware": "mt6993",
    "ro.product.cpu.abilist": "arm64-v8a",
    "ro.product.manufacturer": "AOSP",
    "ro.product.model": "adbd",
    "ro.serialno": "REALADBD1",
    "ro.soc.manufacturer": "Mediatek",
    "ro.soc.model": "MT6993",
    "sys.boot.reason": "reboot",
    "sys.boot_completed": "1",
}

# An app's server is outside the sandbox, so a shell with the package's name is its process.
ACTIVITY_MANAGER = """\
[[ $1 = force-stop ]] && for pid in $(pidof $app); do kill -9 $pid; done
if [[ $1 = start && -z $(pidof $app) ]]; then
  setsid $state/$app -c 'while :; do sleep 9; done' </dev/null >/dev/null 2>&1 &
  until [[ -n $(pidof $app) ]]; do sleep 0.05; done
fi
"""


def unpacked():
    """The folder that ci/real-adbd filled. Only an unset variable skips."""
    folder = os.environ.get("FARM_REAL_ADBD")
    if not folder:
        pytest.skip("run `ci/real-adbd FOLDER` and set FARM_REAL_ADBD=FOLDER")
    assert Path(folder, "ready").exists(), f"run `ci/real-adbd {folder}` first"
    return Path(folder).resolve()


class RealAdbd:
    """`root` is the phone's file system on the host. Any APK installs as `package`."""

    def __init__(self, folder, package="dev.dimensityfarm.demo"):
        self.root = Path(folder) / "phone"
        self._home = Path(folder)
        self._tools = unpacked()
        self._package = package
        self._stack = contextlib.ExitStack()

    def __enter__(self):
        with self._stack as stack:
            self._build()
            self._start_phone()
            self._start_server()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def phone(self, timeout=30):
        return AdbServer.parse(self.address).phone(self.serial, timeout)

    def run_an_app(self):
        """From now on, `am` starts and stops a process with the package's name."""
        shutil.copy(self.root / "system/bin/sh", self.root / "data/system" / self._package)
        (self.root / "data/system/override-am").write_text(ACTIVITY_MANAGER)

    def in_namespace(self, argv):
        """The command that runs a host program on the phone's own network."""
        enter = ["--user", "--preserve-credentials"] if os.geteuid() else []
        return ["nsenter", "--target", str(self._relay.pid), *enter, "--net", *argv]

    @contextlib.contextmanager
    def frozen(self):
        self._relay.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, self._relay.pid, os.WSTOPPED)
        try:
            yield
        finally:
            self._relay.send_signal(signal.SIGCONT)

    def _build(self):
        for folder in ("data/local/tmp", "data/system", "sdcard/Android/data", "sdcard/Download"):
            (self.root / folder).mkdir(parents=True)
        files = {
            "system/build.prop": "".join(f"[{key}]: [{PROPS[key]}]\n" for key in PROPS),
            "system/etc/public.libraries-mtk.txt": "\n".join(ADAPTERS),
            "system/meminfo": MEMINFO,
            "vendor/lib64/libneuron_runtime.9.so": "",
            "data/system/log": "",
            **{f"system_ext/lib64/{name}": "" for name in ADAPTERS},
        }
        for path, text in files.items():
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).write_text(text)
        programs = self.root / "system/bin"
        programs.mkdir()
        shutil.copy(self._tools / "bin/mksh", programs / "sh")
        shutil.copy(HERE / "real_adbd_android.sh", programs / "android")
        (programs / "android").chmod(0o755)
        toybox = shutil.copy(self._tools / "bin/toybox", programs)
        applets = subprocess.check_output([toybox], text=True).split()
        for name in {*applets, *STAND_INS}:
            (programs / name).symlink_to("android" if name in STAND_INS else "toybox")

    def _sandbox(self):
        libraries = f"/opt/usr/lib/{sysconfig.get_config_var('MULTIARCH')}"
        env = {
            "PATH": "/system/bin",
            "ADBD_PORT": ADBD_PORT,
            "LD_PRELOAD": "/opt/novsock.so",
            "LD_LIBRARY_PATH": f"{libraries}/android:{libraries}",
            "STAND_IN_PACKAGE": self._package,
        }
        # Without capabilities, file modes bind root too, as they bind a phone's shell.
        argv = ["bwrap", "--die-with-parent", "--unshare-pid", "--clearenv", "--cap-drop", "ALL"]
        argv += ["--ro-bind", "/usr/lib", "/usr/lib", "--symlink", "usr/lib", "/lib"]
        argv += ["--ro-bind-try", "/usr/lib64", "/lib64", "--ro-bind", self._tools, "/opt"]
        argv += ["--ro-bind", "/etc/passwd", "/etc/passwd", "--symlink", "system/bin", "/bin"]
        for name in ("system", "system_ext", "vendor"):
            argv += ["--ro-bind", self.root / name, f"/{name}"]
        for name in ("data", "sdcard"):
            argv += ["--bind", self.root / name, f"/{name}"]
        argv += ["--proc", "/proc", "--ro-bind", self.root / "system/meminfo", "/proc/meminfo"]
        argv += ["--dev", "/dev", "--dev-bind", "/dev/null", "/dev/apusys", "--tmpfs", "/tmp"]
        for name, value in env.items():
            argv += ["--setenv", name, value]
        return [*argv, "--chdir", "/", "/opt/usr/sbin/adbd"]

    def _start_phone(self):
        with socket.create_server(("127.0.0.1", 0)) as cable:
            self.serial = f"127.0.0.1:{cable.getsockname()[1]}"
            unshare = ["unshare", "--net", *(["--map-root-user"] if os.geteuid() else [])]
            relay = [sys.executable, HERE / "real_adbd_relay.py", cable.fileno(), ADBD_PORT]
            self._relay = self._spawn(
                [*unshare, *relay, *self._sandbox()], "adbd.log", pass_fds=[cable.fileno()]
            )

    def _start_server(self):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.address = f"127.0.0.1:{port}"
        env = {"HOME": str(self._home), "TMPDIR": str(self._home), "PATH": os.environ["PATH"]}
        env |= {"ADB_EMU": "0", "ADB_MDNS": "0", "ADB_USB": "0"}
        adb = [find_adb(), "-L", f"tcp:localhost:{port}", "server", "nodaemon"]
        self._spawn(adb, "server.log", env=env)
        try:
            self.phone().wait_until_booted(Deadline(20))
        except PhoneLost as error:
            pytest.fail(f"{error}\n{(self._home / 'adbd.log').read_text()}")

    def _spawn(self, argv, log, **options):
        argv = ["setpriv", "--pdeathsig", "KILL", *map(str, argv)]
        with (self._home / log).open("wb") as file:
            process = subprocess.Popen(
                argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file, **options
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.kill)
        return process
