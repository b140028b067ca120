"""The public description of an image."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Final, NamedTuple

import numpy as np

from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.textures.formats import COMPONENTS, Format
from wavesmith.emulator.textures.texture import Layout
from wavesmith.errors import Error

# An array's axes for each kind of image, before that of the channels.
_AXES: Final = {
    "buffer": ("width",), "1d": ("width",), "2d": ("height", "width"), "3d": ("depth", "height", "width"),
    "1darray": ("layers", "width"), "2darray": ("layers", "height", "width"), "cube": ("layers", "height", "width"),
    "2dmsaa": ("height", "width", "samples"), "2darraymsaa": ("layers", "height", "width", "samples"),
}  # fmt: skip
_LIMITS: Final = {"width": 1 << 14, "height": 1 << 14, "depth": 1 << 13, "layers": 1 << 13, "samples": 16}
# By an array's type. The first is the default.
_KINDS: Final = {
    "u1": ("uint", "unorm", "uscaled", "srgb"), "u2": ("uint", "unorm", "uscaled"), "u4": ("uint",), "u8": ("uint",),
    "i1": ("sint", "snorm", "sscaled"), "i2": ("sint", "snorm", "sscaled"), "i4": ("sint",), "i8": ("sint",),
    "f2": ("float",), "f4": ("float",),
}  # fmt: skip
_PACKED: Final = {
    kind + "_".join(map(str, widths)): Format(widths, kind)
    for kind, widths in (
        ("unorm", (5, 6, 5)), ("unorm", (5, 5, 5, 1)), ("unorm", (4, 4, 4, 4)), ("float", (11, 11, 10)),
        ("unorm", (10, 10, 10, 2)), ("snorm", (10, 10, 10, 2)), ("uint", (10, 10, 10, 2)),
    )
}  # fmt: skip
_GREYS: Final = {"intensity": "xxxx", "luminance": "xxx1", "depth": "x001"}


@dataclass(frozen=True, eq=False)
class Image:
    """The argument for an OpenCL image, or for a pointer to an image descriptor. See docs/images.md.

    A kernel's stores update `array` and `mipmaps` in place.
    """

    array: Array
    _: KW_ONLY
    dim: str = "2d"
    format: str | None = None
    order: str | None = None
    mipmaps: Sequence[Array] = ()

    def __post_init__(self) -> None:
        describe_image(self)


class Description(NamedTuple):
    layout: Layout
    format: Format
    order: str
    levels: list[Array]


def describe_image(image: Image) -> Description:
    if not isinstance(image.dim, str) or image.dim not in _AXES:
        raise Error(f"an image's dim is one of {', '.join(_AXES)}, not {image.dim!r:.60}")
    if not isinstance(image.mipmaps, list | tuple):
        raise Error(f"an image's mipmaps are a list of arrays, not {type(image.mipmaps).__name__}")
    levels: list[Any] = [image.array, *image.mipmaps]
    if not all(isinstance(level, np.ndarray) for level in levels):
        raise Error("an image and its mipmaps are NumPy arrays")
    axes, shape = _AXES[image.dim], image.array.shape
    if len(shape) - len(axes) not in (0, 1) or not image.array.size:
        raise Error(f"a {image.dim} image has the shape ({', '.join(axes)}), perhaps with channels last, not {shape}")
    layout = _layout(image, dict(zip(axes, shape, strict=False)))
    for number, level in enumerate(levels):
        sizes = dict(zip(("width", "height", "depth"), layout.level_sizes[:, number].tolist(), strict=False))
        wanted = tuple(sizes.get(axis, size) for axis, size in zip((*axes, "channels"), shape, strict=False))
        if level.shape != wanted or level.dtype != image.array.dtype:
            raise Error(f"mip level {number} must be {image.array.dtype}{wanted}, not {level.dtype}{level.shape}")
    format, channels = _format(image, shape[-1] if len(shape) > len(axes) else 1)
    order = "rgba"[:channels] if image.order is None else image.order
    return Description(layout, format._replace(swizzle=_swizzle(order, channels, image.array.itemsize)), order, levels)


def _layout(image: Image, sizes: dict[str, int]) -> Layout:
    for axis, size in sizes.items():
        if size > _LIMITS[axis] and image.dim != "buffer":
            raise Error(f"an image's {axis} can be at most {_LIMITS[axis]}, not {size}")
    extent = tuple(sizes[axis] for axis in ("width", "height", "depth") if axis in sizes)
    layers, samples, is_cube = sizes.get("layers", 1), sizes.get("samples", 1), image.dim == "cube"
    if is_cube and (layers % 6 or extent[0] != extent[1]):
        raise Error(f"a cube has six square faces, or a multiple of six, not the shape {image.array.shape}")
    if samples.bit_count() != 1:
        raise Error(f"an image's samples are a power of two, not {samples}")
    most = 0 if "samples" in sizes or image.dim == "buffer" else max(extent).bit_length() - 1
    if len(image.mipmaps) > most:
        raise Error(f"this image can have {most} mipmaps, not {len(image.mipmaps)}")
    return Layout(extent, layers, 1 + len(image.mipmaps), samples, "array" in image.dim, is_cube)


def _format(image: Image, elements: int) -> tuple[Format, int]:
    """An image's format, and the number of channels that its order must name."""
    dtype = image.array.dtype
    kinds = _KINDS.get(f"{dtype.kind}{dtype.itemsize}") if dtype.isnative else None
    if kinds is None:
        raise Error(f"an image holds little-endian integers, float16 or float32, not {dtype}")
    is_word = dtype.kind == "u" and elements == 1
    packed = {name: format for name, format in _PACKED.items() if is_word and format.size == dtype.itemsize}
    kind = kinds[0] if image.format is None else image.format
    if kind not in (*kinds, *packed):
        raise Error(f"this image of {dtype} has one of the formats {', '.join((*kinds, *packed))}, not {kind!r:.60}")
    if kind in packed:
        return packed[kind], len(packed[kind].widths)
    counts = {4: (1, 2, 3, 4), 8: (1,)}.get(dtype.itemsize, (1, 2, 4))
    if elements not in counts:
        raise Error(f"an image of {dtype} has {' or '.join(map(str, counts))} channels, not {elements}")
    # To the hardware, the texel of a 64-bit atomic is two channels.
    return Format((32, 32) if dtype.itemsize == 8 else (8 * dtype.itemsize,) * elements, kind), elements


