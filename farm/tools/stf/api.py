"""The REST API of DeviceFarmer's STF. The token stays in this module, and in no message."""

from __future__ import annotations

import os
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import requests

from farm.errors import FarmFault
from farm.matrix.phones import StfSettings

SECONDS = 20
FIELDS = "serial,present,ready,using,owner,model,cpuPlatform"
TAKEN, GONE = 403, 404


@dataclass(frozen=True)
class StfPhone:
    """A phone that is plugged in at the lab."""

    serial: str
    model: str
    platform: str
    free: bool


class StfError(FarmFault):
    default_cause = "no-phone"
    status = 0
    """HTTP's, or 0 if there was no usable reply."""

    @property
    def may_pass(self) -> bool:
        return self.status in (0, 408, 429) or self.status >= 500


class Stf:
    def __init__(self, settings: StfSettings) -> None:
        self.settings = settings

    def phones(self) -> list[StfPhone]:
        devices = self._ask("GET", f"devices?fields={FIELDS}").get("devices")
        if not isinstance(devices, list):
            raise self._error("its reply lists no devices", "Check `stf.url`.", 200)
        return [
            StfPhone(
                str(each["serial"]),
                str(each.get("model") or ""),
                str(each.get("cpuPlatform") or "").lower(),
                bool(each.get("ready") and not each.get("using") and not each.get("owner")),
            )
            for each in devices
            if isinstance(each, dict) and each.get("serial") and each.get("present")
        ]

    def book(self, serial: str) -> None:
        idle = round(self.settings.idle * 1000)
        self._ask("POST", "user/devices", {"serial": serial, "timeout": idle})

    def address(self, serial: str) -> str:
        """Open the phone's adb bridge, and return its address for `adb connect`."""
        address = self._ask("POST", f"{_path(serial)}/remoteConnect").get("remoteConnectUrl")
        if not isinstance(address, str) or not address:
            raise self._error("its reply has no address for adb", "Check its provider's log.")
        return address

    def close_bridge(self, serial: str) -> None:
        self._ask("DELETE", f"{_path(serial)}/remoteConnect")

    def release(self, serial: str) -> None:
        self._ask("DELETE", _path(serial))

    def add_key(self, public_key: str) -> None:
        self._ask(
            "POST", "user/adbPublicKeys", {"publickey": public_key, "title": "dimensity-farm"}
        )

    def _ask(self, method: str, path: str, body: Any = None) -> dict[str, Any]:
        url = f"{self.settings.url}/api/v1/{path}"
        try:
            # STF redirects only to its login page, and the token must go to no other host.
            reply = requests.request(
                method, url, json=body, auth=self._sign, timeout=SECONDS, allow_redirects=False
            )
        except requests.RequestException as error:
            fix = "Check `stf.url` and the network."
            raise self._error(f"it did not answer ({type(error).__name__})", fix) from None
        try:
            data = dict(reply.json())
        except (ValueError, TypeError):
            data = {}
        if reply.status_code < 300 and data.get("success"):
            return data
        fix = "Check `stf.url`, and STF's own log."
        if reply.status_code == 401 or reply.is_redirect:
            variable = self.settings.token_variable
            fix = f"Check `stf.url`, and put a token from STF's Settings > Keys in {variable}."
        said = str(data.get("description") or "this is not a reply of STF's API")
        said = said.replace(self._token(), "***")[:200]
        raise self._error(f"HTTP {reply.status_code}: {said}", fix, reply.status_code)

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token()}"
        return request

    def _token(self) -> str:
        variable = self.settings.token_variable
        token = os.environ.get(variable, "").strip().removeprefix("Bearer ")
        # The HTTP library would quote a malformed header in its error.
        if token and token.isascii() and token.isprintable():
            return token
        problem = "holds characters that no token has" if token else "is not set"
        fix = "Set it to an access token from STF's Settings > Keys."
        raise self._error(f"the variable {variable} {problem}", fix, 401)

    def _error(self, problem: str, fix: str, status: int = 0) -> StfError:
        error = StfError(f"STF at {self.settings.url}: {problem}", fix)
        error.status = status
        return error


def _path(serial: str) -> str:
    return f"user/devices/{quote(serial, safe='')}"
