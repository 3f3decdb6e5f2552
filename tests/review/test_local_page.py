from urllib.parse import urlsplit

import pytest
import requests
from werkzeug.wrappers import Response

from farm.errors import InputError
from farm.tools.local_page import LocalPage


def test_only_the_printed_address_reaches_the_page(capfd):
    seen = []

    def handler(path, request):
        seen.append(path)
        return Response("hello")

    with LocalPage(handler) as page, requests.Session() as client:
        client.trust_env = False
        address = urlsplit(page.url)
        root = f"http://{address.netloc}"
        for wrong in ("/", "/save", "/猫/save", address.path[:-2] + "/"):
            assert client.post(root + wrong).status_code == 403
        answer = client.get(page.url + "images/1.png")
    assert (answer.text, seen) == ("hello", ["images/1.png"])
    assert address.hostname == "127.0.0.1"
    assert answer.headers["Referrer-Policy"] == "no-referrer"
    assert address.path not in "".join(capfd.readouterr())


def test_a_port_in_use_is_an_input_error():
    with LocalPage(Response) as page, pytest.raises(InputError, match="cannot be used"):
        LocalPage(Response, urlsplit(page.url).port)
