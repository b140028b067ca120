"""Where each value is live, found by walking from its uses back to its definitions along its file's own graph."""

from __future__ import annotations

from wavesmith.gcn.allocate.distant_values import find_distant_values
from wavesmith.gcn.machine import ir
from wavesmith.gcn.machine.ir import AGPR, FIXED, SGPR, VGPR, Block, Instr, MachineFunction, Value


def find_live_values(function: MachineFunction) -> None:
    """Set each block's `live_in` and `live_out`. Reordering a block's instructions changes neither."""
    definitions: list[set[Value]] = []
    exposed: list[tuple[Value, Block]] = []
    for block in function.blocks:
        block.live_in, block.live_out = {}, {}
        defined = {phi.result for phi in block.phis}
        for instr in block.body:
            for value in instr.reads:
                if value not in defined and value not in block.live_in:
                    block.live_in[value] = None
                    exposed.append((value, block))
            for value in instr.writes:
                defined.add(value)
        for value in defined:
            if value.home < 0:
                value.home = block.index
        definitions.append(defined)

    # The wave can come by a path that skips a definition, but then no lane needs the value.
    for block in function.blocks:
        for phi in block.phis:
            for predecessor, source in phi.sources.items():
                if source.file < FIXED and predecessor.index >= source.home:
                    predecessor.live_out[source] = None
                    if source not in definitions[predecessor.index] and source not in predecessor.live_in:
                        predecessor.live_in[source] = None
                        exposed.append((source, predecessor))
    distant = function.distant = find_distant_values(function.blocks, exposed)
    if distant:
        exposed = [use for use in exposed if use[0] not in distant]
        _keep_until_stored(function)
    for value, block in reversed(exposed):
        is_scalar, home = value.file == SGPR, value.home
        pending = [block]
        while pending:
            block = pending.pop()
            for predecessor in block.linear_predecessors if is_scalar else block.logical_predecessors:
                if value not in predecessor.live_out and predecessor.index >= home:
                    predecessor.live_out[value] = None
                    if value not in definitions[predecessor.index] and value not in predecessor.live_in:
                        predecessor.live_in[value] = None
                        pending.append(predecessor)


def _keep_until_stored(function: MachineFunction) -> None:
    """Make each distant value live out of its defining block, so that its definition does not look unused."""
    for block in function.blocks:
        block.live_out.update({value: None for value in block.definitions() if value in function.distant})


def needs_room_for_both(instr: Instr) -> bool:
    """Whether its results may be unable to reuse the registers of its dying sources."""
    if instr.flags & ir.EARLY_CLOBBER:
        return True
    if instr.flags & ir.TIED:  # A tied source that lives on is copied while the other sources are still needed.
        return not all(value in instr.kills for value in instr.sources[-1])
    return instr.flags & ir.HAS_TUPLES != 0 and len(instr.writes) > 1


def measure_live_ranges(function: MachineFunction) -> None:
    """Number the instructions, and set their kills, each value's live range, and the function's pressure."""
    position = 0
    for block in function.blocks:
        block.start, block.end = position, position + len(block.body) + 1
        position = block.end + 1
    most = [0, 0, 0]
    for block in reversed(function.blocks):
        live = set(block.live_out)
        counts = block.count_live_out()
        position = block.end
        for value in block.live_out:
            if value.end < position:
                value.end = position
        _raise_to(most, counts)
        for instr in reversed(block.body):
            position -= 1
            kills = []
            for value in instr.writes:
                if value not in live:
                    instr.unused = [result for result in instr.writes if result not in live]
                    counts[value.file] += 1
                    value.end = max(value.end, position)
            for value in instr.writes:
                file = value.file
                if counts[file] > most[file]:
                    most[file] = counts[file]
                counts[file] -= 1
                live.discard(value)
                value.start = position
            for value in instr.reads:
                if value not in live:
                    live.add(value)
                    kills.append(value)
                    counts[value.file] += 1
                    if value.end < position:
                        value.end = position
            instr.kills = kills
            if (
                instr.flags & (ir.EARLY_CLOBBER | ir.HAS_TUPLES | ir.TIED)
                and instr.writes
                and needs_room_for_both(instr)
            ):
                needed = counts.copy()
                for value in instr.writes:
                    needed[value.file] += 1
                _raise_to(most, needed)
        _raise_to(most, counts)
        if block.phis:
            block.phis = [phi for phi in block.phis if phi.result in live]
            for phi in block.phis:
                phi.result.start = block.start
    function.pressure = most


def _raise_to(most: list[int], counts: list[int]) -> None:
    for file in (SGPR, VGPR, AGPR):
        if counts[file] > most[file]:
            most[file] = counts[file]
