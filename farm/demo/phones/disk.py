"""A phone's storage, in memory. Failures are the OSErrors that a kernel would give."""

from __future__ import annotations

import errno
import os
import posixpath
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

SHARED = "/storage/emulated/0"
PRIVATE = "/data/user/0"
TMP = "/data/local/tmp"
CAPACITY = 228 << 30
ALIASES = {
    "/sdcard": SHARED,
    "/mnt/sdcard": SHARED,
    "/storage/self/primary": SHARED,
    "/data/data": PRIVATE,
}


def within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def resolve(path: str) -> str:
    if not path:
        raise failure(errno.ENOENT)
    path = posixpath.normpath("/" + path.lstrip("/"))
    for alias, target in ALIASES.items():
        if within(path, alias):
            return target + path[len(alias) :]
    return path


def failure(code: int) -> OSError:
    return OSError(code, os.strerror(code))


@dataclass
class DiskNode:
    data: bytes | None = None  # None is a folder
    mtime: float = field(default_factory=time.time)

    @property
    def size(self) -> int:
        return 3452 if self.data is None else len(self.data)


@dataclass
class Volume:
    nodes: dict[str, DiskNode] = field(default_factory=lambda: {"/": DiskNode()})
    generated: dict[str, Callable[[], str]] = field(default_factory=dict)
    protected: set[str] = field(default_factory=set)
    room: int = 180 << 30  # for the files above; the rest of CAPACITY is the owner's
    lock: threading.RLock = field(default_factory=threading.RLock)

    @property
    def used(self) -> int:
        with self.lock:
            return sum(len(node.data or b"") for node in self.nodes.values())

    @property
    def free(self) -> int:
        return max(0, self.room - self.used)


class Disk:
    """The volume as one user sees it. `allowed(path, writing)` is asked under the volume's lock."""

    def __init__(self, volume: Volume, allowed: Callable[[str, bool], bool]) -> None:
        self._volume = volume
        self._nodes = volume.nodes
        self._allowed = allowed

    @contextmanager
    def _open(self, path: str, writing: bool = False) -> Iterator[str]:
        path = resolve(path)
        with self._volume.lock:
            if not self._allowed(path, writing):
                raise failure(errno.EACCES)
            yield path

    def _link(self, path: str, node: DiskNode) -> None:
        parent = self.stat(posixpath.dirname(path))
        if parent.data is not None:
            raise failure(errno.ENOTDIR)
        if path not in self._nodes:
            parent.mtime = time.time()
        self._nodes[path] = node

    def _tree(self, path: str) -> list[str]:
        return sorted(name for name in self._nodes if within(name, path))

    def stat(self, path: str) -> DiskNode:
        with self._open(path) as path:
            if path not in self._nodes:
                raise failure(errno.ENOENT)
            return self._nodes[path]

    def exists(self, path: str) -> bool:
        with self._open(path) as path:
            return path in self._nodes

    def is_folder(self, path: str) -> bool:
        return self.exists(path) and self.stat(path).data is None

    def size(self, path: str) -> int:
        return self.stat(path).size

    def read(self, path: str) -> bytes:
        data = self.stat(path).data
        if data is None:
            raise failure(errno.EISDIR)
        generate = self._volume.generated.get(resolve(path))
        return generate().encode() if generate else data

    def names(self, folder: str) -> list[str]:
        with self._open(folder) as folder, self._open(posixpath.join(folder, "*")):
            self.stat(folder)
            pairs = map(posixpath.split, self._nodes)
            return sorted(name for parent, name in pairs if name and parent == folder)

    def walk(self, folder: str) -> list[str]:
        with self._open(folder) as real:
            files = (name for name in self._tree(real) if self._nodes[name].data is not None)
            return [folder.rstrip("/") + name[len(real) :] for name in files]

    def mkdir(self, path: str, parents: bool = False) -> None:
        with self._open(path) as path:
            if parents and self.is_folder(path):
                return
            if path in self._nodes:
                raise failure(errno.EEXIST)
            if parents and not self.exists(posixpath.dirname(path)):
                self.mkdir(posixpath.dirname(path), parents)
            with self._open(path, writing=True):
                if not self._volume.free:
                    raise failure(errno.ENOSPC)
                self._link(path, DiskNode())

    def write(self, path: str, data: bytes) -> None:
        with self._open(path, writing=True) as path:
            old = self.read(path) if path in self._nodes else b""
            if len(data) - len(old) > self._volume.free:
                raise failure(errno.ENOSPC)
            if not self.exists(posixpath.dirname(path)):
                self.mkdir(posixpath.dirname(path), parents=True)
            self._link(path, DiskNode(bytes(data)))

    def append(self, path: str, data: bytes) -> None:
        with self._open(path, writing=True) as path:
            self.write(path, (self.read(path) if path in self._nodes else b"") + data)

    def rename(self, source: str, target: str) -> None:
        with self._open(source, writing=True) as source, self._open(target, writing=True) as target:
            node = self.stat(source)
            if source == target:
                return
            if within(target, source):
                raise failure(errno.EINVAL)
            if any(within(name, source) for name in self._volume.protected):
                raise failure(errno.EACCES)
            if self.exists(target) and self.is_folder(target) != (node.data is None):
                raise failure(errno.ENOTDIR if node.data is None else errno.EISDIR)
            if len(self._tree(target)) > 1:
                raise failure(errno.ENOTEMPTY)
            self._link(target, node)
            for name in self._tree(source):
                self._nodes[target + name[len(source) :]] = self._nodes.pop(name)

    def remove(self, path: str) -> None:
        """Like `rm -rf`: remove all that can be, then fail if a protected path is left."""
        with self._open(path, writing=True) as path:
            held = [name for p in self._volume.protected for name in self._tree(p)]
            for name in self._tree(path):
                if not any(within(kept, name) for kept in held):
                    del self._nodes[name]
            if path in self._nodes:
                raise failure(errno.EACCES)


def shell_may(path: str, writing: bool) -> bool:
    if writing:
        return path.startswith((TMP + "/", SHARED + "/"))
    return not path.startswith(PRIVATE + "/")
