"""A caching mirror of the model on loopback, which phones reach over `adb reverse`.

A phone's source is `http://127.0.0.1:<port><prefix(fault)>`. The prefix alone chooses the fault,
so the mirror keeps nothing about a phone. Workers import this module only for `prefix`.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Self
from urllib.parse import quote

FAULTS = ("dead", "stall", "cut", "corrupt", "slow")
CACHE_LIMIT = 32 * 1024**3


def prefix(fault: str | None = None) -> str:
    if fault is not None and fault not in FAULTS:
        raise ValueError(f"{fault!r} is not one of the faults: {', '.join(FAULTS)}")
    return f"/{fault or 'model'}"


def file_name(sources: Sequence[str]) -> str:
    """What follows the prefix when the source is one zip file, as in `/model.zip`; else empty."""
    if not sources or ".zip" not in sources[0].lower():
        return ""
    from farm.model.sources.published import zip_name

    return f"/{quote(name)}" if (name := zip_name(sources[0])) else ""


class Mirror:
    """A context manager for one run. `allowed` holds the paths to serve; None is any path.

    The listing, `files.json`, is always served. `extra` maps paths to files on this computer,
    which are served in place of the sources' own.
    """

    prefix = staticmethod(prefix)

    def __init__(
        self,
        sources: Sequence[str],
        cache: Path,
        allowed: Collection[str] | None = None,
        *,
        limit: int = CACHE_LIMIT,
        extra: Mapping[str, Path] | None = None,
    ) -> None:
        from farm.model.mirror.cache import Cache

        self._cache = Cache(sources, cache, limit)
        self._allowed = None if allowed is None else frozenset(allowed)
        self._extra = extra or {}

    def __enter__(self) -> Self:
        from farm.model.mirror.server import MirrorServer

        faults = {prefix(fault): fault for fault in (None, *FAULTS)}
        self._server = MirrorServer(self._cache, self._allowed, faults, self._extra)
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.stop()
        self._cache.close()

    @property
    def port(self) -> int:
        return self._server.server_address[1]

    @property
    def problems(self) -> list[str]:
        """Transfers that failed at the origin or on this disk, and so were not the app's fault."""
        return self.problems_within(math.inf)

    def problems_within(self, seconds: float) -> list[str]:
        """Only those of the last seconds, such as one attempt's."""
        return self._cache.problems.within(seconds)

    @property
    def asked(self) -> frozenset[str]:
        """The paths that a phone has asked to download."""
        return frozenset(self._server.asked)
