"""A short run of the differential fuzzer with cross-lane operations, whose oracle is llc's code on the emulator."""

import pytest

from tools.fuzz.generate import generate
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


def test_a_planted_bug_is_found(monkeypatch):
    """Every lane is taken to be active."""
    monkeypatch.setattr(cross_lane, "EXEC", cross_lane.fixed(inline_constant(0xFFFF_FFFF, "i32")))
    assert any(any(outcomes(seed)) for seed in SEEDS)
