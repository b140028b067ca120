"""Random sums of matrix products, by MFMA or WMMA.

The oracle runs one thread at a time, so it cannot multiply what the lanes hold. The factors therefore come from
tables, and NumPy makes the oracle a table of each lane's part of the product. They are small integers, so it is exact.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from random import Random
from typing import Any, NamedTuple

import ml_dtypes
import numpy as np
from numpy.typing import DTypeLike, NDArray

from .expressions import cast, digest
from .program import Expression, Target
from .values import BFLOAT, DOUBLE, FLOAT, HALF, I16, I32, I64, Type, list_literal

Numbers = NDArray[np.int64]
Place = Callable[[Numbers, Numbers], tuple[Numbers, Numbers, Numbers]]  # From lane and item to block, row and column.

_VARIANTS = 2  # Of each table.
_TOTALS: dict[str, tuple[Type, DTypeLike]] = {
    "f16": (HALF, np.float16), "f32": (FLOAT, np.float32), "f64": (DOUBLE, np.float64), "i32": (I32, np.int32),
}  # fmt: skip
_BF16, _CDNA = ml_dtypes.bfloat16, "gfx908 gfx90a gfx942 gfx950"
# The processors, the intrinsic's name with each shape, and a factor's type in the IR and in NumPy.
_MFMA: tuple[tuple[str, str, str, Type, DTypeLike], ...] = (
    (_CDNA, "f32.{}f32", "32x32x1 32x32x2 16x16x1 16x16x4 4x4x1", FLOAT, np.float32),
    (_CDNA, "f32.{}f16", "32x32x4 32x32x8 16x16x4 16x16x16 4x4x4", HALF.times(4), np.float16),
    (_CDNA, "i32.{}i8", "32x32x4 16x16x4 4x4x4", I32, np.int8),
    ("gfx908 gfx90a", "i32.{}i8", "32x32x8 16x16x16", I32, np.int8),
    ("gfx908 gfx90a", "f32.{}bf16", "32x32x2 32x32x4 16x16x2 16x16x8 4x4x2", I16.times(2), _BF16),
    ("gfx90a gfx942 gfx950", "f32.{}bf16.1k", "32x32x4 32x32x8 16x16x4 16x16x16 4x4x4", I16.times(4), _BF16),
    ("gfx90a gfx942 gfx950", "f64.{}f64", "16x16x4", DOUBLE, np.float64),
    ("gfx942 gfx950", "i32.{}.i8", "32x32x16 16x16x32", I64, np.int8),
    ("gfx942", "f32.{}.xf32", "32x32x4 16x16x8", FLOAT.times(2), np.float32),
    ("gfx942", "f32.{}.fp8.fp8", "32x32x16 16x16x32", I64, ml_dtypes.float8_e4m3fnuz),
    ("gfx950", "f32.{}.bf8.bf8", "32x32x16 16x16x32", I64, ml_dtypes.float8_e5m2),
    ("gfx950", "f32.{}.f16", "32x32x16 16x16x32", HALF.times(8), np.float16),
    ("gfx950", "f32.{}.bf16", "32x32x16 16x16x32", BFLOAT.times(8), _BF16),
    ("gfx950", "i32.{}.i8", "32x32x32 16x16x64", I32.times(4), np.int8),
)
# The same, with the type of the dense factor.
_SPARSE_MFMA: tuple[tuple[str, str, str, Type, DTypeLike], ...] = (
    ("gfx942 gfx950", "f32.{}.f16", "32x32x16 16x16x32", HALF.times(8), np.float16),
    ("gfx942 gfx950", "f32.{}.bf16", "32x32x16 16x16x32", I16.times(8), _BF16),
    ("gfx942 gfx950", "i32.{}.i8", "32x32x32 16x16x64", I32.times(4), np.int8),
)
_PLAIN, _SIGNED = "{a}, {b}, {c}", "i1 true, {a}, i1 true, {b}, {c}, i1 false"


class Product(NamedTuple):
    """One instruction. A factor's place gives a row of A or a column of B, and then the index that is summed over."""

    intrinsic: str
    arguments: str
    shape: tuple[int, int, int]  # Blocks, rows and depth.
    factor: Type
    factor_dtype: DTypeLike
    factor_place: Place
    total: Type
    total_dtype: DTypeLike
    total_place: Place
    is_sparse: bool = False  # Of every four numbers in a row of A, it takes two, and their positions.


