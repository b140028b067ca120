"""From the time that a wave takes alone to the time that it costs a SIMD which other waves keep busy.

Each unit is taken for a queue with as many customers as there are resident waves: the "machine repairman" model, whose
idle time is Erlang's B formula. The unit that lets the fewest waves through decides.
"""

from __future__ import annotations

from math import prod
from typing import NamedTuple

from wavesmith.emulator.dispatch import Dispatch
from wavesmith.isa.occupancy import occupancy
from wavesmith.isa.timing import LDS_UNIT, MEMORY_UNIT, NO_UNIT, UNIT_COUNT


class _Bottleneck(NamedTuple):
    cycles: float
    unit: int
    busy: int  # Of those cycles; in the others it is idle.


def cycles_by_address(dispatch: Dispatch) -> dict[int, float]:
    """Each instruction's cost: its time on the busiest unit, and its share of the time when that unit is idle."""
    bottleneck, usage = _bottleneck(dispatch), dispatch.timer.usage
    busy = {pc: each.busy * (each.unit == bottleneck.unit) for pc, each in usage.items()}
    away = {pc: max(each.elapsed - busy[pc], 0) for pc, each in usage.items()}
    busy_share = bottleneck.busy / max(sum(busy.values()), 1)
    idle_share = (bottleneck.cycles - bottleneck.busy) / max(sum(away.values()), 1)
    return {pc: busy[pc] * busy_share + away[pc] * idle_share for pc in usage}


def total_cycles(dispatch: Dispatch, instructions: int) -> int:
    """The sample is scaled up to a launch of so many instructions."""
    sampled = sum(each.executed for each in dispatch.timer.usage.values())
    return round(_bottleneck(dispatch).cycles * instructions / sampled)


def resident_waves(dispatch: Dispatch) -> int:
    kernel = dispatch.kernel
    vgprs = kernel.descriptor.allocated_vgprs(dispatch.processor)
    return occupancy(dispatch.program.target, vgprs, kernel.sgprs, dispatch.lds_bytes, prod(dispatch.grid.group_size))


def _bottleneck(dispatch: Dispatch) -> _Bottleneck:
    waves, elapsed, demands = resident_waves(dispatch), 0, [0] * UNIT_COUNT
    for each in dispatch.timer.usage.values():
        elapsed += each.elapsed
        demands[each.unit] += each.busy
    candidates = [_Bottleneck(elapsed / waves, NO_UNIT, 0)]
    for unit, demand in enumerate(demands):
        if demand:
            simds = dispatch.processor.sharing_simds if unit in (LDS_UNIT, MEMORY_UNIT) else 1
            idle = _idle_share(waves * simds, max(elapsed - demand, 0) / demand)
            candidates.append(_Bottleneck(simds * demand / (1 - idle), unit, simds * demand))
    return max(candidates)


def _idle_share(customers: int, away: float) -> float:
    """`away` is the time that a customer spends elsewhere for each cycle of service."""
    idle = 1.0
    for count in range(1, customers + 1):
        idle = away * idle / (count + away * idle)
    return idle
