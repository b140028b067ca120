"""What a launch costs, by line."""

import numpy as np
import pytest

import wavesmith
from support.planted import explained, findings, kernel, lines

LAUNCH = {"global_size": (128,), "local_size": (64,)}


def strided(lds_stride, global_stride):
    body = f"""%slot = mul i32 %id, {lds_stride} @12
%own = getelementptr i32, ptr addrspace(3) @tile, i32 %id @13
store volatile i32 %id, ptr addrspace(3) %own @13
%p = getelementptr i32, ptr addrspace(3) @other, i32 %slot @14
store volatile i32 %id, ptr addrspace(3) %p @14
%at = mul i32 %id, {global_stride} @15
%q = getelementptr i32, ptr addrspace(1) %in, i32 %at @15
%x = load i32, ptr addrspace(1) %q @15
%few = icmp ult i32 %id, 16 @16
br i1 %few, label %some, label %end @16
some:
%r = getelementptr i32, ptr addrspace(1) %out, i32 %id @17
store volatile i32 %x, ptr addrspace(1) %r @17
br label %end @18
end:"""
    before = "@tile = addrspace(3) global [64 x i32] undef\n@other = addrspace(3) global [4096 x i32] undef"
    return kernel(body, before=before)


def arguments():
    return [np.arange(4096, dtype=np.int32), np.zeros(64, np.int32), 0]


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_a_strided_lds_access_is_named_and_padding_cures_it(mcpu):
    assert lines(findings(explained(strided(32, 1), mcpu, args=arguments(), **LAUNCH), "bank-conflict")) == [14]
    assert findings(explained(strided(33, 1), mcpu, args=arguments(), **LAUNCH), "bank-conflict") == []


@pytest.mark.parametrize("mcpu", ["gfx1100", "gfx942"])
def test_a_strided_global_access_is_named_and_adjacent_addresses_cure_it(mcpu):
    assert lines(findings(explained(strided(1, 16), mcpu, args=arguments(), **LAUNCH), "uncoalesced")) == [15]
    assert findings(explained(strided(1, 1), mcpu, args=arguments(), **LAUNCH), "uncoalesced") == []


def test_the_lines_add_up_to_the_run():
    text, args = strided(32, 16), arguments()
    profile = explained(text, "gfx942", args=args, **LAUNCH)["profile"]
    assert args[1][:17].tolist() == [*range(0, 256, 16), 0]
    run = wavesmith.emulate(wavesmith.compile(text, mcpu="gfx942"), "k", arguments(), **LAUNCH)
    assert sum(each["executed"] for each in profile["lines"]) == profile["executed"] == run.instructions
    assert sum(each["cycles"] for each in profile["lines"]) == profile["cycles"] == run.cycles
    by_line = dict(zip(lines(profile["lines"]), profile["lines"], strict=True))
    assert by_line[14]["active_lanes"] == 64 * by_line[14]["executed"]
    assert by_line[17]["active_lanes"] == 16 * by_line[17]["executed"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"args": []}, "give global_size and local_size"),
        ({"global_size": (1,)}, "'global_size' is no option"),
        ({"max_vgpr": 3}, "'max_vgpr' is no option"),
        ({"kernel": "other"}, "no kernel 'other'"),
        ({"local_size": "big"}, "local_size is a tuple"),
        ({"local_size": (0,)}, "work-items, not 0"),
        ({"local_size": (2048,)}, "work-items, not 2048"),
        ({"dynamic_lds": -1}, "bytes, not -1"),
        ({"dynamic_lds": 1 << 40}, f"bytes, not {1 << 40}"),
    ],
)
def test_wrong_options_are_errors(options, message):
    with pytest.raises(wavesmith.Error, match=message):
        wavesmith.explain(strided(1, 1), mcpu="gfx942", **options)
