import signal

import pytest
from hypothesis import settings

from farm import clock

# `nohup` and a shell's `&` ignore these, and every process that a test starts would inherit that.
for number, handler in (
    (signal.SIGINT, signal.default_int_handler),
    (signal.SIGHUP, signal.SIG_DFL),
):
    if signal.getsignal(number) is signal.SIG_IGN:
        signal.signal(number, handler)

settings.register_profile("full", derandomize=True, deadline=None, database=None)
settings.register_profile("quick", settings.get_profile("full"), max_examples=15)


def pytest_configure(config):
    settings.load_profile("quick" if config.option.fast else "full")


@pytest.fixture
def fake_clock(monkeypatch):
    """`clock.sleep` returns at once, and moves this process's `clock` on by that much."""
    slept = []
    now, wall_time = clock.now, clock.wall_time
    monkeypatch.setattr(clock, "sleep", slept.append)
    monkeypatch.setattr(clock, "now", lambda: now() + sum(slept))
    monkeypatch.setattr(clock, "wall_time", lambda: wall_time() + sum(slept))
    return clock
