"""The public description of a sampler, and the state that a texture unit keeps of one."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass
from math import isfinite
from numbers import Real
from typing import Any, Final, NamedTuple

from wavesmith.errors import Error

# These two are in the order of their numbers in every generation's descriptors.
ADDRESS_MODES: Final = (
    "repeat", "mirror", "edge", "mirror_edge", "half_border", "mirror_half_border", "border", "mirror_border",
)  # fmt: skip
COMPARISONS: Final = ("never", "<", "==", "<=", ">", "!=", ">=", "always")
FILTERS: Final = ("nearest", "linear")
MAX_LOD: Final = 15


class SamplerState(NamedTuple):
    normalized: bool = True
    address: tuple[str, ...] = ("edge",) * 3  # For x, y and z.
    mag_filter: str = "nearest"
    min_filter: str = "nearest"
    mip_filter: str | None = None  # None stays at the first level.
    border: tuple[float, ...] = (0, 0, 0, 0)
    compare: str = "never"
    lod_bias: float = 0
    min_lod: float = 0
    max_lod: float = MAX_LOD
    z_filter: str | None = None  # None is the same as in x and y.
    truncates: bool = False  # Coordinates are cut to the unit's precision, not rounded.
    is_seamless: bool = True  # A cube is filtered across its edges.


@dataclass(frozen=True)
class Sampler:
    """The argument for an OpenCL `sampler_t`, or for a pointer to a sampler descriptor. See docs/images.md."""

    _: KW_ONLY
    normalized: bool = True
    filter: str | tuple[str, str] = "nearest"
    mip_filter: str | None = None
    address: str | tuple[str, str, str] = "edge"
    border: tuple[float, float, float, float] = (0, 0, 0, 0)
    compare: str = "never"
    lod_bias: float = 0
    lod_range: tuple[float, float] = (0, MAX_LOD)

    def __post_init__(self) -> None:
        sampler_state(self)


def sampler_state(sampler: Sampler) -> SamplerState:
    mag_filter, min_filter = _choices("filter", sampler.filter, FILTERS, 2)
    min_lod, max_lod = _numbers("lod_range", sampler.lod_range, 2)
    (lod_bias,) = _numbers("lod_bias", [sampler.lod_bias], 1)
    if not 0 <= min_lod <= max_lod <= MAX_LOD or abs(lod_bias) > MAX_LOD:
        raise Error(f"a sampler's lod_range rises within 0 to {MAX_LOD}, and its lod_bias is within ±{MAX_LOD}")
    return SamplerState(
        bool(sampler.normalized),
        _choices("address", sampler.address, ADDRESS_MODES, 3),
        mag_filter,
        min_filter,
        None if sampler.mip_filter is None else _choices("mip_filter", sampler.mip_filter, FILTERS, 1)[0],
        _numbers("border", sampler.border, 4),
        _choices("compare", sampler.compare, COMPARISONS, 1)[0],
        lod_bias,
        min_lod,
        max_lod,
    )


def _choices(name: str, given: Any, known: tuple[str, ...], count: int) -> tuple[str, ...]:
    chosen = tuple(given) if isinstance(given, tuple | list) else (given,) * count
    if len(chosen) != count or not all(isinstance(each, str) and each in known for each in chosen):
        several = f", or {count} of them" if count > 1 else ""
        raise Error(f"a sampler's {name} is one of {', '.join(known)}{several}, not {given!r:.60}")
    return chosen


def _numbers(name: str, given: Any, count: int) -> tuple[float, ...]:
    numbers = tuple(given) if isinstance(given, tuple | list) else ()
    if len(numbers) != count or not all(isinstance(each, Real) and isfinite(each) for each in numbers):
        raise Error(f"a sampler's {name} needs {count} finite number{'s' * (count > 1)}, not {given!r:.60}")
    return tuple(map(float, numbers))
