"""Other runs that want a phone's lease, each a process of its own."""

import contextlib
import subprocess
import sys
import time
from pathlib import Path

from farm.android.server import AdbServer
from farm.clock import Deadline
from farm.errors import FarmFault
from farm.pool import leases

QUICK = {"RENEW": 0.15, "LAPSE": 1.5, "GRACE": 0.7, "QUEUE_LAPSE": 1, "POLL": 0.08, "COMMAND": 1}


@contextlib.contextmanager
def _spawn(phone, *args):
    argv = [sys.executable, "-P", __file__, phone.server.address, phone.serial, *map(str, args)]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as run:
        try:
            yield run
        finally:
            run.kill()


@contextlib.contextmanager
def hold(phone, elsewhere=False, wait=True):
    """A run that takes the lease. Sent a line, it checks the lease and releases it."""
    with _spawn(phone, "hold", "elsewhere" if elsewhere else "here") as run:
        assert not wait or run.stdout.readline() == "held\n"
        yield run


def race(phone, folder, racers, turns):
    """Start all at once, and return how many turns were had alone."""
    with contextlib.ExitStack() as stack:
        runs = [stack.enter_context(_spawn(phone, "race", folder, turns)) for _ in range(racers)]
        assert all(run.stdout.readline() for run in runs)
        for run in runs:
            print(file=run.stdin, flush=True)
        return sum(run.communicate(timeout=120)[0].count("alone") for run in runs)


def _hold(phone, where):
    if where == "elsewhere":
        leases.host_key = lambda: "0" * 12
    with leases.acquire(phone, "the other run", "person", Deadline(60)) as lease:
        print("held", flush=True)
        input()
        try:
            leases.check(phone, lease.token)
        except FarmFault as error:
            print(error.cause, error)


def _race(phone, folder, turns):
    inside = Path(folder, "inside")
    phone.alive()
    print("ready", flush=True)
    input()
    for _ in range(int(turns)):
        with leases.acquire(phone, "racer", "build", Deadline(60)):
            inside.mkdir()
            time.sleep(0.03)
            inside.rmdir()
            print("alone")


if __name__ == "__main__":
    vars(leases).update(QUICK)
    address, serial, role, *rest = sys.argv[1:]
    {"hold": _hold, "race": _race}[role](AdbServer.parse(address).phone(serial), *rest)
