"""Shaders from IR, on every generation, against NumPy."""

import numpy as np
import pytest

import wavesmith
from support.vliw_kernels import build

GENERATIONS = ("r600", "rv770", "cypress", "cayman")
RNG = np.random.default_rng(0)
LEVELS = [RNG.random((16 >> level, 16 >> level, 4), np.float32) for level in range(5)]
IMAGE = wavesmith.Image(LEVELS[0], mipmaps=LEVELS[1:])
SETTINGS = "i32 0, i32 0, i32 0, i32 3, i32 2, i32 1, i32 1, i32 1, i32 1"
V4 = "<4 x float>"


def shader(body, count=1, stage="ps", type=V4):
    parameters = ", ".join(f"{type} inreg %in{n}" for n in range(count))
    return f"""define amdgpu_{stage} void @main({parameters}) {{
      {body}
      call void @llvm.r600.store.swizzle({V4} %r, i32 {60 if stage == "vs" else 0}, i32 {int(stage == "vs")})
      ret void
    }}"""


def shade(chip, body, *inputs, type=V4, **options):
    run = wavesmith.emulate_shader(build(shader(body, len(inputs), type=type), chip), "main", inputs, **options)
    return run.exports["mrt0"].data


def sample(chip, name, *inputs, image=IMAGE, **sampler):
    vectors = ", ".join(f"{V4} %in{n}" for n in range(len(inputs)))
    body = f"%r = call {V4} @llvm.r600.{name}({vectors}, {SETTINGS})"
    return shade(chip, body, *inputs, textures={3: image}, samplers={2: wavesmith.Sampler(**sampler)})


def coordinates(seed=1):
    """On the grid of the unit's precision."""
    return (np.random.default_rng(seed).integers(0, 256, (64, 4)) / 256).astype(np.float32)


def bilinear(texels, place, transform=lambda values: values):
    size = len(texels)
    corner, weight = np.divmod(place[:, :2].astype(np.float64) * size - 0.5, 1)
    total = 0
    for dx, dy in np.ndindex(2, 2):
        x, y = np.clip(corner + np.array([dx, dy]), 0, size - 1).astype(int).T
        total = total + transform(texels[y, x]) * np.prod(np.where([dx, dy], weight, 1 - weight), 1)[:, None]
    return total


def trilinear(place, lod, levels=LEVELS, transform=lambda values: values):
    weights = np.maximum(1 - abs(np.clip(lod, 0, 4)[:, None] - np.arange(5)), 0)
    return sum(weights[:, [level]] * bilinear(levels[level], place, transform) for level in range(5))


def gradients():
    """With the level of detail that they give."""
    across, down = np.random.default_rng(2).uniform(-1, 1, (2, 64, 4)).astype(np.float32) ** 3
    return across, down, np.log2(16 * np.maximum(*(np.hypot(*each[:, :2].T) for each in (across, down))))


@pytest.mark.parametrize("chip", GENERATIONS)
def test_sampling_with_gradients(chip):
    place, (across, down, lod) = coordinates(), gradients()
    found = sample(chip, "txd", place, across, down, filter="linear", mip_filter="linear")
    np.testing.assert_allclose(found, trilinear(place, lod), atol=0.01)


@pytest.mark.parametrize("chip", GENERATIONS)
@pytest.mark.parametrize("name", ["texc", "txlc", "txdc"])
def test_shadow_sampling(chip, name):
    place, (across, down, lod) = coordinates(), gradients()
    depths = [np.ascontiguousarray(level[..., :1]) for level in LEVELS]
    image = wavesmith.Image(depths[0], mipmaps=depths[1:])
    reference = place[:, [2 if name == "txlc" else 3]]
    lod = {"texc": np.zeros(64), "txlc": place[:, 3], "txdc": lod}[name]
    settings = {"filter": "linear", "mip_filter": None if name == "texc" else "linear", "compare": "<"}
    found = sample(chip, name, place, *((across, down) if name == "txdc" else ()), image=image, **settings)
    expected = trilinear(place, lod, depths, lambda depth: reference < depth)
    np.testing.assert_allclose(found[:, :1], expected, atol=0.01)


@pytest.mark.parametrize("chip", GENERATIONS)
@pytest.mark.parametrize("name", ["tex", "txb", "txl"])
def test_levels_of_detail(chip, name):
    place = np.repeat(coordinates()[:16], 4, 0)
    place[:, :2] += np.tile(np.float32([[0, 0], [1, 0], [0, 1], [1, 1]]), (16, 1)) / 4  # Four texels to a pixel.
    lod = {"tex": np.full(64, 2), "txb": 2 + place[:, 3], "txl": place[:, 3]}[name]
    found = sample(chip, name, place, filter="linear", mip_filter="linear")
    np.testing.assert_allclose(found, trilinear(place, lod), atol=0.01)


@pytest.mark.parametrize("chip", GENERATIONS)
def test_dot4_and_cube_of_swizzled_inputs_and_constants(chip):
    body = f"""%swizzled = shufflevector {V4} %in0, {V4} %in1, <4 x i32> <i32 4, i32 0, i32 0, i32 7>
      %constant = load {V4}, ptr addrspace(9) getelementptr ({V4}, ptr addrspace(9) null, i32 40)
      %negated = fneg {V4} %constant
      %dot = call float @llvm.r600.dot4({V4} %swizzled, {V4} %negated)
      %direction = shufflevector {V4} %in1, {V4} poison, <4 x i32> <i32 2, i32 1, i32 0, i32 0>
      %cube = call {V4} @llvm.r600.cube({V4} %direction)
      %r = insertelement {V4} %cube, float %dot, i32 0"""
    (a, b), constants = RNG.uniform(-1, 1, (2, 64, 4)).astype(np.float32), RNG.random((41, 4), np.float32)
    found = shade(chip, body, a, b, constants={1: constants})
    np.testing.assert_allclose(found[:, 0], -np.c_[b[:, 0], a[:, 0], a[:, 0], b[:, 3]] @ constants[40], atol=1e-6)
    axis = abs(b[:, 2::-1]).argmax(1)
    major = b[np.arange(64), 2 - axis]
    np.testing.assert_array_equal(found[:, 2:], np.c_[2 * major, 2 * axis + (major < 0)])


