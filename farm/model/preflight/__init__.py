"""The checks that need no phone: is the published model, and the APK, fit to be tested?"""

from __future__ import annotations

from collections.abc import Callable

from farm.facts import Finding
from farm.model.preflight.build import check_apk
from farm.model.preflight.compiled import check_compiled_graphs
from farm.model.preflight.hosting import check_lock, check_sources
from farm.model.preflight.shared import Preflight
from farm.model.preflight.tables import (
    check_shared_tables,
    check_step_tables,
    check_table_dtype,
    check_table_values,
)

__all__ = ["CHECKS", "Preflight"]

CHECKS: dict[str, Callable[[Preflight], list[Finding]]] = {
    "step-tables": check_step_tables,
    "table-dtype": check_table_dtype,
    "table-values": check_table_values,
    "shared-tables": check_shared_tables,
    "sources": check_sources,
    "apk": check_apk,
    "lock": check_lock,
    "compiled-graphs": check_compiled_graphs,
}
