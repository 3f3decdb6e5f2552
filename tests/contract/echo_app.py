"""An app for virtual phones that does what `nc` does on the real adbd."""

from farm.demo.phones.apps import VirtualApp


class Echo(VirtualApp):
    def activity(self, process, name, extras):
        if "dial" in extras:
            process.connect("127.0.0.1", int(extras["dial"])).sendall(b"hello")
        if "listen" in extras:
            connection = process.listen(extras["listen"]).accept()
            while data := connection.recv(65536):
                connection.sendall(data)


APPS = {"dev.dimensityfarm.demo": Echo()}