@pytest.mark.parametrize("chip", GENERATIONS)
def test_a_constant_buffer_is_indexed_at_run_time(chip):
    body = f"""%i = extractelement <4 x i32> %in0, i32 0
      %row = getelementptr {V4}, ptr addrspace(10) null, i32 %i
      %vector = load {V4}, ptr addrspace(10) %row
      %cell = getelementptr float, ptr addrspace(10) null, i32 %i
      %one = load float, ptr addrspace(10) %cell
      %r = insertelement {V4} %vector, float %one, i32 1"""
    indices, constants = RNG.integers(0, 20, (64, 4), np.int32), RNG.random((20, 4), np.float32)
    expected = constants[indices[:, 0]]
    expected[:, 1] = constants.flat[indices[:, 0]]
    np.testing.assert_array_equal(shade(chip, body, indices, type="<4 x i32>", constants={2: constants}), expected)


@pytest.mark.parametrize("chip", GENERATIONS)
def test_kill_and_an_export_in_a_branch(chip):
    source = f"""define amdgpu_ps void @main({V4} inreg %in) {{
      %x = extractelement {V4} %in, i32 0
      %y = extractelement {V4} %in, i32 1
      call void @llvm.r600.kill(float %x)
      %is_lit = fcmp ogt float %y, 0.0
      br i1 %is_lit, label %lit, label %done
    lit:
      %sine = call float @llvm.sin.f32(float %y)
      %r = insertelement {V4} <float 0.0, float 1.0, float 2.5, float poison>, float %sine, i32 3
      call void @llvm.r600.store.swizzle({V4} %r, i32 0, i32 0)
      br label %done
    done:
      ret void
    }}"""
    x = RNG.uniform(-9, 9, (64, 4)).astype(np.float32)
    run = wavesmith.emulate_shader(build(source, chip), "main", [x])
    assert (run.alive == (x[:, 0] >= 0)).all()
    written = run.alive & (x[:, 1] > 0)
    expected = np.c_[np.tile([0, 1, 2.5], (64, 1)), np.sin(x[:, 1])]
    np.testing.assert_allclose(run.exports["mrt0"].data[written], expected[written], atol=1e-5)
    assert run.exports["mrt0"].mask[x[:, 1] <= 0].all()


def test_a_vertex_shader_exports_and_streams():
    body = f"%r = fmul {V4} %in1, %in1\ncall void @llvm.r600.store.stream.output({V4} %r, i32 8, i32 1, i32 3)"
    x = RNG.random((64, 4), np.float32)
    exports = wavesmith.emulate_shader(build(shader(body, 2, "vs"), "cypress"), "main", [x, x]).exports
    np.testing.assert_array_equal(exports["pos0"], x * x)
    np.testing.assert_array_equal(exports["stream0_buf1+8"].compressed(), (x * x)[:, :2].ravel())


def leading_zeros(x):
    return 32 - x.bit_length()


@pytest.mark.parametrize("chip", ["r600", "rv770"])
@pytest.mark.parametrize(
    ("code", "reference"),
    [
        ("call T @llvm.ctpop.v4i32(T %in0)", lambda x, y: x.bit_count()),
        ("call T @llvm.ctlz.v4i32(T %in0, i1 false)", lambda x, y: leading_zeros(x)),
        ("call T @llvm.cttz.v4i32(T %in0, i1 false)", lambda x, y: (x & -x).bit_length() - 1 if x else 32),
        ("call T @llvm.bitreverse.v4i32(T %in0)", lambda x, y: int(f"{x:032b}"[::-1], 2)),
        ("call T @llvm.fshr.v4i32(T %in0, T %in1, T %in1)", lambda x, y: (x << 32 | y) >> y % 32),
        ("call T @llvm.fshl.v4i32(T %in0, T %in1, T splat (i32 5))", lambda x, y: x << 5 | y >> 27),
        ("udiv T %in0, %in1", lambda x, y: x // y),
        ("trunc T %in0 to <4 x i8>\n%w = sext <4 x i8> %v to T", lambda x, y: (x & 255 ^ 128) - 128),
        (
            "zext T %in0 to W\n%y = zext T %in1 to W\n%s = add W %v, %y\n%d = sub W %s, splat (i64 99)\n"
            "%h = lshr W %d, splat (i64 4)\n%w = trunc W %h to T",
            lambda x, y: x + y - 99 >> 4,
        ),
    ],
)
def test_integers_on_chips_without_bit_fields(chip, code, reference):
    body = f"%v = {code}\n%r = bitcast T {'%w' if '%w' in code else '%v'} to {V4}"
    x, y = RNG.integers(0, 2**32, (2, 64, 4), np.uint32) >> RNG.choice(np.uint32([0, 0, 9, 31]), (2, 64, 4))
    y |= y == 0
    found = shade(chip, body.replace("T", "<4 x i32>").replace("W", "<4 x i64>"), x, y, type="<4 x i32>")
    expected = [reference(a, b) % 2**32 for a, b in zip(x.ravel().tolist(), y.ravel().tolist(), strict=True)]
    assert found.view(np.uint32).ravel().tolist() == expected
