"""The `command` driver: a native program, run once for each image."""

from __future__ import annotations

import re
import uuid
from collections.abc import Sequence
from contextlib import suppress

from farm.android import activity, files
from farm.android.app_memory import AS_AN_APP
from farm.android.phone import FARM_DIR, MissingFile, Stream
from farm.diagnosis.log_facts import COMMAND_TAG
from farm.drivers import app_files, methods
from farm.drivers.base import Cancelled, DriverContext
from farm.drivers.cancel import Cancellation
from farm.drivers.command_output import ProgramOutput
from farm.drivers.template import Filler, Values, image_values, phone_name, refuse_unsent
from farm.errors import AppFailure, FarmFault, InputError, PhoneLost
from farm.facts import Progress
from farm.matrix.cells import ImageRequest
from farm.matrix.load import locate
from farm.model.lock import read_lock
from farm.storage import sha256_of

FOLDER = f"{FARM_DIR}/program"

_INPUTS = f"{FOLDER}/.inputs"
_IDLE_SECONDS = 0.25
# Android's numbers, which are not those of every host.
_CRASHES = {
    4: "SIGILL", 5: "SIGTRAP", 6: "SIGABRT", 7: "SIGBUS", 8: "SIGFPE", 11: "SIGSEGV", 31: "SIGSYS",
}  # fmt: skip
_CANNOT_START = re.compile("CANNOT LINK EXECUTABLE|not executable|Exec format error")


