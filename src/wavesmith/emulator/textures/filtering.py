"""Sampling: the level of detail, address modes, comparison, filtering and gathering.

Coordinates and the level of detail are rounded to eight fractional bits, the precision that Direct3D asks of hardware.
Texels are then blended as doubles and rounded once.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product
from typing import Any, Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.arithmetic.rounding import flush
from wavesmith.emulator.textures.formats import COMPONENTS, float_bits, floats
from wavesmith.emulator.textures.sampler import SamplerState
from wavesmith.emulator.textures.texture import Place, Texture

_STEPS: Final = 256  # Between two texels or two levels.
_FAR: Final = 2.0**40  # Beyond any texture, and still exact in steps.
_COMPARISONS: Final[dict[str, Any]] = {
    "<": np.less, "==": np.equal, "<=": np.less_equal, ">": np.greater, "!=": np.not_equal, ">=": np.greater_equal,
    "never": lambda reference, texel: np.zeros(len(texel)), "always": lambda reference, texel: np.ones(len(texel)),
}  # fmt: skip
_GATHERED: Final = ((0, 1), (1, 1), (1, 0), (0, 0))  # Anticlockwise from the lower left.
# For each face of a cube, the directions of its normal, of s and of t.
_FACES: Final = np.array([
    [(1, 0, 0), (0, 0, -1), (0, -1, 0)], [(-1, 0, 0), (0, 0, 1), (0, -1, 0)],
    [(0, 1, 0), (1, 0, 0), (0, 0, 1)], [(0, -1, 0), (1, 0, 0), (0, 0, -1)],
    [(0, 0, 1), (1, 0, 0), (0, -1, 0)], [(0, 0, -1), (-1, 0, 0), (0, -1, 0)],
])  # fmt: skip


class Lookup(NamedTuple):
    """What the lanes ask for, in arrays of doubles but for the offsets."""

    coordinates: Sequence[Array]  # One for each of the texture's dimensions; a cube's span one face.
    layer: Array | float = 0  # Rounded and clamped here. For a cube, 6 * cube + face.
    lod: Array | float = 0  # With the instruction's bias, but not the sampler's.
    min_lod: Array | float = 0
    offsets: Sequence[Array | int] = (0, 0, 0)  # In texels.
    reference: Array | None = None  # Each texel's first channel is compared with it, and gives 0 or 1.


def lod_from_gradients(texture: Texture, sampler: SamplerState, *gradients: Sequence[Array]) -> Array:
    """The level of detail, from how the coordinates change from one pixel to the next."""
    scales = texture.size_at(0) if sampler.normalized else (1, 1, 1)
    lengths = [sum((slope * scale) ** 2 for slope, scale in zip(each, scales, strict=False)) for each in gradients]
    result: Array = np.log2(np.max(lengths, axis=0)) / 2
    return result


def quad_gradients(coordinates: Sequence[Array]) -> tuple[list[Array], list[Array]]:
    """Every four lanes are 2 x 2 pixels, which share the slopes from the first to the second and to the third."""
    across, down = ([(each[step::4] - each[::4]).repeat(4) for each in coordinates] for step in (1, 2))
    return across, down


def clamped_lod(texture: Texture, sampler: SamplerState, lookup: Lookup) -> Array:
    """The level of detail, not yet limited to the texture's levels. Above 0, the texture is minified."""
    least = np.fmax(max(sampler.min_lod, texture.min_lod - texture.first_level), lookup.min_lod)
    result: Array = np.rint(np.fmin(np.fmax(lookup.lod + sampler.lod_bias, least), sampler.max_lod) * _STEPS) / _STEPS
    return result


def sample(texture: Texture, sampler: SamplerState, lookup: Lookup) -> Array:
    """4 x lanes. Integers are never blended."""
    lod, blends = clamped_lod(texture, sampler, lookup), not texture.format.is_integer
    is_linear = np.where(lod > 0, sampler.min_filter == "linear", sampler.mag_filter == "linear") & blends
    linear_axes = [is_linear, is_linear, is_linear if not sampler.z_filter else blends & (sampler.z_filter == "linear")]
    taps = []
    for level, level_weight in _levels(texture, sampler.mip_filter, lod, blends):
        axes = _axes(texture, sampler, lookup, level, linear_axes)
        for corner in product(*(((0, 1) if fraction.any() else (0,)) for _, fraction in axes)):
            weight, indices = level_weight, []
            for (first, fraction), step in zip(axes, corner, strict=True):
                weight = weight * (fraction if step else 1 - fraction)
                indices.append(first + step)
            taps.append((weight, _fetch(texture, sampler, lookup, indices, level)))
    if len(taps) == 1:
        return taps[0][1]
    return float_bits(np.sum([np.where(weight > 0, weight * floats(texels), 0) for weight, texels in taps], axis=0))


