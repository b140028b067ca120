"""What each kind of random program is made of."""

from __future__ import annotations

from collections.abc import Callable
from random import Random
from typing import NamedTuple

from .values import BFLOAT, DOUBLE, FLOAT, HALF, I8, I16, I64, Type, random_type


class Style(NamedTuple):
    """A program that does one thing a lot finds more bugs than one that does a little of everything."""

    weights: dict[str, float]  # Of the kinds of statement.
    depth: int  # Of expressions.
    blocks: tuple[int, ...]
    extra_dwords: tuple[int, ...]  # In variables, beyond two of each type.
    extra_types: tuple[int, ...]
    draw_type: Callable[[Random], Type] = random_type
    flush_share: float = 0  # Of the programs, those that flush denormals.

    @property
    def needs_target(self) -> bool:
        return not self.weights.keys().isdisjoint(("exact float", "unjudged", "buffer", "dot"))


def _packable_type(rng: Random) -> Type:
    return rng.choice((I16, HALF, FLOAT, FLOAT, I8.times(4), *(type.times(2) for type in (I16, HALF, HALF, FLOAT))))


def _wide_type(rng: Random) -> Type:
    return rng.choice((I64, I64, I64, DOUBLE, Type("i", 128), Type("i", rng.randint(33, 127))))


def _float_type(rng: Random) -> Type:
    return rng.choice((HALF, FLOAT, FLOAT, FLOAT, DOUBLE)).times(rng.choice((0, 0, 0, 2, 3)))


def _bfloat_type(rng: Random) -> Type:
    return rng.choice((BFLOAT, BFLOAT, BFLOAT, FLOAT)).times(rng.choice((0, 0, 0, 2, 2, 3, 4)))


IDIOMS = ("loop", "fixed loop", "run", "late use", "arrays", "guarded load", "indexed", "column", "indirect", "tangle")
_MEMORY_WEIGHTS: dict[str, float] = {
    "store": 6,
    "burst": 6,
    "cursor": 6,
    "block": 4,
    "late use": 2,
    "round trip": 2,
    "own atomic": 1,
    "shared atomic": 1,
    "loop": 1,
    "arrays": 1,
}
_IDIOM_WEIGHTS = {
    "loop": 6,
    "fixed loop": 2,
    "run": 3,
    "late use": 1,
    "block": 1,
    "arrays": 2,
    "shared atomic": 5,
    "guard": 3,
    "guarded load": 1,
    "indexed": 2,
    "column": 1,
    "indirect": 0.3,
    "compute": 2,
    "store": 1,
}
_GENERAL = (
    Style({"observe": 20, "compute": 2}, 2, (1,), (0,), (1, 2, 3)),
    Style({"observe": 20, "compute": 2}, 3, (1,), (0,), (0, 1)),
    Style({"count": 6, "copy": 4, "observe": 1}, 0, (4, 6, 8, 12), (0, 2, 6), (0,)),
    Style({"count": 6, "copy": 6, "compute": 3, "observe": 1}, 1, (5, 8, 12, 16), (6, 16, 30), (0, 1)),
    Style({"compute": 4, "count": 2, **_MEMORY_WEIGHTS, "burst": 20}, 1, (1, 3, 4), (0, 6), (0, 1)),
    Style({"compute": 20, "observe": 6, "count": 9, "call": 15, **_MEMORY_WEIGHTS}, 2, (3, 5, 8), (0, 16, 40), (1, 2)),
    Style({"observe": 20, "compute": 2}, 2, (1,), (0,), (2, 3), _packable_type),
    Style({"compute": 8, "observe": 1}, 2, (1,), (8, 16), (1,), lambda rng: FLOAT),
    Style(_IDIOM_WEIGHTS, 1, (2, 3, 4), (0, 4), (0, 0, 1)),
    Style({"shared atomic": 5, "own atomic": 1, "guard": 2, "column": 1}, 0, (1, 1, 3), (0,), (0,)),
    Style(_IDIOM_WEIGHTS, 0, (1,), (0,), (0,)),
    Style({**_IDIOM_WEIGHTS, "cursor": 1, "call": 3}, 1, (2, 3), (0, 12), (0,)),
    Style({"tangle": 1}, 1, (1,), (0,), (0,)),
    Style({"observe": 1}, 1, (1, 4), (0,), (3, 4), _wide_type),
)
_FAST_MATHS: dict[str, float] = {"exact float": 6, "unjudged": 3, "compute": 1}
_BUFFERS: dict[str, float] = {"buffer": 12, "store": 3, "burst": 2, "guard": 2, "compute": 2}
TOPICS: dict[str, tuple[Style, ...]] = {
    "general": _GENERAL,
    "fast-maths": (
        Style(_FAST_MATHS, 1, (1, 1, 3), (0, 4), (2, 3), _float_type, flush_share=0.5),
        Style(_FAST_MATHS, 1, (1,), (0,), (2,), lambda rng: rng.choice((_float_type, _bfloat_type))(rng)),
    ),
    "denormals": (Style({"observe": 20, "compute": 2}, 2, (1,), (0,), (2, 3), _float_type, flush_share=1),),
    "bfloat": (
        Style({"observe": 10, "compute": 4, "call": 1, "store": 1}, 2, (1, 1, 4), (0, 4), (2, 3), _bfloat_type),
    ),
    "buffers": (Style(_BUFFERS, 1, (1, 3, 5), (0, 6), (0, 1)),),
    "matrices": (Style({"dot": 3, "compute": 3, "guard": 1, "store": 1}, 1, (2, 3), (0, 16), (0, 1)),),
    "poison": (Style({"promise": 8, "guard": 1, "compute": 2}, 1, (1, 1, 4), (0, 4), (0, 1)),),
}
STYLES = tuple(style for styles in TOPICS.values() for style in styles)

CROSS_LANE_STYLE = Style(
    {"observe": 4, "compute": 4, "count": 2, "guard": 4, "loop": 1, "fixed loop": 1, "call": 2, "store": 1,
     "shared atomic": 1},
    1, (2, 3, 4), (0, 6, 16), (0, 1, 2), lambda rng: rng.choice((I16, I64, I64, FLOAT, FLOAT, HALF.times(2))),
)  # fmt: skip
