"""Values that live through so many blocks that they stay in their spill slots between them."""

import pytest

import wavesmith
from support.compiling import check_kernel
from tools.fuzz.generate import generate
from tools.fuzz.run import choose_settings, compare, run_on_host
from wavesmith.gcn.allocate import distant_values

CASES = 400


@pytest.fixture
def all_are_distant(monkeypatch):
    monkeypatch.setattr(distant_values, "MOST_CROSSINGS", 0)
    monkeypatch.setattr(distant_values, "FILE_SIZES", (0, 0, 0))
    monkeypatch.setattr(distant_values, "LONGEST_GAP", 0)


def falling_through():
    """Each case waits with a mask of its own, and with the value that it adds."""
    table = " ".join(f"i32 {i}, label %case{i}" for i in range(CASES))
    lines = [f"%at{i} = getelementptr i32, ptr addrspace(1) %memory, i32 {i}" for i in range(CASES)]
    lines += [f"%term{i} = load volatile i32, ptr addrspace(1) %at{i}" for i in range(CASES)]
    lines += ["%chosen = mul i32 %id, 5", f"switch i32 %chosen, label %case{CASES} [{table}]"]
    for i in range(CASES + 1):
        from_above = f", [%sum{i - 1}, %case{i - 1}]" * (i > 0)
        lines.append(f"case{i}:\n%before{i} = phi i32 [%id, %entry]{from_above}")
        lines.append(f"%sum{i} = add i32 %before{i}, %term{i}\nbr label %case{i + 1}" * (i < CASES))
    return "\n".join([*lines, f"%result = add i32 %before{CASES}, 0"])


def test_a_long_switch_whose_cases_fall_through():
    check_kernel(falling_through(), lambda id: id + sum(range(5 * id, CASES)), threads=90, processors=["gfx1100"])


def test_explain_says_why_they_were_spilled():
    source = f"""define amdgpu_kernel void @k(ptr addrspace(1) %memory) {{
entry:
%id = call i32 @llvm.amdgcn.workitem.id.x()
{falling_through()}
store i32 %result, ptr addrspace(1) %memory
ret void
}}"""
    assert "live through so many blocks" in str(wavesmith.explain(source, mcpu="gfx1100"))


@pytest.mark.parametrize("seed", range(100, 106))
def test_random_programs(all_are_distant, seed):
    program = generate(seed)
    (setting,) = choose_settings(seed, program, 1)
    assert compare(program, setting, run_on_host(program)) is None, setting