def gather(texture: Texture, sampler: SamplerState, lookup: Lookup, channel: int) -> Array:
    """One channel of the four texels that a linear filter would blend."""
    ((level, _),) = _levels(texture, sampler.mip_filter, clamped_lod(texture, sampler, lookup), blends=False)
    axes = _axes(texture, sampler, lookup, level, [True, True, False])
    corners = ([first + step for (first, _), step in zip(axes, (*corner, 0), strict=False)] for corner in _GATHERED)
    return np.stack([_fetch(texture, sampler, lookup, indices, level)[channel] for indices in corners])


def _levels(texture: Texture, mip_filter: str | None, lod: Array, blends: bool) -> list[tuple[Any, Any]]:
    """The levels to read, with their weights."""
    last = texture.levels - 1
    if mip_filter is None or not last:
        return [(0, 1.0)]
    lod = np.minimum(lod, last)
    if mip_filter == "nearest" or not blends:
        return [((lod + 0.5).astype(np.int64), 1.0)]
    level = lod.astype(np.int64)
    return [(level, 1 - (lod - level)), (np.minimum(level + 1, last), lod - level)]


def _axes(
    texture: Texture, sampler: SamplerState, lookup: Lookup, level: Array | int, linear_axes: Sequence[Any]
) -> list[tuple[Array, Array]]:
    """For each dimension, the first texel and the weight of the next."""
    axes = []
    for axis, size in enumerate(texture.size_at(level)):
        position = lookup.coordinates[axis] * (size if sampler.normalized else 1) + lookup.offsets[axis]
        position = np.clip(np.nan_to_num(position), -_FAR, _FAR)
        mode = sampler.address[axis]
        if mode.endswith("half_border"):
            position = np.clip(position, -size if mode.startswith("mirror") else 0, size)
        steps = (np.floor if sampler.truncates else np.rint)(position * _STEPS).astype(np.int64)
        first, fraction = np.divmod(steps - _STEPS // 2 * linear_axes[axis], _STEPS)
        axes.append((first, fraction / _STEPS * linear_axes[axis]))
    return axes


def _wrap(index: Array, size: Array, mode: str) -> Array:
    """What is left outside the texture is its border."""
    if mode == "repeat":
        index = index % size
    elif mode == "mirror":
        index = np.minimum(index % (2 * size), ~index % (2 * size))
    elif mode.startswith("mirror"):
        index = np.maximum(index, ~index)
    return np.clip(index, 0, size - 1) if mode.endswith("edge") else index


def _cross_edges(x: Array, y: Array, layer: Array, size: Array) -> tuple[list[Array], Array]:
    """A texel beyond a face's edge is the nearest on the next face."""
    cube, face = np.divmod(np.broadcast_to(layer, x.shape), 6)
    on_face = np.stack(np.broadcast_arrays(size, 2 * x + 1 - size, 2 * y + 1 - size), axis=1)
    direction = np.einsum("la,lax->lx", on_face, _FACES[face])
    face = (direction @ _FACES[:, 0].T).argmax(axis=1)
    _, s, t = np.einsum("lax,lx->al", _FACES[face], direction)
    return [np.clip((each + size) // 2, 0, size - 1) for each in (s, t)], 6 * cube + face


def _fetch(texture: Texture, sampler: SamplerState, lookup: Lookup, indices: list[Array], level: Array | int) -> Array:
    format, sizes = texture.format, texture.size_at(level)
    layer = np.clip(np.rint(np.nan_to_num(lookup.layer)), 0, texture.layers - 1).astype(np.int64)
    if texture.layout.is_cube and sampler.is_seamless:
        indices, layer = _cross_edges(indices[0], indices[1], layer, sizes[0])
    else:
        indices = list(map(_wrap, indices, sizes, sampler.address))
    index, inside = texture.find(Place(indices, layer, level))
    channels = format.decode(texture.cells.take(index, axis=0))
    if not inside.all():
        has_border = np.array([source in COMPONENTS for source in format.swizzle])[:, None]
        channels = np.where(has_border & ~inside, format.dwords(np.array(sampler.border))[:, None], channels)
    if format.kind == "float":  # Unlike a load, a sample flushes denormals.
        channels = flush(channels.view(np.float32)).view(np.uint32)
    if lookup.reference is not None:
        passes = _COMPARISONS[sampler.compare](lookup.reference, floats(channels[0]))
        channels = np.broadcast_to(format.dwords(passes), channels.shape)
    return channels
