"""Sampling as OpenGL's and Vulkan's specifications describe it, one lane at a time, on arrays of RGBA numbers."""

import itertools
import math

import numpy as np


def wrap(index, size, mode):
    """None stands for the border."""
    if mode == "repeat":
        return index % size
    if mode == "mirror":
        turns, index = divmod(index, size)
        return size - 1 - index if turns % 2 else index
    if mode.startswith("mirror") and index < 0:
        index = -1 - index
    if mode.endswith("edge"):
        return min(max(index, 0), size - 1)
    return index if 0 <= index < size else None


def texel(level, indices, mode="edge", border=(0, 0, 0, 0)):
    """`indices` are x first, and `level` has x last but for its channels."""
    wrapped = [wrap(index, size, mode) for index, size in zip(indices[::-1], level.shape, strict=False)]
    return np.array(border, float) if None in wrapped else level[tuple(wrapped)].astype(float)


def positions(level, point, offsets, normalized=True):
    sizes = level.shape[-2::-1]
    return [x * (size if normalized else 1) + offset for x, size, offset in zip(point, sizes, offsets, strict=False)]


def filtered(level, point, filter="nearest", offsets=(0, 0, 0), normalized=True, test=None, **addressing):
    def read(indices):
        value = texel(level, indices, **addressing)
        return value if test is None else np.full(4, float(test(value[0])))

    place = positions(level, point, offsets, normalized)
    if filter == "nearest":
        return read([math.floor(x) for x in place])
    around = [(math.floor(x - 0.5), math.floor(x - 0.5) + 1) for x in place]
    return sum(
        math.prod(1 - abs(index + 0.5 - x) for index, x in zip(indices, place, strict=True)) * read(indices)
        for indices in itertools.product(*around)
    )


def sample(levels, point, lod=0.0, mip_filter="linear", **options):
    lod = min(max(lod, 0), len(levels) - 1)
    if mip_filter == "nearest":
        return filtered(levels[math.floor(lod + 0.5)], point, **options)
    low, high = (filtered(levels[choose(lod)], point, **options) for choose in (math.floor, math.ceil))
    return low + (high - low) * (lod % 1)


def gather(level, point, channel, offsets=(0, 0), **addressing):
    x, y = (math.floor(each - 0.5) for each in positions(level, point, offsets))
    return np.array(
        [texel(level, at, **addressing)[channel] for at in ((x, y + 1), (x + 1, y + 1), (x + 1, y), (x, y))]
    )


def mip_chain(random, size, count, layers=()):
    """Levels of small whole numbers, so that every blend is exact. `size` has the width first."""
    shapes = [(*layers, *(max(each >> level, 1) for each in size[::-1]), 4) for level in range(count)]
    return [random.integers(-64, 64, shape).astype(np.float32) for shape in shapes]
