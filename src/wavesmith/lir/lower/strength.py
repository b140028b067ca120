"""Straight-line strength reduction, for the index arithmetic of unrolled loops.

After base + (i + 2) * stride, the value base + (i + 3) * stride is one addition away.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from wavesmith.lir import ops
from wavesmith.lir.builder import Builder
from wavesmith.lir.lower import integers
from wavesmith.lir.nodes import Node
from wavesmith.llvm import flags
from wavesmith.llvm.analysis.affine import linear_form
from wavesmith.llvm.values import Value


class _Series(NamedTuple):
    """Values that differ only by multiples of the stride. The terms are the index and whatever is added."""

    stride: Node
    terms: tuple[Node, ...]


class StrengthReducer:
    def __init__(self) -> None:
        self._places: dict[Node, tuple[_Series, int]] = {}  # With the multiple.
        self._latest: dict[_Series, tuple[Node, int]] = {}
        self._cheaper: dict[Node, Node] = {}

    def mul(self, b: Builder, factors: list[Value], scalar: Callable[[Value], Node]) -> Node:
        x, y = map(scalar, factors)
        product = b.mul(x, y)
        if product.op is not ops.MUL:
            return product
        for index, stride in zip(factors, (y, x), strict=True):
            rest, extension, scale, multiple = linear_form(index, 32)
            if rest is not None and multiple:
                # As a true sum, because later members build on it even if a disjoint `or` in it was poison.
                dword = integers.resize(b, scalar(rest), rest.type.bits, 32, extension == flags.NSW)
                varying = b.mul(dword, b.constant(scale))
                exact = b.mul(b.offset(varying, multiple), stride)
                return self._reduce(b, exact, _Series(stride, (varying,)), multiple)
        self._latest[_Series(x, (y,))] = self._latest[_Series(y, (x,))] = product, 0
        return product

    def add(self, b: Builder, x: Node, y: Node) -> Node:
        total = b.add(x, y)
        for member, other in ((x, y), (y, x)):
            place = self._places.get(member)
            if place is not None and other.op is not ops.CONST and len(place[0].terms) < 4:
                return self._reduce(b, total, _Series(place[0].stride, (*place[0].terms, other)), place[1])
        return total

    def replace(self, old: Node, new: Node) -> None:
        """Have later members of a series build on a cheaper node."""
        self._cheaper[old] = new
        if old in self._places:
            self._places[new] = self._places[old]

    def _reduce(self, b: Builder, node: Node, series: _Series, multiple: int) -> Node:
        earlier, its_multiple = self._latest.get(series, (node, multiple))
        if multiple != its_multiple and b.block.index < earlier.block.scope_end:
            node = b.add(self._cheaper.get(earlier, earlier), b.mul(series.stride, b.constant(multiple - its_multiple)))
        self._latest[series], self._places[node] = (node, multiple), (series, multiple)
        return node
