import pytest

from farm.app.download import _TOO_MANY_REQUESTS, cleartext_refusal

DENIED = "Stop requested with status BAD_REQUEST: Cleartext traffic not permitted for"


@pytest.mark.parametrize(
    ("line", "before_any_byte", "later"),
    [
        ("Cleartext HTTP traffic to 127.0.0.1 not permitted", True, True),
        ("CLEARTEXT communication to 127.0.0.1 not permitted by network security", True, True),
        (f"{DENIED} package org.paint: http://127.0.0.1:40123/...", True, True),
        (f"{DENIED} UID 10234: http://127.0.0.1:40123/...", True, True),
        ("Insecure HTTP is not allowed by platform: http://127.0.0.1:40123/model/w", True, True),
        (f"{DENIED} package org.paint", True, False),
        ("Exception in CronetUrlRequest: net::ERR_CLEARTEXT_NOT_PERMITTED", True, False),
        ("InvalidOperationException: Insecure connection not allowed", True, False),
        (f"{DENIED} package org.other", False, False),
        (f"{DENIED} package org.paint: http://ads.example/...", False, False),
        ("Cleartext HTTP traffic to ads.example not permitted", False, False),
    ],
)  # fmt: skip
def test_each_downloaders_refusal_of_the_mirror(line, before_any_byte, later):
    found = [bool(cleartext_refusal("", line, "org.paint", started)) for started in (False, True)]
    assert found == [before_any_byte, later]


def test_a_rate_limit_is_not_the_apps_failure(folder_app):
    said = "Server returned HTTP response code: 429 before the first byte"
    run = folder_app.run("-k", "every_asset", env={"HOST_SAYS": said}).expect(75)
    assert run.causes("not-tested") == {"9400": {"rate-limited"}}


@pytest.mark.parametrize(
    "said", ["the response ended after 429 MB", "status: 429 of 900 files", "HTTP 4290", "op 429"]
)
def test_another_429_is_no_rate_limit(said):
    assert not _TOO_MANY_REQUESTS.search(said)
