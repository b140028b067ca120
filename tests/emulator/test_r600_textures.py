"""The R600 family's texture instructions, against sampling written out in NumPy."""

import numpy as np
import pytest

import wavesmith
from support.r600_programs import alu, code_of, export, shade
from wavesmith.isa.r600.program import FetchClause, RatWrite, TextureFetch

RANDOM = np.random.default_rng(0)
LEVELS = [RANDOM.random((16 >> level, 32 >> level)).astype(np.float32) for level in range(4)]
IMAGE = wavesmith.Image(LEVELS[0], mipmaps=LEVELS[1:])
SAMPLER = wavesmith.Sampler(filter="linear", mip_filter="linear", address="repeat", compare="<=")
POINTS = RANDOM.random((64, 4)).astype(np.float32)
TOLERANCE = 0.008  # Two coordinates and the level each have eight fractional bits.


def bilinear(texels, s, t):
    height, width = texels.shape
    (x, across), (y, down) = np.divmod(s * width - 0.5, 1), np.divmod(t * height - 0.5, 1)
    return sum(
        texels[int(y + j) % height, int(x + i) % width] * (across if i else 1 - across) * (down if j else 1 - down)
        for i in (0, 1)
        for j in (0, 1)
    )


def trilinear(points, lods, references=None):
    results = []
    for lane, (point, lod) in enumerate(zip(points, np.clip(np.broadcast_to(lods, len(points)), 0, 3), strict=True)):
        levels = LEVELS if references is None else [references[lane] <= level for level in LEVELS]
        low, weight = int(lod), lod % 1
        results.append(
            bilinear(levels[low], *point[:2]) * (1 - weight) + bilinear(levels[min(low + 1, 3)], *point[:2]) * weight
        )
    return np.array(results)


def lod_of(horizontal, vertical):
    return np.log2(np.maximum(*(np.hypot(each[:, 0] * 32, each[:, 1] * 16) for each in (horizontal, vertical))))


def run(operation, inputs, image=IMAGE, sampler=SAMPLER, mcpu="cypress", **fields):
    fetches = [
        TextureFetch(operation=f"SET_GRADIENTS_{axis}", gpr=0, swizzle=(7,) * 4, source_gpr=gpr, resource=5, sampler=2)
        for gpr, axis in enumerate("HV" * operation.endswith("_G"), 1)
    ]
    fetches.append(TextureFetch(operation=operation, gpr=4, source_gpr=0, resource=5, sampler=2, **fields))
    program = [FetchClause("TEX", fetches), export(4)]
    return shade(program, inputs, mcpu, textures={5: image}, samplers={2: sampler}).exports["mrt0"].data


@pytest.mark.parametrize("mcpu", ["r600", "rv770", "cypress", "cayman"])
@pytest.mark.parametrize("operation", ["SAMPLE_G", "SAMPLE_C_G"])
def test_gradients(operation, mcpu):
    gradients = (RANDOM.normal(size=(2, 64, 4)) * 2 ** RANDOM.uniform(-7, -1, (64, 1))).astype(np.float32)
    lods = lod_of(*gradients)
    assert lods.min() < 0 and lods.max() > 3
    wanted = trilinear(POINTS, lods, POINTS[:, 3] if "C" in operation else None)
    np.testing.assert_allclose(run(operation, [POINTS, *gradients], mcpu=mcpu)[:, 0], wanted, atol=TOLERANCE)


@pytest.mark.parametrize("compares", ["", "_C"])
@pytest.mark.parametrize("suffix", ["", "_L", "_LB", "_LZ"])
def test_levels_of_detail(suffix, compares):
    corners = np.tile([[0, 0], [1, 0], [0, 1], [1, 1]], (16, 1))
    steps = (2 ** RANDOM.uniform(-6, -2, (16, 2))).repeat(4, axis=0)
    points = np.float32(np.hstack([POINTS[::4, :2].repeat(4, axis=0) + corners * steps, POINTS[:, 2:]]))
    implicit = lod_of(steps * [1, 0], steps * [0, 1])
    lods = {"": implicit, "_L": points[:, 3], "_LB": implicit + points[:, 3], "_LZ": 0}[suffix]
    references = points[:, 2 if suffix in ("_L", "_LB") else 3] if compares else None
    result = run(f"SAMPLE{compares}{suffix}", [points])[:, 0]
    np.testing.assert_allclose(result, trilinear(points, lods, references), atol=TOLERANCE)


