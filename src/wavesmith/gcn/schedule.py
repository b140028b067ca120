"""Reorder each block: for fewer registers where they limit occupancy, to issue loads early, and to avoid stalls.

The steps keep the program's order and only pick instructions out of it, as Mesa's ACO does with loads. That takes
near-linear time, and the pressure never rises past what the planned occupancy allows.
"""

from __future__ import annotations

from typing import Final

from wavesmith.analysis.aliasing import may_alias
from wavesmith.gcn.allocate import limits
from wavesmith.gcn.machine import IS_ORDERED, ON_SCC, ORDERS_MEMORY, SGPR, VGPR, Block, Instr, Value
from wavesmith.gcn.select.memory import Touch
from wavesmith.gcn.unit import Unit
from wavesmith.isa import occupancy
from wavesmith.isa.opcode import LOADS, READS_M0, READS_SCC, SIDE_EFFECTS, STORES, TRANSCENDENTAL, WRITES_SCC

# By unit, about how many instructions a wave can issue while a load is under way.
_LATENCIES: Final = {"lds": 24, "smem": 32}
_MEMORY_LATENCY: Final = 160
_LONGEST_ADDRESS: Final = 16  # In instructions that move with a load.
_SLACK: Final = 6  # Registers left over, so that tuples find gaps without moving their neighbours.
_STAYS: Final = SIDE_EFFECTS | IS_ORDERED | ORDERS_MEMORY | READS_M0 | STORES
_LOOKAHEAD: Final = 12
_MOST_STORES_PASSED: Final = 16


def schedule(unit: Unit) -> None:
    function = unit.machine
    function.reserved |= limits.stack_registers(unit)
    ceilings = [limits.allocatable(unit, file).bit_count() for file in (SGPR, VGPR)]
    free_vgprs = min(occupancy.vgpr_budget(unit.target, limits.planned_waves(unit, 1)), ceilings[VGPR])
    profiles = []
    for block in function.blocks:
        profile = _profile(block)
        for reorder in (_sink_to_uses, _raise_to_sources, _sink_to_uses):
            if max(profile[VGPR]) <= free_vgprs - _SLACK and max(profile[SGPR]) <= ceilings[SGPR]:
                break
            profile, is_better = _try_order(block, reorder(block), profile)
            if reorder is _raise_to_sources and not is_better:
                break
        profiles.append(profile)
    function.pressure = [max(max(profile[file]) for profile in profiles) for file in range(3)]
    budgets = [limits.comfortable(unit, file).bit_count() - _SLACK for file in (SGPR, VGPR)]
    for block, profile in zip(function.blocks, profiles, strict=True):
        if any(instr.flags & LOADS for instr in block.body):
            _Hoister(block, profile, budgets).run()
        if len(block.body) > 2 and max(profile[VGPR]) <= budgets[VGPR] + _SLACK // 2:
            _interleave(block)


def _profile(block: Block) -> list[list[int]]:
    """For each file, the registers that are live before each instruction and at the end."""
    live = set(block.live_out)
    counts = [0, 0, 0]
    for value in live:
        counts[value.file] += 1
    rows = [tuple(counts)]
    for instr in reversed(block.body):
        for value in instr.writes:
            if value in live:
                live.remove(value)
                counts[value.file] -= 1
        for value in instr.reads:
            if value not in live:
                live.add(value)
                counts[value.file] += 1
        rows.append(tuple(counts))
    return [list(column) for column in zip(*reversed(rows), strict=True)]


def _scc_liveness(block: Block) -> list[bool]:
    """Before each instruction and at the end."""
    live = [block.branch == ON_SCC]
    for instr in reversed(block.body):
        live.append(instr.flags & READS_SCC != 0 or (live[-1] and not instr.flags & WRITES_SCC))
    return live[::-1]


def _is_movable(instr: Instr) -> bool:
    if instr.flags & _STAYS:
        return False
    if instr.writes and instr.writes[0].file == SGPR:
        return not any(value.is_variable for value in (*instr.writes, *instr.reads))
    return True


def _conflicts(load: Instr, other: Instr) -> bool:
    """Whether a load must stay on its side of an instruction that stores or orders memory."""
    touch = load.detail
    if isinstance(touch, Touch) and touch.is_invariant:
        return False
    if other.flags & ORDERS_MEMORY or not isinstance(touch, Touch) or not isinstance(other.detail, Touch):
        return True
    return may_alias(touch.access, other.detail.access, touch.base is other.detail.base)


