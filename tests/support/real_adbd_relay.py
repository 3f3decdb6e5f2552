"""Inside a new network namespace: start adbd, and relay a socket from outside to its port.

Arguments: the listening socket's descriptor, adbd's port, and the command that starts adbd.
"""

import contextlib
import socket
import subprocess
import sys
import threading
import time


def copy(source, target):
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 18):
            target.sendall(data)
    with contextlib.suppress(OSError):
        target.shutdown(socket.SHUT_RDWR)


def main(descriptor, port, *command):
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    adbd = subprocess.Popen(command)
    cable = socket.socket(fileno=int(descriptor))
    while adbd.poll() is None:
        try:
            socket.create_connection(("127.0.0.1", int(port))).close()
        except ConnectionRefusedError:
            time.sleep(0.02)
            continue
        ends = [cable.accept()[0], socket.create_connection(("127.0.0.1", int(port)))]
        for source, target in (ends, reversed(ends)):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=copy, args=(source, target), daemon=True).start()


if __name__ == "__main__":
    main(*sys.argv[1:])
