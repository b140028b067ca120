"""Advice that is given only after compiling again with the change made, to see what it gains."""

from __future__ import annotations

from contextlib import suppress

from wavesmith.compiler import NamedText, compile_texts
from wavesmith.errors import CompileError
from wavesmith.explainer.loads import Loads
from wavesmith.explainer.places import counted
from wavesmith.explainer.reasons import Reasons
from wavesmith.explainer.spills import describe_homes, spilled_values
from wavesmith.explainer.watcher import Watcher
from wavesmith.gcn.machine.ir import SGPR, VGPR
from wavesmith.gcn.unit import Unit
from wavesmith.llvm.module import Module
from wavesmith.location import Location
from wavesmith.options import Options


def try_advice(watcher: Watcher, names: list[str], texts: list[NamedText], options: Options) -> None:
    """Make each change as the author would, to the module and the options, and add the outcome to the findings."""
    for trial in (_Restrict(watcher, options), _LiftLimits(watcher, options)):
        if any(map(trial.applies_to, names)):
            with suppress(CompileError):  # The change does not suit some function, which then gets no such advice.
                compile_texts(texts, trial.options._replace(observer=trial.observe), trial.edit)


class _Restrict:
    """Declares `restrict` the arguments whose uniform loads a write keeps off the scalar unit."""

    def __init__(self, watcher: Watcher, options: Options) -> None:
        self.aliased = watcher.aliased
        self.options = options

    def applies_to(self, name: str) -> bool:
        return bool(self.aliased[name])

    def edit(self, module: Module) -> None:
        for function in module.functions:
            for load in self.aliased.get(function.name, ()):
                argument = function.arguments[load.argument]
                argument.attributes = argument.attributes | {"noalias": ""}

    def observe(self, step: str, unit: Unit) -> None:
        if step != "select" or not (loads := self.aliased.get(unit.function.name)):
            return
        left = {_identity(finding.location) for finding in Loads(unit, Reasons(unit)).findings}
        for finding, _, name in loads:
            if _identity(finding.location) not in left:
                finding.advice = [
                    f"If no other pointer reaches this memory, declare {name} `restrict`: the load is then scalar."
                ]


def _identity(location: Location) -> tuple[str, ...]:
    """What tells an instruction from the others, in any compilation of the same text."""
    return tuple(str(link.in_ir or link) for link in location.chain())


class _LiftLimits:
    """Lifts the caps, minimums of waves and sizes of work-groups that made a function spill."""

    def __init__(self, watcher: Watcher, options: Options) -> None:
        self.reliefs = {name: [each for each in found if each.changes()] for name, found in watcher.reliefs.items()}
        capped = {relief.file for found in self.reliefs.values() for relief in found if relief.lifts_cap}
        self.options = options._replace(
            max_sgprs=None if SGPR in capped else options.max_sgprs,
            max_vgprs=None if VGPR in capped else options.max_vgprs,
        )

    def applies_to(self, name: str) -> bool:
        return bool(self.reliefs[name])

    def edit(self, module: Module) -> None:
        for function in module.functions:
            reliefs = self.reliefs.get(function.name, ())
            function.attributes = dict(function.attributes)  # Functions share these.
            for relief in reliefs:
                if relief.lifts_cap:
                    function.attributes.pop("amdgpu-num-sgpr" if relief.file == SGPR else "amdgpu-num-vgpr", None)
                if relief.lifts_waves:
                    function.attributes.pop("amdgpu-waves-per-eu", None)
            if sizes := [relief.group_size for relief in reliefs if relief.group_size]:
                function.attributes["amdgpu-flat-work-group-size"] = f"1,{min(sizes)}"
                function.metadata.pop("reqd_work_group_size", None)

    def observe(self, step: str, unit: Unit) -> None:
        reliefs = self.reliefs.get(unit.function.name, ()) if step == "emit" else ()
        changes = " and ".join(dict.fromkeys(change for relief in reliefs for change in relief.changes()))
        for relief in reliefs:
            left = spilled_values(unit, relief.file)
            outcome = f"{counted(len(left), 'value')} would spill {describe_homes(unit, left)}"
            relief.finding.advice.insert(0, f"With {changes}, {outcome if left else 'none would spill'}.")
