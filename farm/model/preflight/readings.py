"""What preflight can say of each step table, as evidence for the `steps` claim."""

from __future__ import annotations

from farm.errors import FarmFault, Unsupported
from farm.language import Phrase, phrase
from farm.model import layout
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
    return None
