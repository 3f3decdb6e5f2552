"""Stopping tidily when CI cancels a job or a terminal closes."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager


@contextmanager
def stop_like_ctrl_c() -> Iterator[None]:
    """Inside, SIGTERM and SIGHUP raise KeyboardInterrupt, so phones are restored and released."""
    with ExitStack() as stack:
        # Only the main thread may set a handler, and `nohup` asks that SIGHUP stays ignored.
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGTERM, signal.SIGHUP):
                if signal.getsignal(number) is not signal.SIG_IGN:
                    before = signal.signal(number, signal.default_int_handler)
                    stack.callback(signal.signal, number, before)
        yield
