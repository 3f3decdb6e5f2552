"""What preflight can say of each step table, as evidence for the `steps` claim."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import pairwise

from farm.errors import FarmFault, Unsupported
from farm.language import Phrase, phrase
from farm.model import layout
from farm.model.dtype import stands_out
from farm.model.layout import TableUse
from farm.model.preflight.shared import Preflight, reading
from farm.model.preflight.tables import count_values, unmeant_values
from farm.model.sources.source import hash_file
from farm.model.step_tables import Readings, TableReading


def read_step_tables(preflight: Preflight) -> Readings:
    """Whichever checks were selected. A table that cannot be fetched has no reading."""
    tiers = preflight.matrix.model.tiers
    uses = [
        use
        for use in layout.table_uses(preflight.matrix)
        if use.path in layout.step_tables(tiers[use.tier]).values()
    ]
    try:
        uses = [use for use in uses if use.path in preflight.samples]
        count_values(preflight, {(use.path, use.dtype) for use in uses if _fits(preflight, use)})
        return {(use.tier, use.path): _read(preflight, use) for use in uses}
    except (FarmFault, Unsupported):
        return {}


def _fits(preflight: Preflight, use: TableUse) -> bool:
    sample = preflight.samples[use.path]
    if not (use.dtype and sample.span) or sample.ends_inside_a_value(use.dtype):
        return False
    return sample.judged_as(use.dtype) == use.dtype


def _read(preflight: Preflight, use: TableUse) -> TableReading:
    if doubt := _doubt(preflight, use):
        return TableReading(doubt=doubt)
    table = preflight.hashed.get(use.path, preflight.files[use.path])
    with reading():
        return TableReading(table.sha256 or hash_file(preflight.source, use.path).sha256)


def _doubt(preflight: Preflight, use: TableUse) -> Phrase | None:
    fields = {"path": use.path, "dtype": use.dtype}
    if not use.dtype:
        return phrase("The matrix gives no dtype for {path}.", path=use.path)
    if not _fits(preflight, use):
        return phrase("Preflight could not show that {path} holds {dtype} values.", **fields)
    if (census := preflight.censuses.get((use.path, use.dtype))) is None:
        return phrase("Preflight read only samples of {path}.", path=use.path)
    if unmeant_values(use, census):
        return phrase("{path} holds NaN, infinity or only zeros.", path=use.path)
    return _unlike_the_others(preflight, use)


def _unlike_the_others(preflight: Preflight, use: TableUse) -> Phrase | None:
    """A table that is cut short, half written or wrongly scaled still holds fair numbers."""
    paths = layout.step_tables(preflight.matrix.model.tiers[use.tier])
    samples = {n: preflight.samples[path] for n, path in paths.items() if path in preflight.samples}
    samples = {count: sample for count, sample in samples.items() if sample.span}
    own = preflight.samples[use.path]
    in_line = _on_one_line({count: sample.size for count, sample in samples.items()})
    if not any(samples[count] is own for count in in_line):
        return phrase("The size of {path} does not fit the other counts' tables.", path=use.path)
    if stands_out(own, samples.values()):
        return phrase("The values of {path} are unlike the other counts'.", path=use.path)
    return None


def _on_one_line(sizes: Mapping[int, int]) -> list[int]:
    """The most step counts whose sizes grow evenly, or stay. Any two do, so that needs three."""
    if len(sizes) < 3:
        return list(sizes)
    lines = (
        [n for n in sizes if (sizes[n] - sizes[a]) * (b - a) == (sizes[b] - sizes[a]) * (n - a)]
        for a, b in pairwise(sizes)
    )
    longest = max(lines, key=len)
    return longest if len(longest) > 2 else []
