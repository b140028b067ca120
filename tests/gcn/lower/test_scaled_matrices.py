"""CDNA4's scaled matrix instructions and its conversions of 6-bit floats, against NumPy."""

import re

import ml_dtypes
import numpy as np
import pytest

import wavesmith
from support import lane_kernels
from support.lane_kernels import kernel_text, load, store
from support.scaled_products import (
    EVERY_PAIR,
    EVERY_SCALE,
    LANES,
    PARAMETERS,
    Product,
    check_side_by_side,
    factors,
    inputs,
    run,
    side_by_side,
    total_type,
)
from support.small_floats import FORMATS, packed, random_floats

both_sizes = pytest.mark.parametrize("size", [16, 32])
WIDE = {"f32": ("float", np.float32), "f16": ("half", np.float16), "bf16": ("bfloat", ml_dtypes.bfloat16)}


def build(text, mcpu="gfx950", **options):
    return wavesmith.compile(text, mcpu=mcpu, verify=True, **options)


@both_sizes
def test_every_pair_of_formats_and_every_kind_of_scale(size):
    products = EVERY_PAIR + EVERY_SCALE
    code = build(side_by_side(size, products))
    check_side_by_side(code, size, products)
    assert code.assembly.count("v_mfma_f32") == sum(p.scales == (0, 0) for p in products)


@pytest.mark.parametrize(("size", "max_vgprs"), [(16, 128), (32, 128), (32, 24)])
def test_a_total_stays_in_place_in_a_loop(size, max_vgprs):
    p, type, rounds = Product("fp4", "fp6", ("%each", "%all")), total_type(size), 3
    body = f"""{inputs(size)}
  %zero = lshr i32 %id, 7
  %count = add i32 %zero, {rounds * LANES}
  br label %loop
loop:
  %i = phi i32 [0, %entry], [%next, %loop]
  %sum = phi {type} [%c, %entry], [%total, %loop]
  %index = add i32 %i, %id
{factors(p, "", "%index")}{p.call(size, "%total", "%a", "%b", "%sum")}
  %next = add i32 %i, {LANES}
  %more = icmp ult i32 %next, %count
  br i1 %more, label %loop, label %done
done:
{store("total", type, "out")}"""
    code = build(kernel_text(body, PARAMETERS), max_vgprs=max_vgprs)
    out, exact, total = run(code, size, [p] * rounds)
    for each in exact:
        total = (total + each).astype(np.float32)
    np.testing.assert_array_equal(out[0], total)
    assert re.search(rf"v_mfma_scale\w+ ({'a' if max_vgprs < 32 else 'v'}\S+), \S+ \S+ \1,", code.assembly)


def test_a_scale_may_come_from_the_total_that_is_replaced():
    """The first product is 0, so its result is the total, whose first element has the bits of the scales."""
    p, type = Product("fp8", "fp4", ("%again", "%again")), total_type(16)
    body = f"""{inputs(16)}{factors(p, "", "%id")}
  %float = bitcast i32 %each to float
  %marked = insertelement {type} %c, float %float, i32 0
{p._replace(scales=(0, 0)).call(16, "%same", "zeroinitializer", "%b", "%marked")}
  %first = extractelement {type} %same, i32 0
  %again = bitcast float %first to i32
{p.call(16, "%d", "%a", "%b", "%same")}{store("d", type, "out")}"""
    out, exact, c = run(build(kernel_text(body, PARAMETERS)), 16, [p._replace(scales=("%each", "%each"))])
    np.testing.assert_array_equal(out[0, ..., 1:], (exact[0] + c)[..., 1:].astype(np.float32))


def test_the_largest_scale_is_a_nan():
    products = [Product("fp4", "fp4", (0xFF00, 127), (byte, 0)) for byte in (1, 0)]
    out, _, c = run(build(side_by_side(16, products)), 16, products)
    assert np.isnan(out[0]).all()
    np.testing.assert_allclose(out[1], c, atol=1e-30)


