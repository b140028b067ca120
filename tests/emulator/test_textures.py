"""The texture core, without any instruction."""

import numpy as np
import pytest

import wavesmith
from support import texture_reference as reference
from wavesmith.emulator.textures import descriptors, filtering
from wavesmith.emulator.textures.formats import floats
from wavesmith.emulator.textures.image import Texels, describe_image
from wavesmith.emulator.textures.sampler import sampler_state
from wavesmith.emulator.textures.texture import Place, Texture
from wavesmith.isa.processors import PROCESSORS

LANES = 40


def texture_of(array, **options):
    layout, format, _, levels = describe_image(wavesmith.Image(array, **options))
    return Texture(layout, format, Texels(levels).data)


def state(**options):
    return sampler_state(wavesmith.Sampler(**options))


@pytest.mark.parametrize(
    ("dtype", "texel", "options", "channels"),
    [
        ("u1", [0, 51, 255, 102], {"format": "unorm"}, [0, 0.2, 1, 0.4]),
        ("u1", [0, 51, 255, 102], {"format": "unorm", "order": "bgra"}, [1, 0.2, 0, 0.4]),
        ("u1", [1, 2, 3, 4], {"order": "argb"}, [2, 3, 4, 1]),
        ("u1", [188, 255, 0, 51], {"format": "srgb"}, [0.5028865, 1, 0, 0.2]),
        ("u1", [7], {"format": "uscaled", "order": "luminance"}, [7, 7, 7, 1]),
        ("i1", [-127, 127], {"format": "snorm"}, [-1, 1, 0, 1]),
        ("i2", [-5, 9], {"order": "ra"}, [-5, 0, 0, 9]),
        ("i2", [-300], {"format": "sscaled", "order": "intensity"}, [-300] * 4),
        ("u2", [13107], {"format": "unorm", "order": "a"}, [0, 0, 0, 0.2]),
        ("f2", [-1.5, 6e-8], {}, [-1.5, 2**-24, 0, 1]),
        ("f4", [1, 2, 3], {}, [1, 2, 3, 1]),
        ("i4", [-(2**31)], {}, [-(2**31), 0, 0, 1]),
        ("u2", [31 << 11 | 21 << 5], {"format": "unorm5_6_5", "order": "bgr"}, [1, 1 / 3, 0, 1]),
        ("u2", [1 << 15 | 31], {"format": "unorm5_5_5_1"}, [1, 0, 0, 1]),
        ("u2", [0x05AF], {"format": "unorm4_4_4_4"}, [1, 2 / 3, 1 / 3, 0]),
        ("u4", [2 << 30 | 3 << 20 | 1023], {"format": "uint10_10_10_2"}, [1023, 0, 3, 2]),
        ("u4", [3 << 30 | 511 << 10 | 513], {"format": "snorm10_10_10_2"}, [-1, 1, 0, -1]),
        ("u4", [0x1F0 << 22 | 0x400 << 11 | 0x3C0], {"format": "float11_11_10"}, [1, 2, 1.5, 1]),
    ],
)
def test_a_format_is_read_and_written(dtype, texel, options, channels):
    array = np.array([[texel]], dtype)
    texture, place = texture_of(array, **options), Place([np.zeros(1, int)] * 2)
    dwords = texture.load(place)
    found = dwords.view(np.int32) if texture.format.is_integer else floats(dwords)
    np.testing.assert_allclose(found[:, 0], channels, rtol=1e-6)
    array[...] = 0
    texture.store(place, dwords)
    np.testing.assert_array_equal(array, np.array([[texel]], dtype))


def test_stores_saturate_and_those_outside_are_dropped():
    array = np.full((1, 5), 9, np.uint8)
    values = np.array([[-1, 0.5, 2, np.nan, 1]] * 4, np.float32).view(np.uint32)
    texture_of(array, format="unorm").store(Place([np.array([0, 1, 2, 3, 5]), np.zeros(5, int)]), values)
    assert array.tolist() == [[0, 128, 255, 0, 9]]


@pytest.mark.parametrize("mode", ["repeat", "mirror", "edge", "mirror_edge", "border", "mirror_border"])
@pytest.mark.parametrize("filter", ["nearest", "linear"])
@pytest.mark.parametrize("size", [(13,), (10, 7), (5, 4, 6)])
def test_sampling_agrees_with_the_reference(mode, filter, size):
    random = np.random.default_rng(len(size))
    levels, border = reference.mip_chain(random, size, 3), (3, 5, 7, 9)
    points, lods = random.integers(-100, 160, (len(size), LANES)) / 64, random.integers(-4, 16, LANES) / 4
    offsets = random.integers(-3, 4, (3, LANES))
    texture = texture_of(levels[0], dim=f"{len(size)}d", mipmaps=levels[1:])
    sampler = state(filter=filter, mip_filter=filter, address=mode, border=border)
    found = filtering.sample(texture, sampler, filtering.Lookup(points, lod=lods, offsets=offsets))
    wanted = [
        reference.sample(levels, point, lod, filter, filter=filter, offsets=offset, mode=mode, border=border)
        for point, lod, offset in zip(points.T, lods, offsets.T, strict=True)
    ]
    np.testing.assert_allclose(floats(found).T, wanted, atol=1e-5)


