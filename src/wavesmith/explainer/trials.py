"""Advice that is given only after compiling again with the change made, to see what it gains."""

from __future__ import annotations

from typing import Protocol

from wavesmith.abi.attributes import FunctionSettings
from wavesmith.codeobject.code import CodeObject
from wavesmith.errors import CompileError
from wavesmith.explainer.loads import Loads
from wavesmith.explainer.places import counted
from wavesmith.explainer.reasons import Reasons
from wavesmith.explainer.spills import describe_homes, spilled_values
from wavesmith.explainer.watcher import FIRST_STEP, LAST_STEP, Observer, Watcher
from wavesmith.gcn.emit.transcript import Transcript
from wavesmith.gcn.machine.ir import SGPR
from wavesmith.gcn.unit import Unit
from wavesmith.location import Location


class Compiler(Protocol):
    """Compiles the report's source with the report's options."""

    def __call__(self, observer: Observer) -> CodeObject: ...


def try_advice(watcher: Watcher, names: list[str], compile_again: Compiler) -> None:
    for trial in (_Restrict(watcher), _LiftLimits(watcher)):
        if any(map(trial.applies_to, names)):
            try:
                compile_again(trial)
            except CompileError:
                continue  # The change does not suit some function, which then gets no such advice.


class _Restrict:
    def __init__(self, watcher: Watcher) -> None:
        self.aliased = watcher.aliased

    def applies_to(self, name: str) -> bool:
        return bool(self.aliased[name])

    def __call__(self, step: str, unit: Unit) -> None:
        loads = self.aliased[unit.function.name]
        if step == FIRST_STEP:
            for load in loads:
                argument = unit.function.arguments[load.argument]
                argument.attributes = argument.attributes | {"noalias": ""}
        elif step == LAST_STEP and loads:
            left = {_identity(finding.location) for finding in Loads(unit, Reasons(unit)).findings}
            for finding, _, name in loads:
                if _identity(finding.location) not in left:
                    advice = (
                        f"If no other pointer reaches this memory, declare {name} `restrict`: the load is then scalar."
                    )
                    finding.advice = [advice]


def _identity(location: Location) -> tuple[str, ...]:
    """What tells an instruction from the others, in any compilation of the same text."""
    return tuple(str(link.in_ir or link) for link in location.chain())


class _LiftLimits:
    def __init__(self, watcher: Watcher) -> None:
        self.reliefs = {name: [each for each in found if each.changes()] for name, found in watcher.reliefs.items()}

    def applies_to(self, name: str) -> bool:
        return bool(self.reliefs[name])

    def __call__(self, step: str, unit: Unit) -> None:
        function, reliefs = unit.function, self.reliefs[unit.function.name]
        if step == FIRST_STEP:
            function.attributes = dict(function.attributes)
            for relief in reliefs:
                if relief.lifts_cap and relief.file == SGPR:
                    unit.options = unit.options._replace(max_sgprs=None)
                    function.attributes.pop("amdgpu-num-sgpr", None)
                elif relief.lifts_cap:
                    unit.options = unit.options._replace(max_vgprs=None)
                    function.attributes.pop("amdgpu-num-vgpr", None)
                if relief.lifts_waves:
                    function.attributes.pop("amdgpu-waves-per-eu", None)
            if sizes := [relief.group_size for relief in reliefs if relief.group_size]:
                function.attributes["amdgpu-flat-work-group-size"] = f"1,{min(sizes)}"
                function.metadata.pop("reqd_work_group_size", None)
            unit.settings, unit.transcript = FunctionSettings(function), Transcript()
        elif step == LAST_STEP:
            changes = " and ".join(dict.fromkeys(change for relief in reliefs for change in relief.changes()))
            for relief in reliefs:
                left = spilled_values(unit, relief.file)
                outcome = f"{counted(len(left), 'value')} would spill {describe_homes(unit, left)}"
                relief.finding.advice.insert(0, f"With {changes}, {outcome if left else 'none would spill'}.")
