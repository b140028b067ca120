"""The observer that gathers the facts about each function while it is compiled."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Final

from wavesmith.explainer.branches import find_divergent_branches, find_waterfalls
from wavesmith.explainer.facts import Finding, FunctionFacts
from wavesmith.explainer.listing import list_blocks, list_rows
from wavesmith.explainer.loads import Aliased, Loads
from wavesmith.explainer.pressure import Pressure
from wavesmith.explainer.reasons import Reasons
from wavesmith.explainer.spills import Relief, find_spills
from wavesmith.explainer.variables import find_scratch_variables
from wavesmith.gcn.emit.transcript import Transcript
from wavesmith.gcn.pipeline import PASSES
from wavesmith.gcn.unit import Unit
from wavesmith.location import Location

Observer = Callable[[str, Any], None]

FIRST_STEP: Final = "inline"
LAST_STEP: Final = PASSES[-1].name


def _step_before(name: str, unit: Unit) -> str:
    names = [step.name for step in PASSES if step.level <= unit.options.opt_level]
    return names[names.index(name) - 1]


class Watcher:
    def __init__(self) -> None:
        self.functions: dict[str, FunctionFacts] = {}
        self.aliased: dict[str, list[Aliased]] = {}  # This and the next are by function, for `trials`.
        self.reliefs: dict[str, list[Relief]] = {}
        self._branches: set[Location] = set()
        self._waterfalls: list[Finding] | None = None
        self._pressure: Pressure | None = None

    def __call__(self, step: str, unit: Unit) -> None:
        if step == FIRST_STEP:
            unit.transcript = Transcript()
            self._branches = {block.terminator.location for block in unit.function.blocks}
            self._waterfalls = None
        elif step == _step_before("waterfall", unit) and self._waterfalls is None:  # That pass repeats earlier ones.
            self._waterfalls = find_waterfalls(unit)
        elif step == _step_before("spill", unit):
            self._pressure = Pressure(unit)
        elif step == LAST_STEP:
            assert self._waterfalls is not None and self._pressure is not None
            self.functions[unit.function.name] = self._gather(unit, self._waterfalls, self._pressure)

    def _gather(self, unit: Unit, waterfalls: list[Finding], pressure: Pressure) -> FunctionFacts:
        function, usage, reasons = unit.function, unit.usage, Reasons(unit)
        loads, reliefs = Loads(unit, reasons), find_spills(unit, pressure)
        self.aliased[function.name], self.reliefs[function.name] = loads.aliased, reliefs
        findings = (
            [relief.finding for relief in reliefs] + find_scratch_variables(function) + waterfalls + loads.findings
        )
        findings += find_divergent_branches(unit, reasons, self._branches)
        return FunctionFacts(
            name=function.name,
            is_kernel=function.is_kernel,
            location=function.location,
            callees=[callee.name for callee in unit.program.references.reachable_callees(function)],
            peaks=list(pressure.peaks.values()),
            findings=findings,
            reasons=reasons.all(),
            rows=list_rows(unit, pressure),
            blocks=list_blocks(unit),
            has_dynamic_lds=unit.lds.has_dynamic_part,
            resources={
                "vgprs": usage.vgprs,
                "agprs": usage.agprs,
                "sgprs": usage.sgprs,
                "lds_bytes": unit.lds.size,
                "scratch_bytes": unit.frame.size,
            },
        )