def test_half_border_stops_halfway_into_the_border():
    texture, sampler = texture_of(np.float32([8, 4]), dim="1d"), state(filter="linear", address="half_border")
    assert floats(filtering.sample(texture, sampler, filtering.Lookup([np.array([-3.0, 3.0])])))[0].tolist() == [4, 2]


def test_the_level_of_detail_chooses_between_the_two_filters():
    texture, sampler = texture_of(np.float32([0, 8]), dim="1d"), state(filter=("linear", "nearest"))
    lookup = filtering.Lookup([np.full(2, 0.5)], lod=np.array([0, 0.5]))
    assert floats(filtering.sample(texture, sampler, lookup))[0].tolist() == [4, 8]


def test_a_cube_is_filtered_across_every_edge():
    """Each texel holds its own direction, so a sample on an edge must point at that edge."""
    s, t = np.meshgrid(*[np.linspace(-1, 1, 17)[1::2]] * 2)

    def directions(s, t):
        one = np.ones_like(s)
        faces = [(one, -t, -s), (-one, -t, s), (s, one, t), (s, -one, -t), (s, -t, one), (-s, -t, -one)]
        return np.stack([np.stack(face, axis=-1) for face in faces])

    texture = texture_of(directions(s, t).astype(np.float32), dim="cube")
    s, t = np.array([-1, 1, 0.375, -0.625]), np.array([0.375, -0.625, -1, 1])
    lookup = filtering.Lookup([np.tile((s + 1) / 2, 6), np.tile((t + 1) / 2, 6)], layer=np.arange(6).repeat(4))
    found = floats(filtering.sample(texture, state(filter="linear"), lookup))[:3].T
    wanted = directions(s, t).reshape(-1, 3)
    np.testing.assert_array_equal(found, np.where(abs(wanted) == 1, wanted * 15 / 16, wanted))


@pytest.mark.parametrize("processor", PROCESSORS.values(), ids=PROCESSORS)
def test_descriptors_say_what_was_put_into_them(processor):
    images = [
        wavesmith.Image(np.zeros((12, 4, 4, 4), "u1"), dim="cube", format="srgb", order="bgra"),
        wavesmith.Image(np.zeros((3, 5, 2), "f2"), dim="3d", mipmaps=[np.zeros((1, 2, 1), "f2")]),
        wavesmith.Image(np.zeros((3, 5, 2, 4), "u2"), dim="2darraymsaa", format="unorm5_6_5"),
    ]
    for layout, format, _, _ in map(describe_image, images):
        bits = int.from_bytes(descriptors.pack_image(processor, descriptors.View(0xAB << 40, layout, format)), "little")
        view = descriptors.unpack_image(processor, bits)
        assert (view.address, view.format) == (0xAB << 40, format)
        assert vars(view.layout) | {"pitch": 0} == {name: getattr(layout, name) for name in vars(view.layout)}
    sampler = state(address=("mirror", "border", "repeat"), border=(1, 2, 3, 4), lod_bias=-1.5, lod_range=(1, 2.25))
    borders = [(9, 9, 9, 9)]
    bits = int.from_bytes(descriptors.pack_sampler(processor, sampler, borders), "little")
    assert descriptors.unpack_sampler(processor, bits, borders) == sampler


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: wavesmith.Image([[1]]), "NumPy arrays"),
        (lambda: wavesmith.Image(np.zeros(4, "f4")), r"shape \(height, width\)"),
        (lambda: wavesmith.Image(np.zeros((2, 2))), "not float64"),
        (lambda: wavesmith.Image(np.zeros((2, 2, 3), "u1")), "1 or 2 or 4 channels"),
        (lambda: wavesmith.Image(np.zeros((2, 2), "f4"), format="unorm"), "formats float"),
        (lambda: wavesmith.Image(np.zeros((2, 2, 2), "f4"), order="rr"), "names 2 of"),
        (lambda: wavesmith.Image(np.zeros((5, 2, 2), "f4"), dim="cube"), "six square faces"),
        (lambda: wavesmith.Image(np.zeros((4, 4), "f4"), mipmaps=[np.zeros((2, 1), "f4")]), r"float32\(2, 2\)"),
        (lambda: wavesmith.Image(np.zeros((1, 1 << 15), "u1")), "at most 16384"),
        (lambda: wavesmith.Sampler(address="clamp"), "one of repeat"),
        (lambda: wavesmith.Sampler(border=(0, 0)), "4 finite numbers"),
        (lambda: wavesmith.Sampler(lod_range=(3, 1)), "rises"),
    ],
)
def test_a_wrong_description_is_refused(make, message):
    with pytest.raises(wavesmith.Error, match=message):
        make()
