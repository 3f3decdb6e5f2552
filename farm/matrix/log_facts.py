"""`app.log_facts`: patterns that turn the app's own log lines into facts."""

from __future__ import annotations

import re
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from farm.matrix.section import suggest
from farm.matrix.values import BadValue, Regex, Section, Text

Runtime = Literal["litert", "neuron-delegate", "executorch", "onnxruntime", "mnn"]


class FactPattern(Section):
    """A value comes from the named group of its name, or else from the key of its name."""

    GROUPS: ClassVar[tuple[str, ...]] = ()
    NEEDS: ClassVar[tuple[tuple[str, ...], ...]] = ()
    """At least one value of each of these sets must be given."""

    pattern: Regex
    """A regular expression with named groups, searched for in each line's message."""
    tag: Text = ""
    """Only lines with this logcat tag."""

    @model_validator(mode="after")
    def _check_groups(self) -> Self:
        groups = re.compile(self.pattern).groupindex
        for group in groups:
            if group not in self.GROUPS:
                fix = suggest(group, self.GROUPS)
                raise BadValue(f"(?P<{group}>) is not a value of this fact", fix, key="pattern")
        for choices in self.NEEDS:
            if not any(name in groups or getattr(self, name, None) for name in choices):
                fix = f"Add a named group, such as (?P<{choices[0]}>\\S+)."
                raise BadValue(f"the pattern gives no {' or '.join(choices)}", fix, key="pattern")
        return self


class LibraryPattern(FactPattern):
    """Groups: `name`, `version`, `devices` (a list), `device` (one more) and `count`."""

    GROUPS = ("name", "version", "devices", "device", "count")
    NEEDS = (GROUPS,)

    name: Text = ""
    """The library's file name, if the line does not hold it."""


class LoadingPattern(FactPattern):
    """Group: `name`."""

    GROUPS = ("name",)
    NEEDS = (GROUPS,)

    name: Text = ""
    """The graph's name, if the line does not hold it."""


class GraphPattern(FactPattern):
    """Groups: `name`, `action`, `code`, `file`, `device`, and the node counts `taken`, `total`."""

    GROUPS = ("name", "action", "code", "file", "device", "taken", "total")

    name: Text = ""
    """The graph's name, if the line does not hold it."""
    action: Literal["compiled", "restored"] | None = None
    """What such a line means. The checks of the compiled cache need it."""
    code: int = 0
    """The result code, if the line does not hold it. 0 is success."""
    device: Text = ""
    """Where the graph runs, if the line does not say so in English: `npu`, `gpu` or `cpu`."""


class PhasePattern(FactPattern):
    """Groups: `name`, and `seconds` or `ms`."""

    GROUPS = ("name", "seconds", "ms")
    NEEDS = (("name",), ("seconds", "ms"))

    name: Text = ""
    """The phase's name. `total` is the time that the app shows its user."""


class ProgressPattern(FactPattern):
    """Groups: `done` and `total`, or `percent`."""

    GROUPS = ("done", "total", "percent")
    NEEDS = (("done", "percent"),)


def _or_text(kind: type[FactPattern]) -> BeforeValidator:
    """A regular expression alone stands for a mapping with only `pattern`."""
    return BeforeValidator(
        lambda value: {"pattern": value} if isinstance(value, str) else value,
        json_schema_input_type=kind | str,
    )


class LogFacts(Section):
    """Each key but `runtimes` takes a pattern, a mapping with `pattern`, or a list of those."""

    runtimes: tuple[Runtime, ...] = ()
    """The runtimes whose shipped patterns apply too."""
    library: tuple[Annotated[LibraryPattern, _or_text(LibraryPattern)], ...] = ()
    """Lines about the runtime library. Several lines may each give a part."""
    loading: tuple[Annotated[LoadingPattern, _or_text(LoadingPattern)], ...] = ()
    """Lines that name the graph that loads next. A runtime's own lines do not name it."""
    graph: tuple[Annotated[GraphPattern, _or_text(GraphPattern)], ...] = ()
    """Lines that say that a graph loaded, or failed to."""
    phase: tuple[Annotated[PhasePattern, _or_text(PhasePattern)], ...] = ()
    """Lines that give the time of a part of a generation."""
    progress: tuple[Annotated[ProgressPattern, _or_text(ProgressPattern)], ...] = ()
    """Lines that count an image's steps or a download's bytes."""
