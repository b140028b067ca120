"""Turn each switch into a search by compares and two-way branches."""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.llvm.edit import Builder, jump, remove_unreachable_blocks
from wavesmith.llvm.module import Block, Function
from wavesmith.llvm.values import Constant, Terminator, Value

_LINEAR_SEARCH_LIMIT: Final = 3  # Up to here, halving would add a test and save none.


class _Run(NamedTuple):
    """Consecutive case values with one target."""

    first: int
    last: int
    target: Block


def lower_switches(function: Function) -> None:
    switches = [block for block in function.blocks if block.terminator.op == "switch"]
    for block in switches:
        function.blocks += _lower(block)
    if switches:
        remove_unreachable_blocks(function)  # A default that cannot be reached.


def _lower(block: Block) -> list[Block]:
    """Replace the block's switch, and give the new blocks."""
    switch = block.terminator
    value, location, default = switch.operands[0], switch.location, switch.targets[0]
    # Without a default, the last test of each search is known to succeed.
    is_exhaustive = not default.body and default.terminator.op == "unreachable"
    added: list[Block] = []

    def constant(bits: int) -> Value:
        return Constant(value.type, bits)

    def search(runs: list[_Run]) -> Block:
        if not runs:
            return default
        if is_exhaustive and len(runs) == 1:
            return runs[0].target
        test = Block("case", jump(default, location))
        added.append(test)
        b, (first, last, target) = Builder(test.body, location), runs[0]
        if len(runs) > _LINEAR_SEARCH_LIMIT:
            middle = len(runs) // 2
            condition = b.compare("ult", value, constant(runs[middle].first))
            targets = [search(runs[:middle]), search(runs[middle:])]
        else:
            if first == last:
                condition = b.compare("eq", value, constant(first))
            else:
                condition = b.compare("ule", b.emit("sub", value.type, value, constant(first)), constant(last - first))
            targets = [target, search(runs[1:])]
        test.terminator = Terminator("br", [condition], targets, location)
        return test

    block.terminator = jump(search(_runs(switch)), location)
    sources: dict[Block, list[Block]] = {target: [] for target in switch.targets}
    for source in (block, *added):
        for target in dict.fromkeys(source.successors):
            if target in sources:
                sources[target].append(source)
    for target, new_sources in sources.items():
        for phi in target.phis:
            at = phi.blocks.index(block)
            phi.blocks[at : at + 1] = new_sources
            phi.operands[at : at + 1] = [phi.operands[at]] * len(new_sources)
    return added


def _runs(switch: Terminator) -> list[_Run]:
    cases = {
        case.bits: target
        for case, target in zip(switch.operands[1:], switch.targets[1:], strict=True)
        if isinstance(case, Constant) and target is not switch.targets[0]
    }
    runs: list[_Run] = []
    for bits in sorted(cases):
        if runs and runs[-1].last == bits - 1 and runs[-1].target is cases[bits]:
            runs[-1] = runs[-1]._replace(last=bits)
        else:
            runs.append(_Run(bits, bits, cases[bits]))
    return runs
