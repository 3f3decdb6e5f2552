"""The toybox commands that the farm uses, with toybox's texts and exit codes."""

from __future__ import annotations

import errno
import fnmatch
import hashlib
import itertools
import posixpath
import re
import time
from collections.abc import Iterator

from farm.demo.phones.disk import CAPACITY, DiskNode, failure, resolve
from farm.demo.phones.shell import ShellCall, applet, execute, options


@applet("true", "sync")
def true(call: ShellCall, args: list[str]) -> None:
    pass


@applet("false")
def false(call: ShellCall, args: list[str]) -> None:
    call.code = 1


@applet("echo")
def echo(call: ShellCall, args: list[str]) -> None:
    call.write(" ".join(args[1:]) if args[:1] == ["-n"] else " ".join(args) + "\n")


@applet("printf %s")
def printf(call: ShellCall, args: list[str]) -> None:
    call.write("".join(args))


@applet("sleep")
def sleep(call: ShellCall, args: list[str]) -> None:
    call.sleep(float(args[0]))


@applet("date")
def date(call: ShellCall, args: list[str]) -> None:
    (template,) = args
    call.say(time.strftime(template.removeprefix("+")))


@applet("env")
def env(call: ShellCall, args: list[str]) -> None:
    while "=" in args[0]:
        name, _, value = args.pop(0).partition("=")
        call.env[name] = value
    execute(call, args)


@applet("cat")
def cat(call: ShellCall, args: list[str]) -> None:
    call.each(options(args, "")[1], "cat: {}", lambda path: call.write(call.disk.read(path)))


@applet("sha256sum")
def sha256sum(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, "b")

    def one(path: str) -> None:
        digest = hashlib.sha256(call.disk.read(path)).hexdigest()
        call.say(digest if "-b" in flags else f"{digest}  {path}")

    call.each(paths, "sha256sum: {}", one)


@applet("ls")
def ls(call: ShellCall, args: list[str]) -> None:
    flags, (path,) = options(args, "1aAd")

    def one(path: str) -> None:
        if call.disk.stat(path).data is not None or "-d" in flags:
            return call.say(path)
        names = ([".", ".."] if "-a" in flags else []) + call.disk.names(path)
        return call.say(*(n for n in names if flags.keys() & {"-a", "-A"} or n[0] != "."))

    call.each([path], "ls: {}", one)


@applet("mkdir")
def mkdir(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, "pm:")
    call.each(paths, "mkdir: '{}'", lambda path: call.disk.mkdir(path, "-p" in flags))


@applet("touch")
def touch(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, "c")

    def one(path: str) -> None:
        if call.disk.exists(path):
            call.disk.stat(path).mtime = time.time()
        elif "-c" not in flags:
            call.disk.stat(posixpath.dirname(resolve(path)))
            call.disk.write(path, b"")

    call.each(paths, "touch: '{}'", one)


@applet("chmod")
def chmod(call: ShellCall, args: list[str]) -> None:
    call.each(options(args, "R")[1][1:], "chmod: {}", call.disk.stat)  # modes are not kept


@applet("rm")
def rm(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, "rRf")

    def one(path: str) -> None:
        if "-f" in flags and not call.disk.exists(path):
            return
        if call.disk.stat(path).data is None and not flags.keys() & {"-r", "-R"}:
            raise failure(errno.EISDIR)
        call.disk.remove(path)

    call.each(paths, "rm: {}", one)


@applet("rmdir")
def rmdir(call: ShellCall, args: list[str]) -> None:
    def one(path: str) -> None:
        with call.device.volume.lock:
            if call.disk.stat(path).data is not None:
                raise failure(errno.ENOTDIR)
            if call.disk.names(path):
                raise failure(errno.ENOTEMPTY)
            call.disk.remove(path)

    call.each(options(args, "")[1], "rmdir: {}", one)


@applet("mv")
def mv(call: ShellCall, args: list[str]) -> None:
    flags, (source, target) = options(args, "fnT")
    if "-T" not in flags and call.device.root.is_folder(target):
        target = posixpath.join(target, posixpath.basename(source.rstrip("/")))

    def one(source: str) -> None:
        with call.device.volume.lock:
            if "-n" not in flags or not call.disk.exists(target):
                call.disk.rename(source, target)

    call.each([source], "mv: bad '{}'", one)


def _kind(path: str, node: DiskNode) -> str:
    if node.data is None:
        return "directory"
    if path.startswith("/dev/"):
        return "character device"
    return "regular file" if node.data else "regular empty file"


def _fill(template: str, fields: dict[str, object]) -> str:
    return re.sub(r"%T@|%.|\\.", lambda match: str(fields[match[0]]), template)


@applet("stat")
def stat(call: ShellCall, args: list[str]) -> None:
    flags, paths = options(args, "c:L")

    def one(path: str) -> None:
        node = call.disk.stat(path)
        fields = {"%n": path, "%s": node.size, "%Y": int(node.mtime), "%F": _kind(path, node)}
        call.say(_fill(flags["-c"], fields))

    call.each(paths, "stat: '{}'", one)


@applet("find")
def find(call: ShellCall, args: list[str]) -> None:
    words = [arg for arg in args if arg not in ("-H", "-L", "-print", "-print0")]
    tops = list(itertools.takewhile(lambda word: not word.startswith("-"), words))
    rest = words[len(tops) :]
    tests = dict(zip(rest[::2], rest[1::2], strict=True))
    template = tests.pop("-printf", r"%p\0" if "-print0" in args else r"%p\n")
    low, high = int(tests.pop("-mindepth", 0)), int(tests.pop("-maxdepth", 999))
    kind, pattern = tests.pop("-type", ""), tests.pop("-name", "*")
    if tests:
        raise ValueError(f"unknown tests {list(tests)}")

    def visit(path: str, depth: int) -> Iterator[str]:
        node, name = call.disk.stat(path), posixpath.basename(path)
        letter = {"d": "d", "c": "c", "r": "f"}[_kind(path, node)[0]]
        if depth >= low and kind in ("", letter) and fnmatch.fnmatchcase(name, pattern):
            fields = {"%p": path, "%f": name, "%s": node.size, "%T@": f"{node.mtime:.9f}"}
            yield _fill(template, {**fields, r"\0": "\0", r"\n": "\n"})
        if node.data is None and depth < high:
            for child in call.disk.names(path):
                yield from visit(posixpath.join(path, child), depth + 1)

    def one(path: str) -> None:
        with call.device.volume.lock:
            found = "".join(visit(path, 0))
        call.write(found)

    call.each(tops, "find: '{}'", one)


@applet("df")
def df(call: ShellCall, args: list[str]) -> None:
    options(args, "k")
    total, free = CAPACITY // 1024, call.device.volume.free // 1024
    call.say(
        "Filesystem       1K-blocks      Used Available Use% Mounted on",
        f"/dev/block/dm-59 {total:9} {total - free:9} {free:9} "
        f"{100 - 100 * free // total:3}% /data/user/0",
    )


@applet("pidof")
def pidof(call: ShellCall, args: list[str]) -> None:
    pids = [str(p.pid) for name in args if (p := call.device.processes.get(name))]
    if pids:
        call.say(" ".join(pids))
    call.code = 0 if pids else 1
