"""Arguments, grids and the initial state of a wave."""

import itertools
import struct

import numpy as np
import pytest

import wavesmith
from support.emulating import CDNA3, POINTER, PROLOGUE, RDNA3, RDNA4, build, launch
from wavesmith import Error, KernelFault, Local

LOCAL = (4, "dynamic_shared_pointer")


def kernarg_bytes(arguments, values, size, grid=None, **options):
    """Copies the kernarg segment, after the first pointer, into the result."""
    body = PROLOGUE + "global_load_u8 v2, v0, s[0:1] offset:8 ; $WAIT ; global_store_b8 v0, v2, s[4:5]"
    out = np.zeros(size, np.uint8)
    code = build(body, arguments=(POINTER, *arguments), group_segment_fixed_size=20)
    wavesmith.emulate(
        code, "test", [out, *values], **grid or {"global_size": (size,), "local_size": (size,)}, **options
    )
    return out.tobytes()


@pytest.mark.parametrize(
    ("argument", "value", "expected"),
    [
        ((4, "by_value", "float"), 2, struct.pack("f", 2)),
        ((2, "by_value", "half"), 1.5, struct.pack("e", 1.5)),
        ((2, "by_value", "bfloat"), 1, b"\x80\x3f"),
        ((8, "by_value"), 0.1, struct.pack("d", 0.1)),
        ((4, "by_value", "int"), 3.0, struct.pack("i", 3)),
        ((2, "by_value"), -2, b"\xfe\xff"),
        ((1, "by_value"), True, b"\1"),
        ((16, "by_value", "i128"), -1, b"\xff" * 16),
        ((4, "by_value"), np.float32(1), struct.pack("f", 1)),
        ((8, "by_value", "int2"), np.array([1, 2], np.int32), struct.pack("2i", 1, 2)),
        ((3, "by_value"), b"abc", b"abc"),
        (POINTER, None, bytes(8)),
    ],
)
def test_values_are_converted(argument, value, expected):
    assert kernarg_bytes([argument], [value], len(expected)) == expected


def test_local_arguments_follow_the_static_and_dynamic_lds():
    arguments = [LOCAL, LOCAL, (4, "hidden_dynamic_lds_size")]
    assert struct.unpack("3I", kernarg_bytes(arguments, [Local(5), Local(7)], 12, dynamic_lds=16)) == (48, 64, 51)


def test_hidden_arguments_describe_the_grid():
    sizes = {"global_offset_y": 8, "block_count_x": 4, "group_size_x": 2, "remainder_x": 2, "grid_dims": 2}
    grid = {"global_size": (57, 1), "local_size": (18, 1), "global_offset": (0, 1 << 40)}
    found = kernarg_bytes([(size, f"hidden_{name}") for name, size in sizes.items()], [], 18, grid)
    assert struct.unpack("<QI3H", found) == (1 << 40, 3, 18, 3, 2)


@pytest.mark.parametrize(
    ("argument", "value", "message"),
    [
        (POINTER, [1, 2], "argument 0 of kernel 'test' is a pointer and needs a NumPy array of numbers, not list"),
        (POINTER, np.array([None]), "needs a NumPy array of numbers"),
        (POINTER, np.zeros(4, ">i4"), "big-endian"),
        (LOCAL, np.zeros(4), r"needs Local\(nbytes\)"),
        (LOCAL, Local(-1), "at least 0"),
        (LOCAL, Local(1 << 17), "needs 131072 bytes of LDS, but gfx1100 has 65536"),
        ((4, "by_value"), np.float64(1), "has 4 bytes, but got 8"),
        ((4, "by_value", "float"), np.int32(1), "is of type float, but got a NumPy int32"),
        ((4, "by_value", "float"), 1e60, "cannot hold"),
        ((4, "by_value", "int"), 1.5, "cannot hold"),
        ((4, "by_value", "int"), float("nan"), "cannot hold"),
        ((1, "by_value"), 256, "cannot hold"),
        ((8, "by_value", "float2"), 1.0, "not a single number"),
        ((4, "by_value"), "1", "needs a number"),
        ((8, "image"), np.zeros(4), "needs wavesmith.Image, not ndarray"),
        ((8, "pipe"), np.zeros(4), "cannot be passed"),
    ],
)
def test_wrong_arguments_are_refused(argument, value, message):
    with pytest.raises(Error, match=message):
        launch(build("", arguments=[argument]), value)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"kernel": "other"}, "no kernel 'other'; it has test"),
        ({"code": b""}, "needs a CodeObject"),
        ({"args": [1]}, "takes 0 arguments, but got 1"),
        ({"args": np.zeros(0)}, "must be a list"),
        ({"global_size": (0,)}, "at least 1"),
        ({"global_size": (64.0,)}, "must be an integer"),
        ({"global_size": (1, 1, 1, 1)}, "one to three dimensions"),
        ({"global_size": (1 << 40,)}, "fewer than"),
        ({"local_size": (8, 8)}, "global_size has 1 dimensions, but local_size has 2"),
        ({"local_size": (513,)}, "allows 512 work-items"),
        ({"dynamic_lds": -1}, "dynamic_lds must be at least 0"),
        ({"approximate": "sideways"}, "must be one of"),
    ],
)
def test_wrong_launches_are_refused(changes, message):
    good = {"code": build("", arguments=()), "kernel": "test", "args": [], "global_size": (64,), "local_size": (64,)}
    with pytest.raises(Error, match=message):
        wavesmith.emulate(**good | changes)


def test_a_required_work_group_size_is_enforced():
    with pytest.raises(Error, match=r"requires local_size=\(64, 1, 1\), but got \(32,\)"):
        launch(build("", arguments=(), metadata=".reqd_workgroup_size: [64, 1, 1],"))


