"""`farm ui try`: one list of steps, played on a leased phone, with each step printed."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

from farm import clock
from farm.android import packages, screen, settings
from farm.android.apk import read_build
from farm.android.phone import Phone
from farm.drivers.app_files import locked_assets
from farm.drivers.base import Cancelled, DriverContext, check_request
from farm.drivers.ui import UiDriver
from farm.errors import AppFailure, InputError
from farm.facts import Event, Progress
from farm.matrix.cells import ImageRequest, main_request
from farm.matrix.inputs import checked_options, read_inputs
from farm.matrix.schema import Matrix
from farm.matrix.section import suggest

_PROGRESS_SECONDS = 5


def build_request(
    matrix: Matrix,
    tier: str | None,
    steps: int | None,
    prompt: str | None,
    options: Sequence[str],
    inputs: Sequence[str],
) -> ImageRequest:
    tiers = matrix.model.tiers
    if tier is not None and tier not in tiers:
        raise InputError(f"the matrix has no tier {tier!r}", suggest(tier, tiers))
    main = main_request(matrix, tiers[tier or next(iter(tiers))])
    values = {name: _json_or_text(text) for name, text in _pairs("--option", options)}
    return replace(
        main,
        steps=steps or main.steps,
        prompt=main.prompt if prompt is None else prompt,
        options={**main.options, **checked_options(values)},
        inputs={**main.inputs, **read_inputs(dict(_pairs("--input", inputs)))},
    )


def _pairs(flag: str, texts: Sequence[str]) -> Iterator[tuple[str, str]]:
    for text in texts:
        name, equals, value = text.partition("=")
        if not (name and equals):
            raise InputError(f"{flag} {text!r} has no name", f"Write {flag} NAME=VALUE.")
        yield name, value


def _json_or_text(text: str) -> object:
    with suppress(ValueError):
        return json.loads(text)
    return text


class StepTrial:
    """Each private method plays the list of its name, and returns what to print."""

    def __init__(
        self, phone: Phone, matrix: Matrix, request: ImageRequest, output: Path | None
    ) -> None:
        self._phone, self._matrix, self._request, self._output = phone, matrix, request, output
        build = read_build(matrix.app.apk)
        if packages.info(phone, build.package) is None:
            message = f"{phone.serial} does not have {build.package}"
            raise InputError(message, "Install the app first.")
        as_ui = matrix.model_copy(update={"app": matrix.app.model_copy(update={"driver": "ui"})})
        context = DriverContext(phone, as_ui, build.package, build.activity or "", self._on_event)
        self._driver = UiDriver(context, self._say)
        self._began, self._quiet, self._cancelling = clock.now(), clock.Deadline(0), False

    def play(self, name: str) -> str:
        with closing(self._driver):
            try:
                screen.keep_awake(self._phone)
                if self._matrix.virtual and name not in ("download", "notice", "sources"):
                    self._driver.download()  # A virtual phone starts empty each time.
                return str(getattr(self, f"_{name}")())
            finally:
                settings.restore(self._phone)

    def _download(self) -> str:
        self._driver.download()
        return "The download is done."

    def _generate(self) -> str:
        check_request(self._driver, self._request, locked_assets(self._matrix))
        image, output = self._driver.generate(self._request), self._output
        if output:
            output.write_bytes(image)
        return f"Got an image of {len(image):,} bytes{f', now in {output}' if output else ''}."

    def _cancel(self) -> str:
        if not (self._matrix.app.ui and self._matrix.app.ui.progress):
            raise InputError("the matrix has no app.ui.progress", "Add it: a cancel waits for it.")
        self._cancelling = True
        with suppress(Cancelled):
            self._generate()
            raise AppFailure("the app made the whole image", cause="cancel-ignored")
        return "The app has stopped."

    def _steps(self) -> str:
        counts = self._driver.list_steps(self._request.tier)
        return f"The slider offers {', '.join(map(str, counts))}."

    def _notice(self) -> str:
        return f"The notice is: {self._driver.read_notice() or 'none'}"

    def _assets(self) -> str:
        lines = [f"{asset.sha256[:12]}  {asset.path}" for asset in self._driver.list_assets()]
        return "\n".join([*lines, f"The app lists {len(lines)} files."])

    def _self_check(self) -> str:
        results = self._driver.self_check(self._request.tier)
        lines = [f"{graph}: {'passed' if ok else 'failed'}" for graph, ok in results.items()]
        return "\n".join(lines)

    def _sources(self) -> str:
        if not (urls := [url for url in self._matrix.model.sources if url.startswith("http")]):
            raise InputError("model.sources has no URL to set", "Add the model's own source.")
        self._driver.set_sources(urls)
        return f"The app's source is now {urls[0]}."

    def _clear_cache(self) -> str:
        self._driver.clear_cache()
        return "The compiled graphs are deleted."

    def _say(self, text: str) -> None:
        print(f"{clock.now() - self._began:6.1f} s  {text}", flush=True)

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, Progress):
            return
        if self._cancelling:
            self._driver.cancel()
        if self._quiet.expired:
            self._quiet = clock.Deadline(_PROGRESS_SECONDS)
            self._say(f"  progress: {event.done:,} of {event.total:,}")
