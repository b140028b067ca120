"""An argument of the wrong type is an error, and is never read as the bits of the right one."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from ml_dtypes import bfloat16

import wavesmith
from support.commands import cli
from wavesmith.cli.array_files import encode_array, load_array

ONE = {"global_size": (1,), "local_size": (1,)}


def storing(type, pointer_name="void*", value_name=""):
    """A kernel that stores its second argument through its first. The names are OpenCL's."""
    return f"""
define amdgpu_kernel void @k(ptr addrspace(1) %p, {type} %x) !kernel_arg_type !0 {{
  store {type} %x, ptr addrspace(1) %p
  ret void
}}
!0 = !{{!"{pointer_name}", !"{value_name}"}}"""


def run(source, arguments, mcpu="gfx1100"):
    wavesmith.emulate(wavesmith.compile(source, mcpu=mcpu), "k", arguments, **ONE)


@pytest.mark.parametrize("mcpu", ["gfx1100", "cypress"])
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("float*", "f8"),
        ("float*", "i4"),
        ("float4*", "c16"),
        ("float2*", [("x", "f4"), ("y", "i4")]),
        ("int*", "i8"),
        ("uint*", "f4"),
        ("uchar*", "i8"),
        ("half*", bfloat16),
        ("void*", "U1"),
    ],
)
def test_an_array_of_another_type_is_refused(name, dtype, mcpu):
    with pytest.raises(wavesmith.Error, match=r"argument 0 \('p'\).* but got"):
        run(storing("i32", name), [np.zeros(4, dtype), 1], mcpu)


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("float4*", "f4"),
        ("float*", "u1"),
        ("float2*", "c8"),
        ("float2*", [("x", "f4"), ("y", "f4")]),
        ("uint*", "i4"),
        ("uint8*", "u4"),
        ("ushort*", bfloat16),
        ("real*", "f8"),
        ("struct point*", "i2"),
    ],
)
def test_an_array_that_fits_is_written(name, dtype):
    array = np.zeros(4, dtype)
    run(storing("i32", name), [array, 7])
    assert array.view(np.int32)[0] == 7


@pytest.mark.parametrize(
    ("type", "name", "value"),
    [
        ("float", "", np.int32(2)),
        ("float", "", np.float16([1, 2])),
        ("double", "", np.complex64(1)),
        ("half", "", bfloat16(1)),
        ("bfloat", "", np.float16(1)),
        ("bfloat", "", 1e39),
        ("i16", "", bfloat16(1)),
        ("i64", "", np.int32([1, 2])),
        ("i64", "", np.datetime64(1, "s")),
        ("<2 x float>", "float2", np.int32([1, 2])),
        ("<4 x float>", "float4", np.float64([1, 2])),
    ],
)
def test_a_value_of_another_type_is_refused(type, name, value):
    with pytest.raises(wavesmith.Error, match=r"argument 1 \('x'\).* (but got a NumPy|cannot hold)"):
        run(storing(type, value_name=name), [np.zeros(16, np.uint8), value])


def test_a_big_endian_value_keeps_its_number():
    result = np.zeros(2, np.float32)
    run(storing("<2 x float>"), [result, np.array([1.5, 2], ">f4")])
    assert result.tolist() == [1.5, 2]


def test_a_sampler_is_no_number_on_r600():
    with pytest.raises(wavesmith.Error, match="of type f32"):
        run(storing("float"), [np.zeros(1, np.float32), wavesmith.Sampler()], "cypress")


@pytest.mark.usefixtures("samples")
def test_the_command_checks_types_too():
    Path("k.ll").write_text(storing("float"))
    np.save("integer.npy", np.int32(2))
    np.save("float.npy", np.array(2, ">f4"))
    launch = "run k.ll --mcpu gfx942 --global-size 1 --local-size 1 --arg f32:0 --arg"
    for wrong in ("integer.npy", "i32:2"):
        assert "is of type f32, but got a NumPy int32" in cli(f"{launch} {wrong}", 1).stderr
    for right in ("float.npy", "f32:2", "2", "u8:0,0,0,64"):
        assert cli(f"{launch} {right}").stdout.splitlines()[:-1] == ["arg0 p: float32[1]", "[2.]"]
    assert "cannot hold" in cli(f"{launch} f32:1e39", 2).stderr


@pytest.mark.parametrize("type", [bfloat16, ml_dtypes.float8_e5m2, ml_dtypes.float8_e4m3fn, ml_dtypes.int4, np.uint16])
def test_a_saved_array_keeps_its_type(type, tmp_path):
    array, path = np.arange(6).reshape(2, 3).astype(type), tmp_path / "saved.npy"
    path.write_bytes(encode_array(array))
    assert load_array(path).dtype == type
    assert load_array(path).tolist() == np.load(path).view(type).tolist() == array.tolist()


def test_bfloat16_is_read_as_numpy_saves_it(tmp_path):
    np.save(tmp_path / "saved.npy", np.array([1.5], bfloat16))
    assert load_array(tmp_path / "saved.npy").tolist() == [1.5]
