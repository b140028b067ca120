"""Kernels of `llvm.amdgcn.mfma.scale` with NumPy's answers, to run as either compiler's code."""

from itertools import product
from typing import NamedTuple

import numpy as np

import wavesmith
from support.lane_kernels import kernel_text, load, store
from support.matrix_places import square, tall
from support.small_floats import FORMATS, packed, random_floats, scaled

PARAMETERS = ("as", "bs", "cs", "scales", "out")
DWORDS = {"fp8": 8, "bf8": 8, "fp6": 6, "bf6": 6, "fp4": 4}
CONSTANT = 0x7E_81_7C_80
LANES = 128  # Two waves, each with matrices of its own.


class Product(NamedTuple):
    """A scale is %each, which differs among lanes, %all, which does not, or a number."""

    a: str
    b: str
    scales: tuple = ("%each", "%each")
    bytes: tuple = (0, 3)
    is_padded: bool = False  # Its factors have eight dwords whatever their formats, as clang's do.

    def dwords(self, name):
        return 8 if self.is_padded else DWORDS[name]

    def call(self, size, result, a, b, c):
        total, numbers = total_type(size), [list(FORMATS).index(name) for name in (self.a, self.b)]
        first, second = self.dwords(self.a), self.dwords(self.b)
        rest = [*numbers, self.bytes[0], self.scales[0], self.bytes[1], self.scales[1]]
        name = f"llvm.amdgcn.mfma.scale.f32.{size}x{size}x{2048 // size}.f8f6f4.v{first}i32.v{second}i32"
        factors = f"<{first} x i32> {a}, <{second} x i32> {b}"
        return f"  {result} = call {total} @{name}({factors}, {total} {c}, {', '.join(f'i32 {x}' for x in rest)})\n"


EVERY_PAIR = [
    Product(a, b, bytes=(at % 4, at // 4 % 4), is_padded=at % 3 == 0)
    for at, (a, b) in enumerate(product(FORMATS, repeat=2))
]
EVERY_SCALE = [
    *(Product("fp8", "fp4", scales, (1, 2)) for scales in product(("%each", "%all", CONSTANT), repeat=2)),
    Product("fp6", "bf8", (0, 0)),
    Product("fp4", "fp4", (0, 0), (1, 2), True),
    Product("fp4", "fp6", (0, 254), (0, 0)),  # One zero is 2^-127.
    Product("bf6", "fp8", (250, 3), (0, 0)),  # These two could be inline constants, which the hardware reads otherwise.
    Product("bf8", "fp6", (0x3F80_0000, 0x3F80_0000), (2, 2)),
]


def total_type(size):
    return f"<{size * size // 64} x float>"


def inputs(size):
    """Everything but the factors."""
    uniform = "  %all = load i32, ptr addrspace(1) %scales\n"
    return load("c", total_type(size), "cs") + load("each", "i32", "scales") + uniform


def factors(p, at, index):
    """The names end in `at`. Each lane has room for eight dwords."""
    return "".join(
        load(f"{name}{at}", "<8 x i32>", f"{name}s", index).replace("load <8 x", f"load <{p.dwords(format)} x")
        for name, format in (("a", p.a), ("b", p.b))
    )


def side_by_side(size, products):
    """Each product has factors and a result of its own, and adds the same total."""
    body = inputs(size)
    for at, p in enumerate(products):
        body += f"  %at{at} = add i32 %id, {at * LANES}\n" + factors(p, at, f"%at{at}")
        body += p.call(size, f"%d{at}", f"%a{at}", f"%b{at}", "%c") + store(
            f"d{at}", total_type(size), "out", f"%at{at}"
        )
    return kernel_text(body, PARAMETERS)


def in_lanes(size, name, matrices):
    """A lane has 32 values of k in a row, or with eight bits, 16 from each half. Spare dwords hold junk."""
    lane, item = np.mgrid[:64, :32]
    k = 16 * (lane // size) + item % 16 + item // 16 * 1024 // size if "8" in name else 32 * (lane // size) + item
    data = packed(matrices[:, lane % size, k])
    return np.pad(data, ((0, 0), (0, 0), (0, 32 - data.shape[2])), constant_values=0xEE)


def exponents(size, scale, byte, each):
    """By wave, row and block of k."""
    dwords = each if scale == "%each" else np.full_like(each, each[0] if scale == "%all" else scale % 2**32)
    return (dwords >> 8 * byte & 0xFF).reshape(-1, 64 // size, size).swapaxes(1, 2)


def run(code, size, products):
    """Gives what the kernel stored, each exact product, and the total, as the lanes hold them."""
    random, waves = np.random.default_rng(0), LANES // 64
    each = random.integers(124, 131, (LANES, 4), np.uint8).view(np.uint32).ravel()
    _, rows, columns = (square if size == 16 else tall)(*np.mgrid[:64, : size * size // 64])
    registers, exact = ([], []), []
    for p in products:
        values = []
        for name, scale, byte, held in zip((p.a, p.b), p.scales, p.bytes, registers, strict=True):
            matrices = random_floats(random, name, waves, size, 2048 // size)
            held.append(in_lanes(size, name, matrices))
            is_plain = p.scales == (0, 0)
            values.append(
                matrices.astype(np.float64) if is_plain else scaled(matrices, exponents(size, scale, byte, each))
            )
        exact.append((values[0] @ values[1].swapaxes(1, 2))[:, rows, columns])
    c = random.integers(-99, 100, exact[0].shape).astype(np.float32)
    out = np.zeros((len(products), *c.shape), np.float32)
    wavesmith.emulate(code, "k", [*map(np.array, registers), c, each, out], global_size=(LANES,), local_size=(LANES,))
    return out, np.array(exact), c


def check_side_by_side(code, size, products):
    out, exact, c = run(code, size, products)
    for p, found, expected in zip(products, out, (exact + c).astype(np.float32), strict=True):
        np.testing.assert_array_equal(found, expected, str(p))