def _mfma(name: str, factor: Type, dtype: DTypeLike) -> Product:
    """The layouts are those of the chapter on matrix arithmetic in the CDNA manuals."""
    size, _, depth = map(int, re.findall(r"\d+", name.partition(".")[2])[:3])
    items = factor.size // np.dtype(dtype).itemsize
    blocks, (element, total_dtype) = 64 * items // (size * depth), _TOTALS[name[:3]]

    def factor_place(lane: Numbers, item: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        return lane // size % blocks, lane % size, lane // (size * blocks) * items + item

    def total_place(lane: Numbers, item: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        if element == DOUBLE:
            return 0 * lane, 4 * item + lane // 16, lane % 16
        if size == 32:
            return item // 16, item % 16 // 4 * 8 + lane // 32 * 4 + item % 4, lane % 32
        return (item // 4, lane // 16 * 4 + item % 4, lane % 16) if size == 16 else (lane // 4, item, lane % 4)

    total, arguments = element.times(blocks * size * size // 64), f"{_PLAIN}, i32 0, i32 0, i32 0"
    shape = blocks, size, depth
    return Product(f"mfma.{name}", arguments, shape, factor, dtype, factor_place, total, total_dtype, total_place)


def _sparse_mfma(name: str, factor: Type, dtype: DTypeLike) -> Product:
    arguments = _PLAIN + ", i32 {positions}, i32 0, i32 0"
    return _mfma(name, factor, dtype)._replace(intrinsic=f"smfmac.{name}", arguments=arguments, is_sparse=True)


def _wmma(target: Target, result: str, kind: str, element: Type, dtype: DTypeLike) -> Product:
    """RDNA3 repeats the factors in every 16 lanes, and RDNA4 spreads them over the wave."""
    groups, is_repeated = target.wave_size // 16, target.mcpu.startswith("gfx11")
    items = 16 if is_repeated else 16 // groups
    length = items * np.dtype(dtype).itemsize // element.size
    factor, total = element.times(length if length > 1 else 0), _TOTALS[result][0].times(16 // groups)

    def factor_place(lane: Numbers, item: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        return 0 * lane, lane % 16, item if is_repeated else lane // 16 * items + item

    def total_place(lane: Numbers, item: Numbers) -> tuple[Numbers, Numbers, Numbers]:
        group = lane // 16
        return 0 * lane, groups * item + group if is_repeated else group % 2 * 8 + group // 2 * 4 + item, lane % 16

    intrinsic = f"wmma.{result}.16x16x16.{kind}.{total.suffix}.{factor.suffix}"
    arguments = {"i32": _SIGNED, "f16": f"{_PLAIN}, i1 false"}.get(result, _PLAIN)
    total_dtype = _TOTALS[result][1]
    return Product(intrinsic, arguments, (1, 16, 16), factor, dtype, factor_place, total, total_dtype, total_place)


def _products(target: Target) -> list[Product]:
    if not target.mcpu.startswith(("gfx11", "gfx12")):
        return [
            make(name.format(shape), factor, dtype)
            for make, table in ((_mfma, _MFMA), (_sparse_mfma, _SPARSE_MFMA))
            for processors, name, shapes, factor, dtype in table
            if target.mcpu in processors.split()
            for shape in shapes.split()
        ]
    kinds: list[tuple[str, str, Type, DTypeLike]]
    kinds = [("f32", "f16", HALF, np.float16), ("f32", "bf16", I16, _BF16), ("i32", "iu8", I32, np.int8)]
    if target.mcpu.startswith("gfx12"):
        kinds += [("f16", "f16", HALF, np.float16), ("f32", "fp8.fp8", I32, ml_dtypes.float8_e4m3fn)]
    return [_wmma(target, *kind) for kind in kinds]


class Matrices:
    """Every lane of the wave must evaluate what this makes."""

    def __init__(self, rng: Random, target: Target) -> None:
        self.rng, self.lanes = rng, target.wave_size
        self.products = _products(target)
        self.constants: dict[str, bytes] = {}

    def make(self, start: Expression) -> Expression:
        """A digest of the lane's totals after a chain, a loop or a uniform branch. Earlier totals may be used again."""
        rng, type = self.rng, self.rng.choice(self.products).total
        words, add = type.integers(32), "add" if type.kind == "i" else "fadd"
        steps = list_literal(words, [rng.randrange(8) for _ in range(type.length)])
        code = (
            f"$own = and i32 %lane, {self.lanes - 1}; $small = and i32 $0, 7;"
            f"$one = insertelement {words} poison, i32 $small, i32 0;"
            f"$same = shufflevector {words} $one, {words} poison, {words} zeroinitializer;"
            f"$ints = {rng.choice(('sub', 'sub', 'xor'))} {words} $same, {rng.choice((steps, steps, '$same'))};"
            f"$s0 = {'bitcast' if type.kind == 'i' else 'sitofp'} {words} $ints to {type};"
        )
        both, count = [code, code], rng.randint(1, 3)
        for at in range(count):
            shape = rng.choice((_straight, _straight, _loop, _branch))(type, f"$s{at}", f"$s{at + 1}")
            for side, step in enumerate(self.step(type, f"$s{at + 1}")):
                both[side] += shape.replace("STEP", step)
        earlier = rng.choice(("zeroinitializer", f"$s{rng.randrange(count)}"))
        code, oracle_code = (f"{each} {add} {type} $s{count}, {earlier};" for each in both)
        return digest(cast("fptosi", Expression(type, code, [start], oracle_code), words))

    def step(self, type: Type, name: str) -> tuple[str, str]:
        """For the GPU and for the oracle, code that makes NAMEnew from NAMEold and the tables' variant NAMEwhich."""
        product = self.rng.choice([product for product in self.products if product.total == type])
        a, b = np.random.default_rng(self.rng.getrandbits(32)).integers(-2, 3, (2, _VARIANTS, *product.shape))
        row = f"{name}first = mul i32 {name}which, {self.lanes}; {name}row = add i32 {name}first, $own;"
        a_type, a_place, positions = product.factor, product.factor_place, 0
        if product.is_sparse:
            kept = sorted(self.rng.sample(range(4), 2))
            a *= np.isin(np.arange(a.shape[-1]) % 4, kept)
            a_type, positions = a_type.times(a_type.length // 2), 0x1111 * (kept[1] << 2 | kept[0])
            a_place = partial(_sparse_place, product.factor_place, np.array(kept))
        arguments = product.arguments.format(
            a=f"{a_type} {name}a", b=f"{product.factor} {name}b", c=f"{type} {name}old", positions=positions
        )
        code = row + self.table(name, "a", a, a_type, product.factor_dtype, a_place)
        code += self.table(name, "b", b, product.factor, product.factor_dtype, product.factor_place)
        code += f"{name}new = call {type} @llvm.amdgcn.{product.intrinsic}({arguments});"
        oracle_code = row + self.table(name, "p", a @ b.swapaxes(2, 3), type, product.total_dtype, product.total_place)
        return code, f"{oracle_code} {name}new = {'add' if type.kind == 'i' else 'fadd'} {type} {name}old, {name}p;"

    def table(self, name: str, letter: str, matrices: NDArray[Any], type: Type, dtype: DTypeLike, place: Place) -> str:
        """Code that loads the lane's elements of the matrices."""
        lane, item = np.mgrid[: self.lanes, : type.size // np.dtype(dtype).itemsize]
        symbol = f"@matrix{len(self.constants)}.{letter}"
        self.constants[symbol] = matrices[:, *place(lane, item)].astype(dtype).tobytes()
        return (
            f"{name}{letter}at = getelementptr {type}, ptr addrspace(4) {symbol}, i32 {name}row;"
            f"{name}{letter} = load {type}, ptr addrspace(4) {name}{letter}at, align {min(type.size, 16)};"
        )


def _sparse_place(dense: Place, kept: Numbers, lane: Numbers, item: Numbers) -> tuple[Numbers, Numbers, Numbers]:
    return dense(lane, item // 2 * 4 + kept[item % 2])


def _straight(type: Type, old: str, new: str) -> str:
    return (
        f"{new}which = and i32 %n, 1; {new}old = bitcast {type} {old} to {type}; STEP"
        f"{new} = bitcast {type} {new}new to {type};"
    )


def _loop(type: Type, old: str, new: str) -> str:
    return (
        f"{new}last = and i32 %n, 3; br label {new}before; {new}before:; br label {new}loop; {new}loop:;"
        f"{new}i = phi i32 [0, {new}before], [{new}next, {new}loop];"
        f"{new}old = phi {type} [{old}, {new}before], [{new}new, {new}loop]; {new}which = and i32 {new}i, 1; STEP"
        f"{new}next = add i32 {new}i, 1; {new}more = icmp ult i32 {new}i, {new}last;"
        f"br i1 {new}more, label {new}loop, label {new}after; {new}after:; {new} = bitcast {type} {new}new to {type};"
    )


def _branch(type: Type, old: str, new: str) -> str:
    return (
        f"{new}bits = and i32 %n, 12; {new}skips = icmp eq i32 {new}bits, 0; br label {new}test; {new}test:;"
        f"br i1 {new}skips, label {new}join, label {new}arm; {new}arm:; {new}which = add i32 0, 1;"
        f"{new}old = bitcast {type} {old} to {type}; STEP br label {new}join; {new}join:;"
        f"{new} = phi {type} [{old}, {new}test], [{new}new, {new}arm];"
    )
