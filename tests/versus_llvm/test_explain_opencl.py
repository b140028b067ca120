"""Causes planted in OpenCL C are found through clang's optimiser, and go when the advice is followed."""

import json

import numpy as np
import pytest

import wavesmith

POINTER = """kernel void k(global const int *table, global int *out, int row) {
    global const int *p = table + 64 * row;
    p += PLANTED;
    int x = p[3];
    out[get_global_id(0)] = x;
}"""
ARRAY = """PLANTED kernel void k(global volatile float *data) {
    float kept[200];
    _Pragma("unroll") for (int i = 0; i < 200; i++)
        kept[i] = data[get_local_id(0)];
    _Pragma("unroll") for (int i = 0; i < 200; i++)
        data[get_local_id(0)] = kept[i];
}"""
TILE = """kernel void k(global float *data) {
    local float tile[32][PLANTED];
    int x = get_local_id(0), y = get_local_id(1);
    tile[y][x] = data[32 * y + x];
    barrier(CLK_LOCAL_MEM_FENCE);
    float turned = tile[x][y];
    data[32 * y + x] = turned;
}"""
pytestmark = pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])


@pytest.fixture
def found(tmp_path, mcpu):
    def find(source, planted, kind, **options):
        path = tmp_path / "planted.cl"
        path.write_text(source.replace("PLANTED", planted))
        (function,) = json.loads(wavesmith.explain(path, mcpu=mcpu, **options).json())["functions"]
        return [finding for finding in function["findings"] if finding["kind"] == kind]

    return find


def test_a_pointer_made_divergent(found):
    (load,) = found(POINTER, "get_local_id(0) & 1", "vector-load")
    assert load["location"]["inlined_at"] == []  # Not even in the stub that clang makes of a kernel.
    assert (load["location"]["line"], load["notes"][-1]["location"]["line"]) == (4, 3)
    assert found(POINTER, "__builtin_amdgcn_readfirstlane(get_local_id(0) & 1)", "vector-load") == []


def test_an_array_that_forces_a_spill(found):
    sized = "__attribute__((reqd_work_group_size({}, 1, 1)))".format
    (spill,) = found(ARRAY, sized(1024), "spill")
    assert spill["notes"][0]["location"]["line"] == 4
    assert found(ARRAY, sized(int(spill["advice"][0].split()[5])), "spill") == []


def test_a_strided_lds_access(found):
    launch = {"args": [np.zeros(1024, np.float32)], "global_size": (32, 8), "local_size": (32, 8), "check": False}
    assert [each["location"]["line"] for each in found(TILE, "32", "bank-conflict", **launch)] == [6]
    assert found(TILE, "33", "bank-conflict", **launch) == []
