"""A short run of the differential fuzzer. docs/testing.md has the long one."""

import pytest

from tools.fuzz.generate import generate
from tools.fuzz.run import choose_settings, compare, run_on_host
from tools.fuzz.shrink import shrink
from tools.fuzz.styles import TOPICS
from wavesmith.gcn.lower import function
from wavesmith.gcn.machine import mnemonics
from wavesmith.lir import ops


@pytest.mark.parametrize("seed", range(24))
def test_the_gpu_agrees_with_the_host(seed):
    program = generate(seed)
    expected = run_on_host(program)
    for setting in choose_settings(seed, program, 2):
        assert compare(program, setting, expected) is None, setting


def outcomes(topic, seeds, mcpu=None):
    for seed in seeds:
        program = generate(seed, mcpu=mcpu, topic=topic)
        yield compare(program, choose_settings(seed, program, 1, mcpu)[0], run_on_host(program))


@pytest.mark.parametrize("topic", [topic for topic in TOPICS if topic != "general"])
def test_each_topic_agrees_on_each_family(topic):
    assert list(outcomes(topic, range(4))) == [None] * 4


@pytest.mark.parametrize(
    ("topic", "table", "name", "wrong_rule"),
    [
        ("fast-maths", function._INTRINSICS, "amdgcn.rsq", function._INTRINSICS["amdgcn.rcp"]),
        ("denormals", function._INTRINSICS, "canonicalize", function._INTRINSICS["ssa.copy"]),
        ("bfloat", function._INTRINSICS, "fma", function._INTRINSICS["fmuladd"]),
        ("buffers", function._INTRINSICS, "amdgcn.raw.ptr.buffer.store", function._INTRINSICS["donothing"]),
        ("poison", function._RULES, "freeze", lambda b, freeze: [b.add(b.scalar(freeze.operands[0]), b.constant(1))]),
    ],
)
def test_each_topic_finds_a_bug_of_its_own(monkeypatch, topic, table, name, wrong_rule):
    monkeypatch.setitem(table, name, wrong_rule)
    assert any(outcome and outcome.kind == "mismatch" for outcome in outcomes(topic, range(100), "gfx1100"))


def test_a_planted_bug_is_found_and_shrunk(monkeypatch):
    monkeypatch.setitem(mnemonics.VECTOR_SHIFTS, (ops.ASHR, 32), "v_lshrrev_b32")

    def fails(program, seed):
        return compare(program, choose_settings(seed, program, 1)[0], run_on_host(program)) is not None

    smallest_first = sorted(range(40), key=lambda seed: len(generate(seed).text()))
    seed = next(seed for seed in smallest_first if fails(generate(seed), seed))
    program = generate(seed)
    shrink(program, lambda: fails(program, seed))
    assert fails(program, seed)
    assert len(program.text()) < len(generate(seed).text()) / 2
