"""Schedule a function: first for as few registers as limit its occupancy, then for time within that occupancy."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.allocate import limits
from wavesmith.gcn.allocate.liveness import find_live_values
from wavesmith.gcn.machine.clean_up import forget_uses, remove_dead_instructions
from wavesmith.gcn.machine.ir import AGPR, SGPR, VGPR, Block
from wavesmith.gcn.schedule.costs import costs_for
from wavesmith.gcn.schedule.latency import Plan, hide_latency
from wavesmith.gcn.schedule.pressure import Profile, lower_pressure
from wavesmith.gcn.schedule.rematerialise import rematerialise
from wavesmith.gcn.unit import Unit
from wavesmith.isa import occupancy

_SLACK: Final = 6  # Registers left over, so that tuples find gaps without moving their neighbours.
# Rematerialising may grow a block by one part in this many, if another wave then fits. In a sample of CLBlast and
# Triton, twice the allowance gains no more waves, and half of it gains fewer.
_SHARE_FOR_A_WAVE: Final = 12
# The share of their time that loops must fall to, if a wave is to be given up. It is not tuned: no kernel of CLBlast,
# Triton or darktable gives one up at any share from 0.7 to 1.
_WORTH_A_WAVE: Final = 0.85


def schedule(unit: Unit) -> None:
    function = unit.machine
    function.reserved |= limits.stack_registers(unit)
    profiles = _lower_pressure(unit)
    if _rematerialise(unit, profiles):
        forget_uses(function)
        remove_dead_instructions(function)
        find_live_values(function)
        profiles = _lower_pressure(unit)
    rooms = [limits.preferred(unit, file).bit_count() for file in (SGPR, VGPR)]
    budgets = [max(room - _SLACK, min(peak, room - 2)) for room, peak in zip(rooms, function.pressure, strict=False)]
    costs = costs_for(unit.target)
    blocks = {block: row for block, row in zip(function.blocks, profiles, strict=True) if len(block.body) > 2}
    plans = {block: hide_latency(block, profile, budgets, costs) for block, profile in blocks.items()}
    _trade_a_wave(unit, plans, blocks, budgets[SGPR], rooms[VGPR])
    for block, plan in plans.items():
        block.body = plan.order


def _trade_a_wave(unit: Unit, plans: dict[Block, Plan], profiles: dict[Block, Profile], sgprs: int, vgprs: int) -> None:
    """Give up a wave if, with its registers, the innermost loops would wait for memory much less often."""
    depth = max([block.loop.depth for block in plans if block.loop is not None], default=0)
    hot = {block: plan for block, plan in plans.items() if block.loop is not None and block.loop.depth == depth}
    if not any(plan.is_starved for plan in hot.values()):
        return
    pressure, costs = unit.machine.pressure, costs_for(unit.target)
    room = limits.preferred(unit, VGPR, vgprs + 1 - pressure[VGPR]).bit_count()
    waves, fewer = (
        limits.planned_waves(unit, occupancy.total_vgprs(unit.processor, count, pressure[AGPR]))
        for count in (vgprs, room)
    )
    goal = _WORTH_A_WAVE * sum(plan.slots_each(waves) for plan in hot.values())
    if fewer == waves or sum(plan.busy for plan in hot.values()) >= goal:
        return
    roomier = {
        block: hide_latency(block, profiles[block], [sgprs, room - _SLACK], costs) if plan.is_starved else plan
        for block, plan in hot.items()
    }
    if sum(plan.slots_each(fewer) for plan in roomier.values()) < goal:
        plans.update(roomier)


def _lower_pressure(unit: Unit) -> list[Profile]:
    """Reorder each block for fewer registers, update the function's pressure, and return the blocks' profiles."""
    sgprs, vgprs = (limits.allocatable(unit, file).bit_count() for file in (SGPR, VGPR))
    free_vgprs = min(occupancy.vgpr_budget(unit.target, limits.planned_waves(unit, 1)), vgprs)
    profiles = [lower_pressure(block, sgprs, free_vgprs - _SLACK) for block in unit.machine.blocks]
    unit.machine.pressure = [max(max(profile[file]) for profile in profiles) for file in range(3)]
    return profiles


def _rematerialise(unit: Unit, profiles: list[Profile]) -> bool:
    """Rematerialise values if that avoids spills or gains a wave, and return whether any was."""
    function = unit.machine
    peak, ceiling = function.pressure[VGPR], limits.allocatable(unit, VGPR).bit_count()
    crowded = next(block for block, row in zip(function.blocks, profiles, strict=True) if max(row[VGPR]) == peak)
    if peak + _SLACK > ceiling:
        excess = peak + 3 * _SLACK - ceiling
        return rematerialise(function, crowded, excess, budget=len(crowded.body), must_suffice=False)
    waves = limits.planned_waves(unit, peak + _SLACK // 2)
    if waves >= limits.planned_waves(unit, 1) or function.pressure[AGPR]:
        return False
    excess = peak + _SLACK // 2 - occupancy.vgpr_budget(unit.target, waves + 1)
    return rematerialise(function, crowded, excess, budget=len(crowded.body) // _SHARE_FOR_A_WAVE, must_suffice=True)