@pytest.mark.parametrize(
    ("mcpu", "old", "new", "message"),
    [
        ("gfx942", "", "", "is not supported on gfx942"),
        ("gfx950", "i32 4, i32 2, i32 0,", "i32 5, i32 2, i32 0,", "argument 4 of .* cannot be 5"),
        ("gfx950", "i32 4, i32 2, i32 0,", "i32 4, i32 2, i32 4,", "argument 6 of .* cannot be 4"),
        ("gfx950", "i32 4, i32 2, i32 0,", "i32 4, i32 1, i32 0,", "argument 2 of .* must have at least 8 x i32"),
        ("gfx950", "<4 x i32>", "<4 x i16>", "argument 1 of .* must have at least 4 x i32"),
    ],
)
def test_a_product_that_has_no_instruction_is_an_error(mcpu, old, new, message):
    with pytest.raises(wavesmith.CompileError, match=rf":\d+:\d+: .*{message}"):
        build(side_by_side(16, [Product("fp4", "fp6")]).replace(old, new), mcpu)


def convert(result_type, call, arrays, out, between=""):
    """Each of `arrays` is an IR type and a row for each lane. Six dwords take the room of eight."""
    body = "".join(load(name, type, f"{name}s") for name, (type, _) in arrays.items()) + between
    body += f"  %result = call {result_type} @llvm.amdgcn.cvt.scalef32.{call}" + store("result", result_type, "out")
    lane_kernels.run("gfx950", body, {f"{name}s": array for name, (_, array) in arrays.items()} | {"out": out}, 64)
    return out


@pytest.mark.parametrize("wide", WIDE)
@pytest.mark.parametrize("name", ["fp6", "bf6"])
def test_six_bit_floats_are_widened(name, wide):
    (type, dtype), random = WIDE[wide], np.random.default_rng(0)
    small, scales = random_floats(random, name, 64, 32), 2.0 ** random.integers(-5, 6, (64, 1))
    small[:, :6] = 0  # So the first dword can be a constant, among others that differ from lane to lane.
    arrays = {"x": ("<6 x i32>", np.pad(packed(small), ((0, 0), (0, 8)))), "s": ("float", np.float32(-1.5 * scales))}
    call, between = f"pk32.{wide}.{name}(<6 x i32> %y, float %s)", "  %y = insertelement <6 x i32> %x, i32 0, i32 0\n"
    out = convert(f"<32 x {type}>", call, arrays, np.zeros((64, 32), dtype), between)
    assert out.tobytes() == (small.astype(np.float64) * scales).astype(dtype).tobytes()


@pytest.mark.parametrize("wide", WIDE)
@pytest.mark.parametrize("name", ["fp6", "bf6"])
def test_floats_are_narrowed_to_six_bits(name, wide):
    """With so few bits, many are ties; some are too large."""
    (type, dtype), random = WIDE[wide], np.random.default_rng(0)
    values = random.integers(-40, 41, (64, 32)) * 2.0 ** random.integers(-6, 1, (64, 32))
    scales = 2.0 ** random.integers(-5, 6, (64, 1))
    x, arrays = (values * scales).astype(dtype), {"s": ("float", np.float32(1.5 * scales))}
    if wide == "f32":
        arrays |= {"x": ("<16 x float>", x[:, 0::2].copy()), "y": ("<16 x float>", x[:, 1::2].copy())}
        call = f"2xpk16.{name}.f32(<16 x float> %x, <16 x float> %y, float %s)"
    else:
        arrays["x"], call = (f"<32 x {type}>", x), f"pk32.{name}.{wide}(<32 x {type}> %x, float %s)"
    out = convert("<6 x i32>", call, arrays, np.zeros((64, 32), np.uint8))
    np.testing.assert_array_equal(out[:, :24], packed(values.astype(FORMATS[name])))


@pytest.mark.parametrize("is_needed_again", [False, True])
def test_a_stochastic_pair_overwrites_none_of_its_sources(is_needed_again):
    body = load("x", "i32", "xs") + "  %pair = bitcast i32 %x to <2 x half>\n"
    body += (
        "  %y = call i32 @llvm.amdgcn.cvt.scalef32.sr.pk.fp4.f16(i32 %x, <2 x half> %pair, i32 %x, float 1.0, i32 2)"
    )
    body += store("y", "i32", "out") + store("x", "i32", "again") * is_needed_again
    assembly = lane_kernels.build("gfx950", body, ["xs", "out", "again"]).assembly
    result, pair, seed = re.search(r"v_cvt_scalef32\w+ (v\d+), (v\d+), (v\d+)", assembly).groups()
    assert result != pair == seed
    assert re.search(f"v_mov_b32_e32 ({result}, {seed}|{seed}, {result})", assembly)
