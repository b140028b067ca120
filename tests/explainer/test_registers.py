"""Occupancy, pressure, spills and scratch. Each piece of advice is tested by following it."""

import re

import pytest

import wavesmith
from support.planted import explained, findings, holding, kernel, line, lines

SMALL_GROUPS = '"amdgpu-flat-work-group-size"="1,256"'


def compiled(text, mcpu="gfx1100", **options):
    return wavesmith.compile(text, mcpu=mcpu, **options).kernels["k"]


def spills(text, mcpu="gfx1100", **options):
    return compiled(text, mcpu, **options).metadata[".vgpr_spill_count"]


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_the_peak_lists_the_lines_whose_values_are_live(mcpu):
    peak = explained(holding(50), mcpu)["pressure"]["vgprs"]
    first, *others = peak["live"]
    assert (line(first), first["registers"], first["what"], first["next_read"]["line"]) == (20, 50, "loaded", 21)
    assert peak["peak"] == 50 + sum(other["registers"] for other in others) <= compiled(holding(50), mcpu).vgprs
    assert line(peak) == 20


def test_a_peak_in_a_loop_says_what_passes_through_and_what_is_carried():
    body = """%p = getelementptr <4 x i32>, ptr addrspace(1) %in, i32 %id @12
%scale = load <4 x i32>, ptr addrspace(1) %p @13
br label %loop @14
loop:
%i = phi i32 [0, %entry], [%next, %loop] @14
%sum = phi <4 x i32> [zeroinitializer, %entry], [%more, %loop]
%x = load volatile <4 x i32>, ptr addrspace(1) %p @15
%term = mul <4 x i32> %x, %scale @16
%more = xor <4 x i32> %sum, %term @17
%next = add i32 %i, 1 @14
%again = icmp ult i32 %next, %n @14
br i1 %again, label %loop, label %done @14
done:
store <4 x i32> %more, ptr addrspace(1) %out @18"""
    live = {
        line(each): (each["registers"], each["what"]) for each in explained(kernel(body))["pressure"]["vgprs"]["live"]
    }
    assert (live[13], live[15], live[17]) == ((4, "loaded before the loop"), (4, "loaded"), (4, "carried round a loop"))


@pytest.mark.parametrize(("mcpu", "count"), [("gfx1100", 110), ("gfx942", 110), ("gfx908", 70), ("gfx1201", 150)])
def test_so_many_fewer_vgprs_gain_the_next_step_and_no_fewer_do(mcpu, count):
    text = holding(count, SMALL_GROUPS)
    occupancy = explained(text, mcpu)["occupancy"]
    assert (occupancy["waves"], occupancy["limited_by"]) == (compiled(text, mcpu).occupancy, ["vgprs"])
    excess = occupancy["resources"]["vgprs"]["excess"]
    assert compiled(holding(count - excess, SMALL_GROUPS), mcpu).occupancy == occupancy["next_waves"]
    assert compiled(holding(count - excess + 1, SMALL_GROUPS), mcpu).occupancy == occupancy["waves"]


def with_lds(size):
    before = (
        f"@tile = {f'addrspace(3) global [{size} x i8] undef' if size else 'external addrspace(3) global [0 x i8]'}"
    )
    return kernel("store i32 %n, ptr addrspace(3) @tile @12", attributes=SMALL_GROUPS, before=before)


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_so_many_fewer_bytes_of_lds_gain_the_next_step_and_no_fewer_do(mcpu):
    occupancy = explained(with_lds(30_000), mcpu)["occupancy"]
    assert occupancy["limited_by"] == ["lds_bytes"]
    size = 30_000 - occupancy["resources"]["lds_bytes"]["excess"]
    assert compiled(with_lds(size), mcpu).occupancy == occupancy["next_waves"] > occupancy["waves"]
    assert size % 512 == 0  # The granule.
    assert compiled(with_lds(size + 512), mcpu).occupancy == occupancy["waves"]


def test_dynamic_lds_counts_once_it_is_given():
    assert explained(with_lds(0))["occupancy"]["lacks_dynamic_lds"]
    assert explained(with_lds(0), dynamic_lds=30_000)["occupancy"] == explained(with_lds(30_000))["occupancy"]


def test_the_size_of_the_group_can_be_the_limit():
    assert explained(holding(1), "gfx942")["occupancy"]["limited_by"] == []
    occupancy = explained(holding(1), "gfx942", local_size=(28, 32))["occupancy"]
    assert (occupancy["waves"], occupancy["limited_by"], occupancy["next_waves"]) == (7, ["group_size"], None)