@pytest.fixture(scope="module")
def copy_twice():
    """Stores b[i] + 1 in a[i], and then again, so that it sees whether the two alias."""
    once = "global_load_b32 v2, v1, s[6:7] ; $WAIT ; $ADD v2, 1, v2 ; global_store_b32 v1, v2, s[4:5] ; "
    return build(f"s_load_b64 s[6:7], s[0:1], 8 ; {PROLOGUE}{once}{once}", arguments=(POINTER, POINTER))


def test_arrays_that_are_not_contiguous_are_seen_in_c_order(copy_twice):
    target, source = np.zeros((4, 4), np.int32), np.arange(8, dtype=np.int32).reshape(2, 4).T
    launch(copy_twice, target[:, ::2], source, size=8)
    np.testing.assert_array_equal(target[:, ::2], source + 1)
    assert not target[:, 1::2].any()


@pytest.mark.parametrize("step", [1, 2])
def test_the_same_array_twice_aliases(copy_twice, step):
    data = np.zeros(8, np.int32)
    launch(copy_twice, data[::step], data[::step], size=4)
    assert data[::step][:4].tolist() == [2] * 4


def test_overlapping_arrays_alias_even_if_the_first_is_read_only(copy_twice):
    data = np.array([10, 20, 30, 40], np.int32)
    source = data[:3]
    source.flags.writeable = False
    launch(copy_twice, data[1:], source, size=3)
    assert data.tolist() == [10, 11, 12, 22]


def test_an_overlap_that_cannot_be_kept_is_refused(copy_twice):
    data = np.zeros(8, np.int32)
    with pytest.raises(Error, match="argument 0 is not contiguous and overlaps argument 1"):
        launch(copy_twice, data[::2], data, size=4)


def test_neighbouring_arrays_do_not_cover_for_each_other(copy_twice):
    data = np.zeros(8, np.int32)
    with pytest.raises(KernelFault, match="outside argument 0"):
        launch(copy_twice, data[:3], data[3:], size=4)


@pytest.mark.parametrize(
    ("target", "message"), [(np.frombuffer(bytes(16), np.int32), "read-only"), (np.zeros(0, np.int32), "has 0 bytes")]
)
def test_a_store_to_a_read_only_or_empty_array_faults(copy_twice, target, message):
    with pytest.raises(KernelFault, match=message):
        launch(copy_twice, target, np.zeros(4, np.int32), size=4)


@pytest.mark.parametrize("mcpu", [RDNA3, CDNA3, RDNA4, "gfx908"])
def test_every_work_item_of_a_ragged_grid_runs_once(mcpu):
    size, group = (11, 7, 5), (8, 3, 4)
    groups = "s_mov_b32 s2, ttmp9 ; s_and_b32 s3, ttmp7, 0xffff ; s_lshr_b32 s4, ttmp7, 16 ; " * (mcpu == RDNA4)
    items = "v_bfe_u32 v1, v0, 10, 10 ; v_bfe_u32 v2, v0, 20, 10 ; v_bfe_u32 v0, v0, 0, 10 ; " * (mcpu != "gfx908")
    ids = "".join(f"v_mad_u32_u24 v{axis}, s{2 + axis}, {group[axis]}, v{axis} ; " for axis in range(3))
    body = f"""{groups}{items}{ids}v_mad_u32_u24 v1, v2, 7, v1 ; v_mad_u32_u24 v0, v1, 11, v0 ; v_lshlrev_b32 v0, 2, v0
        s_load_dwordx2 s[6:7], s[0:1], 0 ; v_mov_b32 v1, 1 ; $WAIT ; global_atomic_add v0, v1, s[6:7]"""
    enabled = {"system_sgpr_workgroup_id_y": 1, "system_sgpr_workgroup_id_z": 1, "system_vgpr_workitem_id": 2}
    visits = np.zeros(size[::-1], np.int32)
    run = wavesmith.emulate(
        build(body, mcpu, **enabled), "test", [visits], global_size=size, local_size=group, check=False
    )
    assert (visits == 1).all()
    lanes = 32 if mcpu.startswith("gfx1") else 64
    waves = sum(-(-x * y * z // lanes) for x, y, z in itertools.product((8, 3), (3, 3, 1), (4, 1)))
    assert run.instructions == waves * (body.count(";") + 3)


def test_the_dispatch_packet():
    body = """s_load_b64 s[4:5], s[2:3], 0 ; v_lshlrev_b32 v1, 2, v0
        global_load_b32 v2, v1, s[0:1] ; $WAIT ; global_store_b32 v1, v2, s[4:5]"""
    out = np.zeros(32, np.uint8)
    launch(build(body, user_sgpr_dispatch_ptr=1, group_segment_fixed_size=4), out, size=20, group=8, dynamic_lds=8)
    assert struct.unpack("<2x4H2x5I", out) == (1, 8, 1, 1, 20, 1, 1, 0, 12)


def test_preloaded_arguments_skip_the_prologue():
    body = "s_trap 2 ; .p2align 8 ; v_mov_b32 v1, s4 ; global_store_dword v0, v1, s[2:3]"
    out = np.zeros(1, np.int32)
    code = build(body, CDNA3, (POINTER, (4, "by_value")), user_sgpr_kernarg_preload_length=3)
    launch(code, out, 42, size=1)
    assert out[0] == 42


def test_a_dynamic_stack_has_the_size_asked_for():
    code = build(
        "scratch_store_b32 off, v0, off offset:4000", arguments=(), uses_dynamic_stack=1, enable_private_segment=1
    )
    launch(code)
    with pytest.raises(KernelFault, match="which has 4000 bytes"):
        launch(code, dynamic_stack=4000)
