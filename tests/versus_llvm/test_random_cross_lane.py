"""A short run of the differential fuzzer with cross-lane operations, whose oracle is llc's code on the emulator."""

from random import Random

import pytest

from tools.fuzz import memory, values
from tools.fuzz.cross_lane import CrossLane
from tools.fuzz.generate import generate
from tools.fuzz.program import Block, Expression
from tools.fuzz.run import choose_settings, compare, run_llvm_code
from wavesmith.gcn.select import cross_lane
from wavesmith.isa.operands import inline_constant

# llc-22 loses a loop's counter in 17, crashes on 19, and leaves a forwarding hazard in 20.
SEEDS = [seed for seed in range(10, 31) if seed not in (17, 19, 20)]


def outcomes(seed):
    program = generate(seed, crosses_lanes=True)
    expected = run_llvm_code(program)
    return [compare(program, setting, expected) for setting in choose_settings(seed, program, 2)]


@pytest.mark.parametrize("seed", SEEDS)
def test_wavesmith_agrees_with_llvm(seed):
    assert outcomes(seed) == [None, None]


def test_llvm_is_not_asked_for_a_ballot_of_a_comparison():
    """It would count NaN as unequal to zero in `fcmp one`."""
    nan_in_odd_lanes = Expression(
        values.FLOAT, "$odd = and i32 %lane, 1; $bits = sub i32 0, $odd; bitcast i32 $bits to float;"
    )
    condition = Expression(values.I1, "fcmp one float $0, 0.0;", [nan_in_odd_lanes])
    program = generate(10, crosses_lanes=True, mcpu="gfx942")
    lanes = CrossLane(Random(0), program.target, lambda _: condition)
    votes = next(each for each in iter(lambda: lanes.ballot(values.I64), None) if each.type == values.I64)
    observation = memory.store(votes, memory.fixed_place(memory.OUTPUT, 0, 8))
    program.functions[-1].blocks = [Block([observation])]
    assert compare(program, choose_settings(10, program, 1)[0], run_llvm_code(program)) is None


def test_a_planted_bug_is_found(monkeypatch):
    """Every lane is taken to be active."""
    monkeypatch.setattr(cross_lane, "EXEC", cross_lane.fixed(inline_constant(0xFFFF_FFFF, "i32")))
    assert any(any(outcomes(seed)) for seed in SEEDS)
