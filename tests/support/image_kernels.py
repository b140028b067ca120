"""Kernels that use every kind of image operation, with what NumPy says that they must give.

Each scenario fills a `Kernel`, which either compiler may then compile.
"""

import operator
from functools import partial

import numpy as np

import wavesmith
from support import texture_reference as reference
from wavesmith import Image, Sampler

PROCESSORS = ("gfx600", "gfx803", "gfx900", "gfx1030", "gfx1100", "gfx1201")
LANES = 44  # Whole quads, but not whole waves.
TYPES = {"float32": "float", "float16": "half", "int32": "i32", "uint32": "i32", "int16": "i16", "uint64": "i64"}
SIZES = {"1d": (16,), "2d": (16, 8), "3d": (8, 4, 4), "1darray": (16,), "2darray": (8, 16), "cube": (8, 8)}
LAYERS = {"1darray": 3, "2darray": 5, "cube": 12}


def type_of(array):
    """Of one lane's row."""
    element = TYPES[array.dtype.name]
    return f"<{array.shape[1]} x {element}>" if array.ndim > 1 else element


class Kernel:
    """An operand is IR text, an array with a row for each lane, an Image or a Sampler."""

    def __init__(self, mcpu, is_llvm):
        self.mcpu, self.is_llvm = mcpu, is_llvm
        self.generation = int(mcpu[3:-2])
        self.random = np.random.default_rng(0)
        self.lines, self.args, self.checks = [], [], []

    def emit(self, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return f"%v{len(self.lines) - 1}"

    def pointer(self, value):
        if not any(each is value for each in self.args):
            self.args.append(value)
        return f"ptr addrspace(1) %a{[each is value for each in self.args].index(True)}"

    def row(self, array):
        return "ptr addrspace(1) " + self.emit(
            f"getelementptr [{array.strides[0]} x i8], {self.pointer(array)}, i32 %id"
        )

    def operand(self, value):
        if isinstance(value, str | int):
            return value if isinstance(value, str) else f"i32 {value}"
        if isinstance(value, np.ndarray):
            type, address = type_of(value), self.row(np.ascontiguousarray(value))
        else:
            type = "<8 x i32>" if isinstance(value, Image) and value.dim != "buffer" else "<4 x i32>"
            address = self.pointer(value)
        alignment = value.itemsize if isinstance(value, np.ndarray) else 16
        return f"{type} " + self.emit(f"load {type}, {address}, align {alignment}, !invariant.load !{{}}")

    def call(self, type, name, *operands):
        text = f"call {type} @llvm.amdgcn.{name}({', '.join(map(self.operand, operands))})"
        return self.lines.append(text) if type == "void" else self.emit(text)

    def expect(self, value, wanted, label, tolerance=0):
        found = np.full(wanted.shape, 99, wanted.dtype)
        self.lines.append(f"store {type_of(wanted)} {value}, {self.row(found)}, align {wanted.itemsize}")
        self.afterwards(found, wanted, label, tolerance)

    def gives(self, wanted, name, *operands, tolerance=0):
        self.expect(self.call(type_of(wanted), name, *operands), wanted, name, tolerance)

    def afterwards(self, array, wanted, label, tolerance=0):
        self.checks.append(partial(np.testing.assert_allclose, array, wanted, 0, tolerance, err_msg=label))

    def integers(self, low, high, *shape, dtype=np.int32):
        return self.random.integers(low, high, (*shape, LANES)).astype(dtype)

    def fractions(self, low, high, denominator, *shape, dtype=np.float32):
        return (self.integers(low * denominator, high * denominator, *shape) / denominator).astype(dtype)

    def image(self, dim, count=3):
        levels = reference.mip_chain(self.random, SIZES[dim], count, (LAYERS[dim],) if dim in LAYERS else ())
        return Image(levels[0], dim=dim, mipmaps=levels[1:]), levels

    @property
    def source(self):
        parameters = ", ".join(f"ptr addrspace(1) %a{index}" for index in range(len(self.args)))
        body = "\n".join(["%id = call i32 @llvm.amdgcn.workitem.id.x()", *self.lines, "ret void"])
        return f"define amdgpu_kernel void @k({parameters}) {{\n{body}\n}}\n"

    def run(self, code):
        wavesmith.emulate(code, "k", self.args, global_size=(LANES,), local_size=(LANES,))
        assert self.checks
        for check in self.checks:
            check()


def rows(function, *columns, dtype=np.float32):
    return np.array([function(*row) for row in zip(*columns, strict=True)]).astype(dtype)


def read_or_zero(array, at):
    is_inside = all(0 <= index < size for index, size in zip(at[::-1], array.shape, strict=False))
    return array[tuple(at[::-1])] if is_inside else np.zeros(array.shape[-1])


def loads(k):
    for dim in SIZES:
        image, levels = k.image(dim)
        at = np.array([k.integers(-1, size + 1) for size in levels[0].shape[-2::-1]])
        k.gives(rows(partial(read_or_zero, levels[0]), at.T), f"image.load.{dim}", 15, *at, image, 0, 0)
        level, at = k.integers(0, 3), at // 2
        wanted = rows(read_or_zero, [levels[each] for each in level], at.T)
        k.gives(wanted[:, [0, 2, 3]], f"image.load.mip.{dim}", 13, *at, level, image, 0, 2)


def stores(k):
    for dim in SIZES:
        image, levels = k.image(dim, 2)
        for level, array in enumerate(levels):
            shape, wanted = array.shape[:-1], array.copy()
            at = np.unravel_index(k.random.permutation(LANES + np.prod(shape))[:LANES], (9 * LANES, *shape[1:]))
            data, inside = k.fractions(-9, 9, 8, 4).T, at[0] < shape[0]
            wanted[tuple(axis[inside] for axis in at)] = data[inside]
            name, coordinates = f"image.store{'.mip' * level}.{dim}", [*np.int32(at[::-1]), *[level] * level]
            k.call("void", name, data, 15, *coordinates, image, 0, 0)
            k.afterwards(array, wanted, name)


def a_store_is_seen_and_fills_missing_channels(k):
    array, data = np.full((LANES, 4), 7, np.uint8), k.fractions(0, 1, 4, 2).T
    image = Image(array, dim="1d", format="unorm", order="bgra")
    k.gives(np.full(LANES, 7 / 255, np.float32), "image.load.1d", 1, "i32 %id", image, 0, 0)
    k.call("void", "image.store.1d", data, 3, "i32 %id", image, 0, 0)
    red, green = np.rint(255 * data.T)
    k.gives(np.float32(green / 255), "image.load.1d", 2, "i32 %id", image, 0, 1)
    missing = red * (k.generation >= 12)
    k.afterwards(array, np.stack([missing, green, red, missing], axis=1), "stored texels")


def sample_variants(k, dim, variants, coordinate=np.float32, slope=np.float32, verb="sample"):
    """Neighbouring lanes are a power of two of texels apart, so that the level of detail is exact."""
    (image, levels), size = k.image(dim), np.array(SIZES[dim])
    modes = {"mode": "edge" if dim == "cube" else "border", "border": (1, 2, 3, 4)}
    # A cube's seams have tests of their own: its lanes stay clear of them.
    filter = "nearest" if dim == "cube" else "linear"
    sampler = Sampler(filter=filter, mip_filter="linear", address=modes["mode"], border=modes["border"], compare="<")
    for variant in variants:
        options, operands, lane = variant.split("."), [], np.arange(LANES)
        lod = k.integers(0, 2)[::4].repeat(4).astype(float)
        points = k.fractions(0, 1, 32, len(size))[:, ::4].repeat(4, axis=1) / 2 + 1 / 4
        points[0] += lane % 2 * 2**lod / size[0] * (dim != "cube" or verb == "sample")
        offsets, test = np.zeros((3, LANES), int), [None] * LANES
        if "o" in options:
            offsets = k.integers(-3, 4, 3)
            operands.append(sum((offsets[axis] & 63) << 8 * axis for axis in range(3)))
        if "b" in options:
            operands.append(k.fractions(-1, 2, 4, dtype=coordinate))
            lod += operands[-1]
        if "c" in options:
            operands.append(k.fractions(-40, 40, 2))
            test = [partial(operator.lt, each) for each in operands[-1]]
        if "d" in options or "cd" in options:
            lod, slopes = k.integers(-1, 3).astype(float), np.zeros((2, len(size), LANES))
            longest = k.integers(0, len(size))
            slopes[lane % 2, longest, lane] = -(2**lod) / size[longest]
            slopes[1 - lane % 2, 0, lane] = 2**lod / size[0] / 2
            operands += list(slopes.reshape(-1, LANES).astype(slope))
        layer = k.integers(0, LAYERS.get(dim, 1))
        operands += list((points + (dim == "cube")).astype(coordinate))
        if dim in LAYERS:
            operands.append((layer // 6 * 8 + layer % 6 if dim == "cube" else layer + 0.25).astype(coordinate))
        if "l" in options or "cl" in options:
            operands.append(k.fractions(0, 3, 4, dtype=coordinate))
            lod = operands[-1] if "l" in options else np.maximum(lod, operands[-1])

        def sample(point, layer, lod, offsets, test):
            chain = [level[layer] for level in levels] if dim in LAYERS else levels
            if verb == "sample":
                return reference.sample(chain, point, lod, filter=filter, offsets=offsets, test=test, **modes)
            texels = reference.gather(chain[int(np.clip(lod + 0.5, 0, 2))], point, 0 if test else 2, offsets, **modes)
            return test(texels) if test else texels

        wanted = rows(sample, points.T.tolist(), layer, lod.astype(float) * ("lz" not in options), offsets.T, test)
        dmask = 1 if "c" in options else 15 if verb == "sample" else 4
        name = f"image.{verb}.{variant}.{dim}".replace("..", ".")
        wanted = wanted[:, 0] if dmask == 1 and verb == "sample" else wanted
        k.gives(wanted, name, dmask, *operands, image, sampler, "i1 0", 0, 0, tolerance=1e-5)


def samples_in_every_dimension(k):
    for dim in SIZES:
        sample_variants(k, dim, ["", "l", "d"])


def samples_of_every_kind(k):
    sample_variants(k, "2d", ["lz", "b", "cl", "b.cl", "o", "c", "c.lz", "c.l.o", "c.b.cl.o", "d.cl.o"])
    sample_variants(k, "3d", ["c.d.cl.o", "lz.o"] + ["cd", "c.cd.cl"] * (k.generation < 11))


def gathers(k):
    sample_variants(k, "2d", ["", "lz.o", "c.l", "c.b.cl" + ".o" * (k.generation < 11)], verb="gather4")
    sample_variants(k, "2darray", ["b", "c.lz"], verb="gather4")
    sample_variants(k, "cube", ["lz"], verb="gather4")


def short_addresses(k):
    """wavesmith widens the halves that a processor cannot take, where LLVM gives up."""
    for dim in ("1d", "2darray", "3d"):
        if k.generation >= 9 or not k.is_llvm:
            sample_variants(k, dim, ["l", "d", "c.b.cl.o"], np.float16, np.float16)
        if k.generation >= 10 or not k.is_llvm:
            sample_variants(k, dim, ["d.cl"], np.float32, np.float16)
            sample_variants(k, dim, ["c.d"], np.float16, np.float32)
    (image, levels), at = k.image("2darray"), k.integers(0, 4, 3)
    short = at.astype(np.int16 if k.generation >= 9 or not k.is_llvm else np.int32)
    k.gives(levels[0][tuple(at[::-1])], "image.load.2darray", 15, *short, image, 0, 0)


def short_data(k):
    (image, levels), (x, y), sampler = k.image("2d"), k.integers(1, 8, 2), Sampler(normalized=False)
    texels, point = levels[0][y, x].astype(np.float16), np.float32([x, y]) + 0.25
    for dmask, channels in ((2, 1), (9, [0, 3]), (14, [1, 2, 3]), (15, [0, 1, 2, 3])):
        k.gives(texels[:, channels], "image.load.2d", dmask, x, y, image, 0, 0)
    k.gives(texels[:, :3], "image.sample.lz.2d", 7, *point, image, sampler, "i1 0", 0, 0)
    around = np.stack([levels[0][y - dy, x - dx, 1] for dx, dy in ((1, 0), (0, 0), (0, 1), (1, 1))], axis=1)
    k.gives(np.float16(around), "image.gather4.lz.2d", 2, *point, image, sampler, "i1 0", 0, 0)
    for count in (1, 2, 3, 4):
        array, data = np.zeros((LANES, count), np.float32), k.fractions(-9, 9, 8, count, dtype=np.float16).T
        k.call("void", "image.store.1d", data.squeeze(), 2**count - 1, "i32 %id", Image(array, dim="1d"), 0, 0)
        k.afterwards(array, data, "stored halves")


def unused_channels_and_status(k):
    (image, levels), (x, y) = k.image("2d"), k.integers(0, 8, 2)
    for element, dtype in [("float", np.float32)] + [("half", np.float16)] * (k.generation >= 8):
        texels, type = levels[0][y, x].astype(dtype), f"<4 x {element}>"
        loaded = k.call(type, "image.load.2d", 15, x, y, image, 0, 0)
        k.expect(k.emit(f"extractelement {type} {loaded}, i32 2"), texels[:, 2], "one channel")
        type, pair = f"<3 x {element}>", f"{{<3 x {element}>, i32}}"
        loaded = k.call(pair, "image.load.2d", 11, x, y, image, 1, 0)
        channels = k.emit(f"extractvalue {pair} {loaded}, 0")
        k.expect(k.emit(f"extractelement {type} {channels}, i32 2"), texels[:, 3], "a channel and the status")
        k.expect(k.emit(f"extractvalue {pair} {loaded}, 1"), np.zeros(LANES, np.int32), "the status")
    pair, point = "{float, i32}", np.float32([x, y]) + 0.5
    sampled = k.call(pair, "image.sample.lz.2d", 4, *point, image, Sampler(), "i1 1", 2, 0)
    k.expect(k.emit(f"extractvalue {pair} {sampled}, 0"), levels[0][y, x, 2], "unnormalized coordinates")
    k.expect(k.emit(f"extractvalue {pair} {sampled}, 1"), np.zeros(LANES, np.int32), "the warning")


def queries(k):
    for dim, size in SIZES.items():
        (image, _), level = k.image(dim), k.integers(0, 3)
        sizes = [*(np.maximum(each >> level, 1) for each in size), *[np.full(LANES, LAYERS.get(dim))] * (dim in LAYERS)]
        wanted = np.stack([*sizes, np.full(LANES, 3)], axis=1).astype(np.int32)
        found = k.call(type_of(np.float32(wanted)), f"image.getresinfo.{dim}", 7 + 2 ** len(sizes), level, image, 0, 0)
        k.expect(k.emit(f"bitcast {type_of(np.float32(wanted))} {found} to {type_of(wanted)}"), wanted, dim)
    lod, lane = k.integers(-2, 5)[::4].repeat(4), np.arange(LANES)
    point = np.float32([lane % 2 / 256, lane // 2 % 2 * 2.0**lod / 8])
    wanted = np.float32([np.clip(lod, 0, 2), lod]).T
    k.gives(wanted, "image.getlod.2d", 3, *point, k.image("2d")[0], Sampler(mip_filter="linear"), "i1 0", 0, 0)


def multisampled(k):
    array, (x, y, layer, sample) = k.fractions(-9, 9, 4, 4, 4, 4, 4, 4)[..., 0].copy(), k.integers(0, 4, 4)
    layers, plain = Image(array, dim="2darraymsaa"), Image(array[1], dim="2dmsaa")
    k.gives(array[layer, y, x, sample], "image.load.2darraymsaa", 15, x, y, layer, sample, layers, 0, 0)
    k.gives(array[1, y, x, sample, 3], "image.load.2dmsaa", 8, x, y, sample, plain, 0, 0)
    if k.generation >= 11:
        k.gives(array[layer, y, x, :, 2], "image.msaa.load.2darraymsaa", 4, x, y, layer, 0, layers, 0, 0)
    elif k.mcpu.startswith("gfx103"):
        k.gives(array[1, y, x, :, 0], "image.msaa.load.x.2dmsaa", 15, x, y, 0, plain, 0, 0)


def atomics(k):
    combiners = {
        "swap": lambda old, new: new, "add": np.add, "sub": np.subtract, "and": np.bitwise_and, "or": np.bitwise_or,
        "xor": np.bitwise_xor, "smin": np.minimum, "smax": np.maximum,
        "umin": lambda old, new: np.minimum(old.view("u4"), new.view("u4")).view("i4"),
        "umax": lambda old, new: np.maximum(old.view("u4"), new.view("u4")).view("i4"),
        "inc": lambda old, limit: np.where(old.view("u4") >= limit.view("u4"), 0, old + 1),
        "dec": lambda old, limit: np.where((old == 0) | (old.view("u4") > limit.view("u4")), limit, old - 1),
    }  # fmt: skip
    cases = [(name, combine, np.int32) for name, combine in combiners.items()] + [("add", np.add, np.uint64)]
    if k.generation in (6, 7, 10):
        cases += [("fmin", np.minimum, np.float32), ("fmax", np.maximum, np.float32)]
    if k.generation >= 12:
        cases += [("min.flt", np.minimum, np.float32), ("add.flt", np.add, np.float32)]
    for name, combine, dtype in cases:
        array, data = k.integers(-5, 6, 2, dtype=dtype)
        k.gives(array.copy(), f"image.atomic.{name}.1d", data, "i32 %id", Image(array, dim="1d"), 0, 0)
        k.afterwards(array, combine(array, data), name)
    for dtype in (np.int32, np.uint64):
        array, new, expected = k.integers(-1, 2, 3, dtype=dtype)
        k.gives(array.copy(), "image.atomic.cmpswap.1d", new, expected, "i32 %id", Image(array, dim="1d"), 0, 0)
        k.afterwards(array, np.where(array == expected, new, array), "cmpswap")
    for count in (2, 4) * (k.generation >= 12):
        array, data = (k.fractions(-9, 9, 4, count, dtype=np.float16).T.copy() for _ in range(2))
        k.gives(array.copy(), "image.atomic.pk.add.f16.1d", data, "i32 %id", Image(array, dim="1d"), 0, 0)
        k.afterwards(array, array + data, "packed halves")
    counts, at, wanted = np.zeros((2, 2, 2), np.uint32), k.integers(0, 3, 3), np.zeros((3, 3, 3))
    k.call("i32", "image.atomic.add.3d", 1, *at, Image(counts, dim="3d"), 0, 0)
    np.add.at(wanted, tuple(at[::-1]), 1)
    k.afterwards(counts, wanted[:2, :2, :2], "a histogram")


def divergent_descriptors(k):
    def choose(choice, first, second):
        condition = k.emit(f"icmp ne {k.operand(choice)}, 0")
        options = [k.operand(each) for each in (second, first)]
        return f"{options[0].rpartition(' ')[0]} " + k.emit(f"select i1 {condition}, {', '.join(options)}")

    (one, (first,)), (other, (second,)) = k.image("1d", 1), k.image("1d", 1)
    (which, repeats), x = k.integers(0, 2, 2), k.integers(0, 32)
    image, sampler = choose(which, one, other), choose(repeats, Sampler(), Sampler(address="repeat"))
    wanted = np.stack([first, second])[which, np.where(repeats, x % 16, np.minimum(x, 15))]
    k.gives(wanted, "image.sample.lz.1d", 15, np.float32(x + 0.5) / 16, image, sampler, "i1 0", 0, 0)
    arrays = np.zeros((2, LANES), np.int32)
    image = choose(which, *(Image(array, dim="1d") for array in arrays))
    k.call("void", "image.store.1d", x.view(np.float32), 1, "i32 %id", image, 0, 0)
    k.gives(x, "image.atomic.add.1d", 100, "i32 %id", image, 0, 0)
    k.afterwards(arrays, [(x + 100) * (which == 0), (x + 100) * which], "two images")


def format_buffers(k):
    array, index = k.integers(0, 256, 4, dtype=np.uint8).T.copy(), k.integers(0, LANES + 9)
    buffer = Image(array, dim="buffer", format="unorm", order="bgra")
    wanted = rows(partial(read_or_zero, array[:, [2, 1, 0, 3]] / 255), index[:, None])
    k.gives(wanted, "struct.buffer.load.format", buffer, index, 0, 0, 0)
    k.gives(wanted[:, 0], "struct.buffer.load.format", buffer, index, 0, 0, 0)
    if k.mcpu not in ("gfx90a", "gfx942"):
        loaded = k.call("{<3 x float>, i32}", "struct.buffer.load.format", buffer, index, 0, 0, 0)
        k.expect(k.emit(f"extractvalue {{<3 x float>, i32}} {loaded}, 0"), wanted[:, :3], "a texel with a status")
        k.expect(k.emit(f"extractvalue {{<3 x float>, i32}} {loaded}, 1"), np.zeros(LANES, np.int32), "the status")
    signed_shorts = 5 | 3 << 4 if k.generation < 10 else 26  # 16_16_SSCALED
    wanted = rows(partial(read_or_zero, array.view(np.int16)), index[:, None])
    k.gives(wanted, "struct.tbuffer.load", buffer, index, 0, 0, signed_shorts, 0)
    for dtype in [np.float32] + [np.float16] * (k.generation >= 8):
        for count in (1, 2, 3, 4):
            data = k.fractions(-9, 9, 8, count, dtype=dtype).T.squeeze()
            stored = np.zeros(data.shape, np.float32 if count == 3 else np.float16)
            target = Image(stored, dim="buffer")
            k.call("void", "struct.buffer.store.format", data, target, "i32 %id", 0, 0, 0)
            k.gives(data, "struct.buffer.load.format", target, "i32 %id", 0, 0, 1)
            k.afterwards(stored, data, "stored texels")
    stored, data = np.zeros((LANES, 2), np.int16), k.fractions(-999, 999, 1, 2).T
    k.call("void", "struct.tbuffer.store", data, Image(stored, dim="buffer"), "i32 %id", 0, 0, signed_shorts, 0)
    k.afterwards(stored, data, "a typed store")


_WITHOUT_SAMPLER = (loads, stores, a_store_is_seen_and_fills_missing_channels, multisampled, atomics, format_buffers)
_SCENARIOS = (
    *_WITHOUT_SAMPLER, samples_in_every_dimension, samples_of_every_kind, gathers, short_addresses, short_data,
    unused_channels_and_status, queries, divergent_descriptors,
)  # fmt: skip
_VARIATIONS = (
    ("gfx810", [short_data]), ("gfx90a", _WITHOUT_SAMPLER), ("gfx942", [format_buffers]),
    ("gfx1010", [samples_of_every_kind, short_addresses]),
)  # fmt: skip
CASES = {
    f"{scenario.__name__}-{mcpu}": (scenario, mcpu)
    for mcpu, scenarios in [*((mcpu, _SCENARIOS) for mcpu in PROCESSORS), *_VARIATIONS]
    for scenario in scenarios
    if scenario is not short_data or mcpu != "gfx600"
}