@pytest.mark.parametrize(("mcpu", "count"), [("gfx1100", 220), ("gfx942", 150)])
def test_an_array_that_forces_a_spill_is_named(mcpu, count):
    options = {"mcpu": mcpu, "lds_spills": False}
    (spill,) = findings(explained(holding(count), **options), "spill")
    assert line(spill) == line(spill["notes"][0]) == 20
    assert "to scratch" in spill["summary"]
    assert "set by work-groups of up to 1,024" in spill["summary"]
    size = re.fullmatch(r"With work-groups of at most (\d+) work-items .*, none would spill\.", spill["advice"][0])[1]
    assert spills(holding(count, f'"amdgpu-flat-work-group-size"="1,{size}"'), **options) == 0
    fewer = int(re.match(r"Keep (\d+) fewer VGPRs", spill["advice"][1])[1])
    assert spills(holding(count - fewer), **options) == 0 < spills(holding(count - fewer + 3), **options)


def test_each_limit_that_is_too_low_is_named():
    text = holding(110, f'{SMALL_GROUPS} "amdgpu-waves-per-eu"="16"')
    (spill,) = findings(explained(text), "spill")
    assert "set by `amdgpu-waves-per-eu`." in spill["summary"]
    assert spill["advice"][0].endswith("none would spill.")
    (spill,) = findings(explained(text, max_vgprs=40), "spill")
    assert "The limit is 40, set by the cap that was asked for and `amdgpu-waves-per-eu`." in spill["summary"]


def test_advice_says_what_would_still_spill():
    (spill,) = findings(explained(holding(300), lds_spills=False), "spill")
    left = int(re.search(r"(\d+) values would spill to scratch", spill["advice"][0])[1])
    assert left == spills(holding(300, SMALL_GROUPS), lds_spills=False)
    (spill,) = findings(explained(holding(300, SMALL_GROUPS), lds_spills=False), "spill")
    assert "set by the hardware" in spill["summary"]
    assert len(spill["advice"]) == 1


@pytest.mark.parametrize(
    ("mcpu", "options", "home"), [("gfx942", {}, "AGPRs"), ("gfx1100", {"lds_spills": True}, "LDS")]
)
def test_a_spill_says_where_it_goes(mcpu, options, home):
    (spill,) = findings(explained(holding(30, SMALL_GROUPS), mcpu, max_vgprs=24, **options), "spill")
    assert f"spilled to {home}." in spill["summary"]


def test_values_that_live_across_a_call_are_blamed_on_it():
    loads = "\n".join(f"%x{n} = load volatile i32, ptr addrspace(1) %in @20" for n in range(120))
    stores = "\n".join(f"store volatile i32 %x{n}, ptr addrspace(1) %out @22" for n in range(120))
    text = kernel(
        f"{loads}\ncall void @f() @21\n{stores}", before="define internal void @f() noinline { @1\nret void @2\n}"
    )
    (spill,) = findings(explained(text), "spill")
    assert line(spill) == 21
    assert "across a call" in spill["summary"]
    assert spills(text.replace("noinline", "")) == 0


@pytest.mark.parametrize(
    ("use", "words", "followed"),
    [
        ("%p = getelementptr i32, ptr addrspace(5) %a, i32 %id @14", "indexed", ("i32 %id", "i32 3")),
        ("%p = call ptr addrspace(5) @same(ptr addrspace(5) %a) @14", "passed", ("noinline", "")),
    ],
)
def test_what_keeps_an_array_in_scratch_is_named(use, words, followed):
    before = "define internal ptr addrspace(5) @same(ptr addrspace(5) %p) noinline { @1\nret ptr addrspace(5) %p @2\n}"
    body = f"""%a = alloca [600 x i32], addrspace(5)
call void @llvm.lifetime.start.p5(ptr addrspace(5) %a) @12
store i32 %n, ptr addrspace(5) %a @13
{use}
%x = load i32, ptr addrspace(5) %p @15
store i32 %x, ptr addrspace(1) %out @16"""
    text = kernel(body, before=before)
    (array,) = findings(explained(text), "scratch-variable")
    assert (line(array), lines(array["notes"])) == (12, [14])
    assert "2,400 bytes" in array["summary"]
    assert words in array["notes"][0]["text"]
    assert compiled(text.replace(*followed)).scratch_bytes == 0
