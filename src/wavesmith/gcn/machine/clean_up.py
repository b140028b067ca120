"""Remove what selection made in vain: unused instructions, and branches around blocks too short to be worth them."""

from __future__ import annotations

from typing import Final

from wavesmith.gcn.machine import pseudo
from wavesmith.gcn.machine.ir import JUMP, ON_EXEC, ON_SCC, Block, Instr, MachineFunction
from wavesmith.gcn.machine.pseudo import make_copy
from wavesmith.isa.opcode import LOADS, READS_SCC, SIDE_EFFECTS, STORES, UNSAFE_WITH_EMPTY_EXEC, WRITES_SCC

_LONGEST_UNSKIPPED: Final = 8  # A branch that is taken costs about as much as this many instructions.


def remove_dead_instructions(function: MachineFunction) -> None:
    """Remove what has no effect and no used result, in one backward walk. Loop headers' phis count as used."""
    for block in function.blocks:
        if block.is_loop_header:
            for phi in block.phis:
                phi.result.is_used = True
                for source in phi.sources.values():
                    source.is_used = True
    for block in reversed(function.blocks):
        kept = []
        needs_scc = block.branch == ON_SCC
        for instr in reversed(block.body):
            flags = instr.flags
            if not flags & SIDE_EFFECTS and not (needs_scc and flags & WRITES_SCC):
                for value in instr.writes:
                    if value.is_used:
                        break
                else:
                    continue
                if len(instr.writes) > 1 and instr.pseudo is pseudo.COPY:
                    pairs = zip(instr.results, instr.sources, strict=True)
                    instr = make_copy([(to, source) for (to,), (source,) in pairs if to.is_used], instr.location)
            if flags & (READS_SCC | WRITES_SCC):
                needs_scc = flags & READS_SCC != 0
            for value in instr.reads:
                value.is_used = True
            kept.append(instr)
        block.body = kept[::-1]
        block.phis = [phi for phi in block.phis if phi.result.is_used]
        for phi in block.phis:
            for source in phi.sources.values():
                source.is_used = True


def forget_uses(function: MachineFunction) -> None:
    """Clear the marks that `remove_dead_instructions` left, so that it can run again."""
    for block in function.blocks:
        for value in block.definitions():
            value.is_used = value.is_variable


def remove_short_skips(function: MachineFunction) -> None:
    """Drop the branch around a short block that does no harm when no lane is active."""
    for block in function.blocks:
        if block.branch == ON_EXEC:
            skipped, target = block.linear_successors
            if skipped.index > block.index and skipped.linear_successors == [target] and _may_run_empty(skipped):
                block.branch, block.linear_successors = JUMP, [skipped]
                target.linear_predecessors.remove(block)


def _may_run_empty(block: Block) -> bool:
    return not block.keeps_skip and len(block.body) <= _LONGEST_UNSKIPPED and not any(map(_needs_skip, block.body))


def _needs_skip(instr: Instr) -> bool:
    # A load would be waited for, and any access but to LDS would take its turn at the cache.
    reaches_cache = instr.flags & STORES != 0 and instr.unit != "lds"
    return reaches_cache or instr.flags & (UNSAFE_WITH_EMPTY_EXEC | LOADS) != 0 or instr.pseudo is pseudo.FENCE
