"""A short run of the differential fuzzer. docs/testing.md has the long one."""

import pytest

from tools.fuzz.generate import generate
from tools.fuzz.run import choose_settings, compare, run_on_host
from tools.fuzz.shrink import shrink
from wavesmith.gcn.select import mnemonics


@pytest.mark.parametrize("seed", range(24))
def test_the_gpu_agrees_with_the_host(seed):
    program = generate(seed)
    expected = run_on_host(program)
    for setting in choose_settings(seed, program, 2):
        assert compare(program, setting, expected) is None, setting


def test_a_planted_bug_is_found_and_shrunk(monkeypatch):
    monkeypatch.setitem(mnemonics.VECTOR_SHIFTS, ("ashr", 32), "v_lshrrev_b32")

    def fails(program, seed):
        return compare(program, choose_settings(seed, program, 1)[0], run_on_host(program)) is not None

    smallest_first = sorted(range(40), key=lambda seed: len(generate(seed).text()))
    seed = next(seed for seed in smallest_first if fails(generate(seed), seed))
    program = generate(seed)
    shrink(program, lambda: fails(program, seed))
    assert fails(program, seed)
    assert len(program.text()) < len(generate(seed).text()) / 2