def _first_conflict(load: Instr, body: list[Instr], stores: list[int], default: int) -> int:
    """The nearest of the stores, listed nearest last, that the load cannot pass."""
    for count, at in enumerate(reversed(stores[-_MOST_STORES_PASSED - 1 :])):
        if count == _MOST_STORES_PASSED or _conflicts(load, body[at]):
            return at
    return default


def _try_order(block: Block, positions: list[int], profile: list[list[int]]) -> tuple[list[list[int]], bool]:
    """Keep the new order if it lowers the peak."""
    body = block.body
    block.body = [body[at] for at in sorted(range(len(body)), key=positions.__getitem__)]
    changed = profile if block.body == body else _profile(block)
    if (max(changed[VGPR]), max(changed[SGPR])) < (max(profile[VGPR]), max(profile[SGPR])):
        return changed, True
    block.body = body
    return profile, False


def _raise_to_sources(block: Block) -> list[int]:
    """Move vector arithmetic up to where its sources are ready, if as many of them die there as it has results."""
    body = block.body
    last_uses = {value: at for at, instr in enumerate(body) for value in instr.reads}
    last_uses.update(dict.fromkeys(block.live_out, len(body)))
    positions = list(range(len(body)))
    ready: dict[Value, int] = {}
    latest_uses: dict[Value, int] = {}
    limit = -1
    for at, instr in enumerate(body):
        if instr.op[0] == "v" and instr.writes and _is_movable(instr):
            target = max(limit, *[ready.get(value, -1) for value in instr.reads], -1)
            dying = {
                x for x in instr.reads if x.file == VGPR and last_uses[x] == at and latest_uses.get(x, -1) <= target
            }
            if len(dying) >= len(instr.results[0]):
                positions[at] = target
        if instr.flags & IS_ORDERED:
            limit = at
        for value in instr.reads:
            latest_uses[value] = max(latest_uses.get(value, -1), positions[at])
        for value in instr.writes:
            ready[value] = positions[at]
    return positions


def _sink_to_uses(block: Block) -> list[int]:
    """Move an instruction to its first use if that keeps no more sources alive than it has results."""
    body, scc = block.body, _scc_liveness(block)
    limit = end = len(body)
    positions = list(range(end))
    first_uses: dict[Value, int] = {}
    last_uses = dict.fromkeys(block.live_out, end)
    stores: list[int] = []
    for at in reversed(range(end)):
        instr, flags = body[at], body[at].flags
        if _is_movable(instr) and instr.writes and not flags & READS_SCC and not (flags & WRITES_SCC and scc[at + 1]):
            target = min(limit, *[first_uses.get(value, end) for value in instr.writes])
            if flags & LOADS:
                target = min(target, _first_conflict(instr, body, stores, end))
            while flags & WRITES_SCC and scc[target]:
                target -= 1
            # An SGPR that stays alive to spare a VGPR is a bargain.
            file = instr.writes[0].file
            kept = {value for value in instr.reads if last_uses.get(value, 0) < target and value.file >= file}
            if len(kept) <= len(instr.results[0]) and (file != SGPR or all(value.file == SGPR for value in kept)):
                positions[at] = max(target, at)
        if flags & IS_ORDERED:
            limit = at
        if flags & (STORES | ORDERS_MEMORY):
            stores.append(at)
        for value in instr.reads:
            first_uses[value] = min(first_uses.get(value, end), positions[at])
            last_uses[value] = max(last_uses.get(value, 0), positions[at])
    return positions


def _interleave(block: Block) -> None:
    """Where a vector instruction would wait for the one before, put an independent one from just ahead between them.

    That saves wait states on CDNA, and on RDNA stalls, and it gives dual issue something to pair.
    """
    pending = block.body[::-1]
    unwritten = {value for instr in pending for value in instr.writes}
    ready: dict[Value, int] = {}  # The slot from which a value can be read at no cost.
    loaded: set[Value] = set()  # And not read since, so that a reader may have to wait for memory.
    body: list[Instr] = []
    while pending:
        instr, slot, chosen = pending[-1], len(body), -1
        for value in instr.reads if not instr.flags & IS_ORDERED else ():
            if ready.get(value, 0) > slot:
                chosen = _independent(pending, slot, ready, unwritten, loaded)
                break
        instr = pending.pop(chosen)
        body.append(instr)
        unwritten.difference_update(instr.writes)
        loaded.difference_update(instr.reads)
        if instr.flags & LOADS:
            loaded.update(instr.writes)
        elif instr.op[0] == "v":
            for value in instr.writes:
                ready[value] = slot + (3 if value.file == SGPR or instr.flags & TRANSCENDENTAL else 2)
    block.body = body