class CommandDriver:
    def __init__(self, context: DriverContext) -> None:
        assert context.matrix.app.command is not None
        self._context, self._phone = context, context.phone
        self._command = context.matrix.app.command
        self._name = self._command.program.name
        # `env` would take a path with = in it for a variable.
        self._program = f"{FOLDER}/{self._name.replace('=', '_')}"
        self._places = {"program": self._program, "dir": FOLDER}
        self._stream: Stream | None = None
        self._cancel = Cancellation()
        self._has_inputs = False
        self._push()  # Here, so that it never counts towards an image's time.

    def why_not(self, method: str) -> str:
        return methods.why_not(self._context.matrix, method)

    def download(self) -> None:
        if self._command.download:
            self._run("download", self._command.download, {})

    def check_request(self, request: ImageRequest) -> None:
        filler = self._filler({**self._values(request), "output": ""})
        filler.words(self._command.args)
        refuse_unsent(self._context.matrix, "app.command.args", filler.used, request)

    def generate(self, request: ImageRequest) -> bytes:
        self._cancel = cancel = Cancellation()
        self.check_request(request)
        output = f"{FOLDER}/{uuid.uuid4().hex}.png"
        values = {**self._values(request), "output": output}
        try:
            for name, file in request.inputs.items():
                self._has_inputs = True
                self._phone.push(file.data, values[f"inputs.{name}"])
            image = self._make_image(values)
        except AppFailure as error:
            if cancel.asked.is_set() and error.cause != "native-crash":
                raise Cancelled from None
            raise
        finally:
            with suppress(PhoneLost):  # It must not hide the program's own failure.
                self._phone.run(["rm", "-f", output], check=False)
                self._remove_inputs()
        cancel.refuse_if_late()
        return image

    def cancel(self) -> None:
        cancel = self._cancel
        cancel.ask()
        if self._signal(self._program, self._command.cancel):
            cancel.mark_delivered()

    def clear_cache(self) -> None:
        methods.require(self._context.matrix, "clear_cache")
        app_files.clear_compiled(self._phone, self._context.matrix, "")

    def close(self) -> None:
        if stream := self._stream:
            stream.close()
            self._kill()
        self._remove_inputs()

    def _values(self, request: ImageRequest) -> Values:
        matrix = self._context.matrix
        return image_values(matrix, request, lambda *input_: f"{_INPUTS}/{phone_name(*input_)}")

    def _filler(self, values: Values) -> Filler:
        return Filler({**self._places, **values}, "app.command")

    def _make_image(self, values: Values) -> bytes:
        said = self._run("generate", ["{program}", *self._command.args], values)
        try:
            return self._phone.read(values["output"])
        except MissingFile:
            raise AppFailure(
                f"{self._name} exited 0 and wrote no image. {said}",
                "check app.command.args against the program's usage",
                cause="generate-failed",
            ) from None

    def _remove_inputs(self) -> None:
        if self._has_inputs:
            files.remove(self._phone, _INPUTS)
            self._has_inputs = False

    def _push(self) -> None:
        self._refuse_model_files()
        self._kill()  # A run that lost its connection may have left one running.
        files.remove(self._phone, FOLDER)
        self._phone.push(self._command.program, self._program, 0o755)
        for path in self._command.files:
            self._phone.push(path, f"{FOLDER}/{path.name}", 0o755)

    def _refuse_model_files(self) -> None:
        matrix = self._context.matrix
        lock = read_lock(matrix) if self._command.files else None
        locked = {asset.sha256: asset.path for asset in (lock.assets if lock else ())}
        for path in self._command.files:
            place = locate(matrix, "app.command.files")
            if not path.is_file():
                raise InputError(f"{place}: {path} is not a file", "list each file by its path")
            if locked and (asset := locked.get(sha256_of(path))):
                raise InputError(
                    f"{place}: {path.name} is the model's {asset}: the farm pushes no model file",
                    "fetch it with app.command.download, or put it on the phone yourself",
                )

    def _kill(self) -> None:
        """Hanging up only sends SIGHUP, which a program may ignore. Its children go with it."""
        download = self._filler({}).words(self._command.download[:1])
        for path in {self._program, *(word for word in download if word.startswith(FOLDER))}:
            for pid in activity.pids(self._phone, path):
                self._phone.run(["kill", "-9", "--", f"-{pid}", str(pid)], check=False)

    def _signal(self, path: str, name: str) -> bool:
        """False if the program is not running."""
        pids = [str(pid) for pid in activity.pids(self._phone, path)]
        return bool(pids) and not self._phone.run(["kill", f"-{name}", *pids], check=False).code

    def _run(self, doing: str, template: Sequence[str | list[str]], values: Values) -> str:
        """Run a whole command. Returns the end of its output, for a message."""
        argv = self._filler(values).words(template)
        output = ProgramOutput(self._phone, self._context.matrix.app)
        start = ["sh", "-c", AS_AN_APP, COMMAND_TAG, "env", *self._environment()]
        self._stream = stream = self._phone.stream([*start, *argv])
        with suppress(EOFError):
            while not self._context.cancelled.is_set():
                if (line := stream.readline(_IDLE_SECONDS)) is None:
                    output.log()
                    self._report_progress(stream.unfinished)  # A bar is redrawn on one line.
                elif not self._report_progress(line):
                    output.add(line)
        if stream.code is None:
            self.close()
            raise FarmFault("the farm has stopped waiting for the program", cause="interrupted")
        self._stream = None
        output.log()
        if library := output.library:
            self._context.emit(library)
        if stream.code:
            raise _failure(argv[0].rpartition("/")[2], doing, stream.code, output.ending)
        return output.ending

    def _report_progress(self, text: str) -> bool:
        progress = find_progress(self._command.progress, text)
        if progress and progress != self._cancel.progress:
            self._cancel.progress = progress
            self._context.emit(progress)
        return progress is not None

    def _environment(self) -> list[str]:
        env = {name: self._filler({}).text(value) for name, value in self._command.env.items()}
        env["LD_LIBRARY_PATH"] = ":".join(filter(None, [FOLDER, env.get("LD_LIBRARY_PATH")]))
        return [f"{name}={value}" for name, value in env.items()]


def find_progress(pattern: str | None, line: str) -> Progress | None:
    """The last figure in the line, since a bar is redrawn without a line end."""
    matches = list(re.finditer(pattern, line[-4096:])) if pattern else []
    with suppress(TypeError, ValueError, OverflowError):
        if matches:
            done, total, *_ = (*matches[-1].groups(), "100")
            return Progress(int(float(done)), int(float(total)))
    return None


def _failure(name: str, doing: str, code: int, said: str) -> AppFailure:
    """adbd and the shell both report death by a signal as 128 more than its number."""
    if crash := _CRASHES.get(code - 128):
        return AppFailure(f"{name} died by {crash} during {doing}. {said}", cause="native-crash")
    if 128 < code < 160:
        message = f"{name} was killed by signal {code - 128} during {doing}. {said}"
        return AppFailure(message, cause="app-died")
    if code in (126, 127) or _CANNOT_START.search(said):
        fix = "build it for the phone's ABI, and list its libraries in app.command.files"
        return AppFailure(f"{name} did not start. {said}", fix, cause="launch-failed")
    return AppFailure(f"{name} exited {code} during {doing}. {said}")
