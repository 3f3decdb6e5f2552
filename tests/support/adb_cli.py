"""Google's adb client, pointed at one virtual phone."""

import shlex
import subprocess

from farm.android.binary import find_adb
from farm.clock import Deadline


def eventually(check, seconds=20):
    assert any(check() for _ in Deadline(seconds).polls(0.05))


class Adb:
    def __init__(self, farm, index=0):
        self.farm, self.serial = farm, farm.serials[index]
        host, port = farm.address.split(":")
        # With -H, the client never starts a server of its own.
        self.argv = [str(find_adb()), "-H", host, "-P", port, "-s", self.serial]

    def __call__(self, *args):
        return subprocess.run(
            [*self.argv, *map(str, args)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=30,
        )

    def run(self, *argv):
        return self("shell", shlex.join(map(str, argv)))

    def out(self, line):
        result = self("shell", line)
        assert result.returncode == 0, result
        return result.stdout

    def start(self, line):
        return subprocess.Popen(
            [*self.argv, "shell", line], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True
        )

    def inject(self, fault, **args):
        self.farm.inject(self.serial, fault, **args)

    def await_boot(self):
        eventually(lambda: self.run("getprop", "sys.boot_completed").stdout == "1\n")