def _independent(
    pending: list[Instr], slot: int, ready: dict[Value, int], unwritten: set[Value], loaded: set[Value]
) -> int:
    """The index, from the end, of an instruction that can issue now; -1, the next in order, if there is none."""
    for index in range(-2, -min(len(pending), _LOOKAHEAD) - 1, -1):
        instr = pending[index]
        if instr.flags & IS_ORDERED:
            break
        if instr.op[0] == "v" and unwritten.isdisjoint(instr.reads) and loaded.isdisjoint(instr.reads):
            is_ready = all(ready.get(value, 0) <= slot for value in instr.reads)
            if is_ready and _is_movable(instr) and len(instr.writes) <= 2 and instr.constraints is None:
                return index
    return -1


class _Hoister:
    """Positions are those of the block as it was. What moves to one goes in front of the instruction there."""

    def __init__(self, block: Block, profile: list[list[int]], budgets: list[int]) -> None:
        self.block = block
        self.body = block.body
        self.profile = profile
        self.budgets = budgets
        self.scc = _scc_liveness(block)
        self.positions = [at + 0.5 for at in range(len(block.body))]
        self.definitions: dict[Value, int] = {}
        self.last_uses = {value: at for at, instr in enumerate(block.body) for value in instr.reads}
        self.last_uses.update(dict.fromkeys(block.live_out, len(block.body)))

    def run(self) -> None:
        body, limit = self.body, 0
        stores: list[int] = []
        for at, instr in enumerate(body):
            if instr.flags & LOADS and instr.opcode is not None and instr.writes and _is_movable(instr):
                earliest = max(limit, at - _LATENCIES.get(instr.opcode.unit, _MEMORY_LATENCY))
                self.hoist(at, max(earliest, _first_conflict(instr, body, stores, -1) + 1))
            if instr.flags & IS_ORDERED:
                limit = at + 1
            if instr.flags & (STORES | ORDERS_MEMORY):
                stores.append(at)
            for value in instr.writes:
                self.definitions[value] = at
        self.block.body = [body[at] for at in sorted(range(len(body)), key=self.positions.__getitem__)]

    def hoist(self, load: int, target: int) -> None:
        moving, target = self.gather(load, target)
        added = [0, 0, 0]
        for at in moving:
            for value in self.body[at].writes:
                added[value.file] += at == load or self.last_uses.get(value, 0) not in moving
        for file in (SGPR, VGPR):
            pressure, most = self.profile[file], self.budgets[file] - added[file]
            if added[file] and target < load and max(pressure[target : load + 1]) > most:
                target = next(at + 1 for at in range(load, target - 1, -1) if pressure[at] > most)
        while target < load and self.scc[target]:
            target += 1
        if target >= load:
            return
        for at in moving:
            self.positions[at] = min(self.positions[at], target)
        for file in (SGPR, VGPR):
            if added[file]:
                self.profile[file][target:load] = [count + added[file] for count in self.profile[file][target:load]]

    def gather(self, load: int, target: int) -> tuple[list[int], int]:
        """The load and the instructions that must move with it, and how far they can go."""
        moving = [load]
        for user in moving:
            needed = [self.definitions.get(value, -1) for value in self.body[user].reads]
            # The two halves of a 64-bit scalar addition move as one.
            needed += [user - 1] if self.scc[user] else [user + 1] if self.scc[user + 1] and user < load else []
            for at in needed:
                if at < 0 or at in moving or self.positions[at] <= target:
                    continue
                instr = self.body[at]
                if instr.flags & LOADS:  # Its user would only stall sooner.
                    target = max(target, int(self.positions[at]) + 1, user if instr.op[0] != "s" else 0)
                elif _is_movable(instr) and len(moving) < _LONGEST_ADDRESS and self.is_self_contained(at):
                    moving.append(at)
                else:
                    target = max(target, at + 1)
        return moving, target

    def is_self_contained(self, at: int) -> bool:
        """Whether it, alone or with one neighbour, has nothing to do with a live SCC."""
        scc, body = self.scc, self.body
        if not scc[at] and not scc[at + 1]:
            return True
        first = at - 1 if scc[at] else at
        if first < 0 or first + 2 > len(body) or scc[first] or scc[first + 2]:
            return False
        return _is_movable(body[first]) and _is_movable(body[first + 1])