def test_offsets_a_constant_bias_and_unnormalised_coordinates():
    result = run("SAMPLE_LZ", [POINTS * np.float32([32, 1, 1, 1])], normalized=(0, 1, 1, 1), texel_offsets=(3, 30, 0))
    np.testing.assert_allclose(result[:, 0], trilinear(POINTS[:, :2] + [1.5 / 32, -1 / 16], 0), atol=TOLERANCE)
    result = run("SAMPLE_L", [POINTS], lod_bias=24)
    np.testing.assert_allclose(result[:, 0], trilinear(POINTS, POINTS[:, 3] + 1.5), atol=TOLERANCE)


def test_loads_and_sizes():
    places = np.int32([[5, 3, 0, 0], [2, 1, 0, 2], [31, 0, 0, 0]])
    assert run("LD", [places], texel_offsets=(2, 0, 0))[:, 0].tolist() == [LEVELS[0][3, 6], LEVELS[2][1, 3], 0]
    assert run("GET_TEXTURE_RESINFO", [np.int32([0, 2])]).view(np.int32).tolist() == [[32, 16, 1, 4], [8, 4, 1, 4]]


def test_layers_and_faces():
    layers = np.arange(24, dtype=np.float32).reshape(6, 2, 2)
    array, cube = wavesmith.Image(layers, dim="2darray"), wavesmith.Image(layers, dim="cube")
    assert run("SAMPLE", [np.float32([[0.75, 0.25, 4, 0]])], array, wavesmith.Sampler())[0, 0] == 17
    assert run("SAMPLE", [np.float32([[1.25, 1.75, 3, 0]])], cube, wavesmith.Sampler())[0, 0] == 14


@pytest.mark.parametrize(
    ("operation", "modifier", "wanted"),
    [("H", 0, [1, 1, 1, 1]), ("V", 0, [3, 3, 3, 3]), ("H", 1, [1, 1, 4, 4]), ("V", 1, [3, 6, 3, 6])],
)
def test_slopes(operation, modifier, wanted):
    assert run(f"GET_GRADIENTS_{operation}", [np.float32([1, 2, 4, 8])], modifier=modifier)[:, 0].tolist() == wanted


def test_a_whole_quad_computes_for_its_active_pixel():
    slope = TextureFetch(operation="GET_GRADIENTS_H", gpr=2, source_gpr=1, resource=0)
    program = [alu("ADD T1.X T0.X T0.X", whole_quad=True), FetchClause("TEX", [slope]), export(2)]
    result = shade(program, [np.float32([1, 4, 0, 0])], active=[False, False, True, False]).exports["mrt0"]
    assert result[:, 0].tolist() == [None, None, 6, None]


def test_a_kernel_copies_one_image_to_another():
    source, target = RANDOM.integers(256, size=(3, 5, 4), dtype=np.uint8), np.zeros((3, 5, 4), np.uint8)
    load = TextureFetch(operation="LD", gpr=2, source_gpr=0, source_swizzle=(0, 1, 4, 4), resource=0)
    code = code_of([FetchClause("TEX", [load]), RatWrite("MEM_RAT", function="STORE_TYPED", rat=2, gpr=2)])
    images = [wavesmith.Image(each, format="unorm") for each in (source, target)]
    wavesmith.emulate(code, "main", images, global_size=[5, 3], local_size=[5, 3])
    np.testing.assert_array_equal(target, source)


def test_an_unbound_texture():
    sample = TextureFetch(operation="SAMPLE", gpr=1, source_gpr=0, resource=1)
    with pytest.raises(wavesmith.KernelFault, match="nothing is bound to texture 1"):
        shade([FetchClause("TEX", [sample])])
