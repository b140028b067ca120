"""Reports on code for the R600 family."""

import json

import numpy as np
import pytest

import wavesmith
from support.planted import explained, findings, holding, kernel, line, lines

LOOP = """
  %p = getelementptr i32, ptr addrspace(1) %out, i32 %id @12
  %few = icmp ult i32 %id, 16 @13
  br i1 %few, label %loop, label %end @13
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  store volatile i32 %i, ptr addrspace(1) %p @20
  %next = add i32 %i, 1 @21
  %more = icmp ult i32 %next, %n @21
  br i1 %more, label %loop, label %end @21
end:"""


def for_r600(text):
    return text.replace("llvm.amdgcn.workitem.id.x", "llvm.r600.read.tidig.x")


@pytest.mark.parametrize(("mcpu", "width"), [("cypress", 5), ("cayman", 4)])
def test_the_figures_are_those_of_the_code(mcpu, width):
    text = for_r600(holding(60))
    function, code = explained(text, mcpu), wavesmith.compile(text, mcpu=mcpu)
    assert bytes(wavesmith.explain(text, mcpu=mcpu).code) == bytes(code)
    assert (function["bundles"]["bundles"], function["bundles"]["width"]) == (code.assembly.count(" * "), width)
    assert (function["vgprs"], function["occupancy"]["waves"]) == (code.kernels["k"].vgprs, code.kernels["k"].occupancy)
    assert function["occupancy"]["limited_by"] == ["vgprs"] and not function["findings"]
    held = function["pressure"]["channels"]["live"][0]
    assert (line(held), held["what"]) == (20, "loaded") and 55 <= held["registers"] <= 60


def test_a_spill_names_its_values_and_its_limit():
    (spill,) = findings(explained(for_r600(holding(60)), "cypress", max_vgprs=8), "spill")
    assert "The limit is 32, set by the cap" in spill["summary"] and lines(spill["notes"])[0] == 20


@pytest.mark.parametrize(("size", "wanted"), [(8, []), (200, [[21]])])
def test_only_a_large_array_is_in_scratch(size, wanted):
    body = f"""%a = alloca [{size} x i32], addrspace(5) @20
      %p = getelementptr i32, ptr addrspace(5) %a, i32 %n @21
      store i32 %id, ptr addrspace(5) %p @22
      %x = load i32, ptr addrspace(5) %a @23
      store i32 %x, ptr addrspace(1) %out @23"""
    function = explained(for_r600(kernel(body)), "cypress")
    assert [lines(each["notes"]) for each in findings(function, "scratch-variable")] == wanted
    assert not findings(function, "spill")


def test_a_launch_has_the_emulators_totals_by_line():
    arguments, sizes = [None, np.zeros(64, np.int32), 10], {"global_size": (64,), "local_size": (64,)}
    report = wavesmith.explain(for_r600(kernel(LOOP)), mcpu="cypress", args=arguments, **sizes)
    profile = json.loads(report.json())["functions"][0]["profile"]
    run = wavesmith.emulate(report.code, "k", arguments, **sizes)
    assert (profile["executed"], profile["cycles"]) == (run.instructions, run.cycles)
    (stores,) = (each for each in profile["lines"] if line(each) == 20)
    assert stores["executed"] >= 10 and stores["active_lanes"] == 16 * stores["executed"]
    assert "bundles, with" in report.text() and "vector unit" not in report.text(line=20)
