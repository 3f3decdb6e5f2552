"""Takes a trace from the app, and compares it with the reference (docs/traces.md)."""

from __future__ import annotations

import hashlib
import shlex
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from weakref import WeakKeyDictionary

from farm.android import files
from farm.app.attempt import Attempt
from farm.app.driver_handle import DriverHandle
from farm.app.generator import Generator
from farm.app.installed import InstalledApp
from farm.app.picture import Picture
from farm.drivers.template import reference_path
from farm.errors import AppFailure, FarmError, FarmFault, InputError, Unsupported
from farm.facts import Finding
from farm.goldens.check import trace_reference
from farm.matrix.cells import ImageRequest, main_request
from farm.results.summary import TraceFault, TracePoint, TraceRecord
from farm.tools.trace.compare import TensorFault, check_alone, compare, compare_files
from farm.tools.trace.formats import open_trace
from farm.tools.trace.names import pair_up
from farm.tools.trace.shrink import shrink
from farm.tools.trace.tensor import Tensor

_PULLS = 4
_OTHER_MODEL = ", from another model version"
_traced: WeakKeyDictionary[InstalledApp, dict[object, TraceRecord]] = WeakKeyDictionary()
"""By `_key`. Several tests can fail on one shared picture."""


class RunTracer:
    """The core's `Tracer`, for one attempt."""

    def __init__(self, attempt: Attempt, driver: DriverHandle, generator: Generator) -> None:
        self._config, self._phone, self._recorder = attempt.config, attempt.phone, attempt.recorder
        self._installed, self._driver, self._generator = attempt.installed, driver, generator

    def require(self) -> None:
        """Unsupported if it is already known that the app cannot trace."""
        if not self._config.matrix.trace.folder:
            try:
                self._driver.method("trace")
            except Unsupported as error:
                raise Unsupported(
                    f"{error.message}, and the matrix names no trace.folder"
                ) from None

    def switch_off(self) -> None:
        """A run that was killed may have left tracing on, which would slow every image."""
        if folder := self._config.matrix.trace.folder:
            self._phone.run(["rm", "-f", f"{folder}.on"], check=False)

    def record(self, request: ImageRequest, target: Path) -> bytes:
        """Makes the image once more, with its trace saved in `target`. Its time counts nowhere."""
        self.require()
        driver, phone, settings = self._driver, self._phone, self._config.matrix.trace
        request = replace(request, options={**request.options, **settings.options})
        driver.check(request)
        self._installed.touch()
        folder, image = settings.folder, b""
        try:
            with self._generator.load(request.tier, f"trace {request.tier.name}"):
                if folder:
                    files.remove(phone, folder)
                    phone.push(b"", f"{folder}.on")
                    image = driver.ask("generate", request, limit="generate")
                else:
                    image, folder = driver.ask("trace", request, limit="generate")
            assert folder is not None
            with (
                self._recorder.step("copy the trace", kind="evidence"),
                ThreadPoolExecutor(_PULLS) as pool,
            ):
                paths = [file.path for file in files.list_files(phone, folder)]
                targets = [target / path.removeprefix(f"{folder}/") for path in paths]
                list(pool.map(phone.pull, paths, targets))
        finally:
            with suppress(FarmFault):  # A lost phone must not hide the app's own failure.
                self.switch_off()
                if folder:
                    phone.run(["rm", "-rf", folder], check=False)
        if not any(target.glob("*")):
            fix = f"Have it write its tensors there, before the image, while {folder}.on exists."
            raise AppFailure(f"the app wrote no trace in {folder}", fix, cause="protocol-error")
        return bytes(image)

    def check(self, picture: Picture) -> Finding | None:
        """Traces the picture's request, and judges the trace."""
        traced = self._trace(picture)
        review = shlex.join(["farm", "review", str(self._config.results)])
        if traced.first:
            accept = f"accept it with `{review}`"
            if self._own_reference(picture.request):
                accept = "make trace.reference again, with `farm trace record` or your own run"
            fix = f"Fix that tensor. If the change is meant, {accept}."
            if _new_model_explains(traced):
                message = (
                    f"the reference trace is from another model version. {traced.first.message}"
                )
                return Finding("stale-golden", message, fix)
            return Finding("tensor-diverged", traced.first.message, fix)
        if traced.reference:
            return None
        fix = f"Run `{review}` on a run of a good build, or set trace.reference."
        return Finding("no-golden", "no reference trace is approved for this request", fix)

    def explain(self, picture: Picture) -> str:
        """For an image that failed: where it first went wrong, or "". This never raises."""
        try:
            known = _traced.get(self._installed, {}).get(_key(picture))
            if known:
                self._recorder.add(known)
            traced = known or self._trace(picture)
        except Unsupported:
            return ""
        except (FarmError, OSError) as error:
            self._recorder.note(
                f"the request could not be traced: {getattr(error, 'message', error)}"
            )
            return ""
        if not traced.first:
            found = "no wrong tensor" if traced.reference else "no NaN, and has no reference"
            self._recorder.note(f"the request was made again with a trace, which shows {found}")
        return traced.first.message if traced.first and not _new_model_explains(traced) else ""

    def _trace(self, picture: Picture) -> TraceRecord:
        request, recorder = picture.request, self._recorder
        with tempfile.TemporaryDirectory(prefix="farm-trace-") as scratch:
            image = self.record(request, Path(scratch))
            with recorder.step("compare the trace", kind="check"):
                traced = self._judge(request, Path(scratch))
        if image != picture.data and not picture.matches(replace(picture, data=image)):
            recorder.note("the traced run made another picture than the run before it")
        recorder.add(traced)
        _traced.setdefault(self._installed, {})[_key(picture)] = traced
        return traced

    def _judge(self, request: ImageRequest, folder: Path) -> TraceRecord:
        settings = self._config.matrix.trace
        try:
            with open_trace(folder) as tensors:
                small, unsound = shrink(tensors), check_alone(tensors)
        except InputError as error:
            message = error.message.replace(str(folder), "the app's trace")
            raise AppFailure(message, error.fix, cause="protocol-error") from None
        digest = hashlib.sha256(small).hexdigest()
        self._recorder.attach(f"trace of {request.tier.name}", f"trace-{digest[:8]}.npz", small)
        traced = TraceRecord(
            prompt=request.prompt,
            seed=request.seed,
            tier=request.tier.name,
            steps=request.steps,
            variant=request.variant,
            actual=self._recorder.path_of(f"trace-{digest[:8]}.npz"),
            sha256=digest,
            sound=unsound is None,
        )
        current = self._reference(request, self._config.subject.model)
        if reference := current or self._reference(request, model=""):
            result = compare_files(reference, folder, limit=settings.limit, common=settings.common)
            traced.reference = reference.name + ("" if current else _OTHER_MODEL)
            traced.points = [TracePoint(**point.as_json()) for point in result.points]
            first = result.first
            if first and first.kind == "error" and not current:
                first = unsound or _mistake_in_an_input(reference, folder) or first
        else:
            first = unsound and self._by_main_request(request, unsound)
        if first:
            name, step, graph = first.tensor.name, first.tensor.step, first.tensor.graph
            traced.first = TraceFault(
                name=name, kind=first.kind, step=step, graph=graph, message=first.message
            )
        return traced

    def _by_main_request(self, request: ImageRequest, fault: TensorFault) -> TensorFault:
        """Many tables are the same for all requests, so another's reference shows their dtype."""
        reference = self._reference(main_request(self._config.matrix, request.tier), model="")
        if not reference or fault.tensor.packed:
            return fault
        with open_trace(reference) as tensors:
            (same,), _ = pair_up([fault.tensor], tensors)
            found = same and compare([same], [fault.tensor]).first
        return found if found and found.kind == "dtype" else fault

    def _own_reference(self, request: ImageRequest) -> Path | None:
        """The one that `trace.reference` names for this request."""
        matrix = self._config.matrix
        if not (pattern := str(matrix.trace.reference or "")):
            return None
        named = {key: getattr(request, key) for key in ("seed", "steps")}
        path = reference_path(matrix, request)
        main = main_request(matrix, request.tier)
        varied = {key: value for key, value in named.items() if f"{{{key}}}" in pattern}
        fits = request == main or (request == replace(main, **varied) and path.exists())
        return path if fits else None

    def _reference(self, request: ImageRequest, model: str) -> Path | None:
        """With no `model`, the approved trace of any version will do."""
        config, library = self._config, self._installed.library
        return self._own_reference(request) or trace_reference(
            request,
            matrix=config.matrix,
            chip=config.unit.chip.id,
            virtual=config.unit.identity.virtual,
            model=model,
            firmware=config.unit.identity.fingerprint,
            adapter_version=library.version if library else "",
        )


def _new_model_explains(traced: TraceRecord) -> bool:
    """New weights change values. They do not make NaN, or bytes that are right as another dtype."""
    plain_error = traced.first is not None and traced.first.kind == "error"
    return plain_error and traced.reference.endswith(_OTHER_MODEL)


def _key(picture: Picture) -> object:
    """Different requests can give the same flat image."""
    return picture.request.key, picture.request.variant, hashlib.sha256(picture.data).digest()


def _mistake_in_an_input(reference: Path, folder: Path) -> TensorFault | None:
    """New weights explain the first difference, but not a later table that is read wrongly."""
    with open_trace(reference) as wanted, open_trace(folder) as got:
        partners, _ = pair_up(wanted, got)
        by_name: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)
        for one, other in zip(wanted, partners, strict=True):
            if other and one.role != "output":
                by_name[one.name].append((one, other))
        for pairs in by_name.values():
            found = compare([one for one, _ in pairs], [other for _, other in pairs]).first
            if found and found.kind in ("dtype", "layout"):
                return found
    return None
