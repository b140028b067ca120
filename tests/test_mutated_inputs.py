"""A short run of tools/fuzz/inputs.py."""

import pytest

import wavesmith
from tools.fuzz.inputs import ACCEPTED, KINDS, REFUSED, try_input
from wavesmith.gcn import pipeline


@pytest.mark.parametrize("kind", KINDS)
def test_only_wavesmiths_errors_come_out(kind):
    assert {try_input(KINDS[kind], number)[1] for number in range(200)} == {ACCEPTED, REFUSED}


@pytest.mark.parametrize(
    ("result", "call"),
    [
        ("<3 x i16>", "amdgcn.mul.i24(i32 %x, i32 %x)"),
        ("i96", "amdgcn.mul.u24(i32 %x, i32 %x)"),
        ("i16", "amdgcn.ubfe(i16 -1, i32 %x, i32 %x)"),
        ("i48", "amdgcn.sffbh(i48 5)"),
        ("i16", "amdgcn.sffbh(i16 5)"),
        ("i1", "amdgcn.frexp.exp(float %y)"),
        ("{ float, i1 }", "frexp(float %y)"),
        ("i1", "amdgcn.fcmp(float %y, float 1.0, i32 1)"),
        ("<2 x i32>", "amdgcn.ballot(i1 true)"),
        ("<2 x double>", "powi(<2 x double> undef, <8 x i32> undef)"),
        ("<5 x i16>", "objectsize(ptr null, i1 0, i1 0, i1 0)"),
        ("i32", "amdgcn.icmp({} undef, {} undef, i32 32)"),
        ("{}", "amdgcn.wave.reduce.add({} undef, i32 0)"),
        ("<8 x ptr>", "returnaddress(i32 0)"),
    ],
)
def test_an_intrinsic_with_a_type_that_its_instruction_lacks(result, call):
    source = f"define {result} @f(i32 %x, float %y) {{\n%r = call {result} @llvm.{call}\nret {result} %r\n}}"
    with pytest.raises(wavesmith.CompileError, match=r":2:\d+: error: (the signature|.* is not supported)"):
        wavesmith.compile(source, mcpu="gfx1100")


def test_a_cache_policy_that_a_scalar_load_cannot_hold():
    source = "define i32 @f() { %r = call i32 @llvm.amdgcn.s.buffer.load(<4 x i32> undef, i32 0, i32 4) ret i32 %r }"
    with pytest.raises(wavesmith.CompileError, match="the cache policy 4"):
        wavesmith.compile(source, mcpu="gfx1201")


def test_a_crash_in_a_pass_is_a_failure(monkeypatch):
    monkeypatch.setattr(pipeline, "structurize", lambda procedure: [][0])
    assert any(try_input(KINDS["ir"], number)[1].startswith("IndexError") for number in range(20))
