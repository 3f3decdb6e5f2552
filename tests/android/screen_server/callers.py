"""callers.py COMMAND...: starts the server in a new network namespace, and calls it.

It prints what each caller got. The namespace has no link to any other network.
"""

import json
import socket
import subprocess
import sys
from dataclasses import replace
from http.client import HTTPException
from pathlib import Path

from farm.android.automator_server import Listener

WIFI = "192.0.2.7"


def connects(host, port):
    try:
        socket.create_connection((host, port), 10).close()
    except ConnectionRefusedError:
        return False
    return True


def post(listener, *call):
    try:
        return listener.post(socket.create_connection(("127.0.0.1", listener.port), 60), *call)
    except HTTPException as error:
        return str(error)


def without_secret(port, request):
    """The status of each answer on one connection."""
    with socket.create_connection(("127.0.0.1", port), 60) as link:
        link.sendall(request)
        return [line.split()[1].decode() for line in link.makefile("rb") if line[:5] == b"HTTP/"]


def listening_sockets():
    rows = [row.split() for name in ("tcp", "tcp6") for row in lines_of(f"/proc/net/{name}")]
    return [row[1] for row in rows if row[3] == "0A"]


def lines_of(path):
    return Path(path).read_text().splitlines() if Path(path).exists() else []


def call_server(listener):
    call = b'{"jsonrpc": "2.0", "id": 1, "method": "getText", "params": ["x"]}'
    bare = b"POST /jsonrpc/0 HTTP/1.1\r\nContent-Length: %d\r\n\r\n%b" % (len(call), call)
    paths = (b"/ping", b"/stop", b"/screenshot/0")
    requests = [bare, *(b"GET %b HTTP/1.1\r\n\r\n" % path for path in paths)]
    guesses = ("", "null", listener.secret[:-1], listener.secret + "0")
    return {
        "secret": listener.secret,
        "sockets": len(listening_sockets()),
        "by wifi": connects(WIFI, listener.port),
        "no secret": [without_secret(listener.port, request) for request in requests],
        "wrong secret": [post(replace(listener, secret=each), "getText", "x") for each in guesses],
        "calls by strangers": post(listener, "calls")["result"],
        "text": post(listener, "getText", "一只猫 🐱" * 2000)["result"],
        "error": post(listener, "getText", "")["error"],
        "unknown": post(listener, "nothing")["error"],
    }


assert [name for _, name in socket.if_nameindex() if name.startswith(("eth", "en", "wl"))] == []
subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
subprocess.run(["ip", "address", "add", f"{WIFI}/32", "dev", "lo"], check=True)
with socket.create_server(("", 0)) as control:
    seen = {"open server by wifi": connects(WIFI, control.getsockname()[1])}
with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE, text=True) as server:
    try:
        if listener := Listener.announced_in(server.stdout.readline()):
            seen |= call_server(listener)
        else:
            seen |= {"exit": server.wait(60), "sockets": len(listening_sockets())}
    finally:
        server.kill()
print(json.dumps(seen))