def _swizzle(order: Any, channels: int, item_size: int) -> str:
    if isinstance(order, str) and channels == 1 and order in _GREYS:
        return _GREYS[order]
    if not isinstance(order, str) or not len(order) == len(set(order) & set("rgbax")) == channels:
        greys = f", or is one of {', '.join(_GREYS)}" * (channels == 1)
        raise Error(f"this image's order names {channels} of r, g, b, a and the unused x{greys}, not {order!r:.60}")
    order = "rg" if item_size == 8 else order
    return "".join(COMPONENTS[order.index(name)] if name in order else "01"[name == "a"] for name in "rgba")


class Texels:
    """An image's levels as one run of bytes: the caller's own memory if it lies that way, and otherwise a copy."""

    def __init__(self, levels: list[Array]) -> None:
        parts = [np.ascontiguousarray(level).reshape(-1).view(np.uint8) for level in levels]
        is_copy = len(levels) > 1 or not levels[0].flags.c_contiguous
        self.data = np.concatenate(parts) if is_copy else parts[0]
        self.is_writable = all(level.flags.writeable for level in levels)
        self._levels = levels
        self._original = self.data.copy() if is_copy else None

    def write_back(self) -> None:
        if self._original is not None and not np.array_equal(self.data, self._original):
            parts = np.split(self.data, np.cumsum([level.nbytes for level in self._levels]))
            for level, part in zip(self._levels, parts, strict=False):
                level[...] = part.view(level.dtype).reshape(level.shape)
