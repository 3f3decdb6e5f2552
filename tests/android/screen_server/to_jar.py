"""to_jar.py OUT.jar DEX U2.JAR: our dex, and the libraries of u2.jar that need no Android.

It runs on the system's Python, which has enjarify.
"""

import sys
import zipfile

from enjarify import parsedex
from enjarify.jvm import writeclass
from enjarify.jvm.optimization import options

WANTED = (
    b"dimensityfarm/",
    b"fi/iki/elonen/NanoHTTPD",
    b"com/googlecode/jsonrpc4j/",
    b"org/slf4j/",
)

out, own, library = sys.argv[1:]
with zipfile.ZipFile(library) as jar, open(own, "rb") as file:  # noqa: PTH123
    dexes = [file.read(), *(jar.read(name) for name in jar.namelist() if name.endswith(".dex"))]
with zipfile.ZipFile(out, "w") as jar:
    for dex in dexes:
        for each in parsedex.DexFile(dex).classes:
            if each.name.startswith(WANTED):
                code = writeclass.toClassFile(each, options.NONE)
                jar.writestr(f"{each.name.decode()}.class", code)
