"""An app for testing the virtual phones: each `-e do NAME` uses one thing that a phone offers."""

from farm.demo.phones.apps import DlopenError, VirtualApp

PACKAGE = "dev.dimensityfarm.demo"


class Probe(VirtualApp):
    def instrument(self, process, arguments, status):
        status(2, {"farm": "ready"})
        return {"answer": str(getattr(self, arguments["do"])(process, arguments.get("it")))}

    def save(self, process, _):
        had = process.files.exists(f"{process.private}/a")
        for folder in (process.private, process.external, f"{process.shared}/Download"):
            process.files.write(f"{folder}/a", b"a")
        return had

    def scribble(self, process, _):
        process.allocate(1 << 30)
        while True:
            process.files.append(f"{process.external}/scribble", b"x")
            process.log("I", "probe", "scribbling")
            process.sleep(0.005)

    def dlopen(self, process, name):
        try:
            adapter = process.dlopen(name)
        except DlopenError as error:
            return error
        return adapter.version, len(adapter.devices)

    def fetch(self, process, url):
        try:
            return process.http(url, timeout=5).read().decode()
        except OSError as error:
            return error.strerror

    def greet(self, process, address):
        with process.listen(address).accept() as connection:
            connection.sendall(process.props["ro.serialno"].encode())
            return connection.recv(1)

    def chatter(self, process, lines):
        for number in range(int(lines)):
            process.log("I", "probe", f"line {number}")
        process.sleep(1)
        process.log("I", "probe", "the end")

    def hold(self, process, size):
        process.allocate(int(size))
        process.sleep(600)

    def open(self, process, _):
        process.start_activity()
        return process.device.front

    def segfault(self, process, _):
        process.crash(11)

    def starve(self, process, _):
        process.low_memory_kill()

    def throw(self, process, _):
        raise RuntimeError("on purpose")

    def panic(self, process, _):
        process.panic()


APPS = {PACKAGE: Probe()}
