"""Random spellings of an index, as an address and as the factor of a product, against Python's arithmetic."""

import operator
from random import Random

import pytest

from support.compiling import check_kernel, signed

THREADS = 70
ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift, "or": operator.or_}


def true_promises(op, values, number, bits):
    """The flags that hold for every work-item."""
    if op == "or":
        return ["disjoint"] * all(value & number == 0 for value in values)
    unsigned_results = [ARITHMETIC[op](value, number) for value in values]
    signed_results = [ARITHMETIC[op](signed(value, bits), signed(number, bits)) for value in values]
    fits_unsigned = all(result >> bits == 0 for result in unsigned_results)
    return ["nuw"] * fits_unsigned + ["nsw"] * all(result >> (bits - 1) in (0, -1) for result in signed_results)


def random_index(random):
    """The lines that compute the i32 %index, and its value in each work-item."""
    bits = random.choice([8, 16])
    steps = [f"mul i32 %id, {0x1_0003}", "sub i32 $, 90", f"trunc i32 $ to i{bits}"]
    values = [(3 * thread - 90) % (1 << bits) for thread in range(THREADS)]
    for wider in (random.choice([24, 32]), 32, 32):
        for op in random.choices(list(ARITHMETIC), k=random.randrange(3)):
            number = random.choice([1, 2] if op == "shl" else [1, 2, 3, -1, -3, 100]) % (1 << bits)
            flags = [flag for flag in true_promises(op, values, number, bits) if random.random() < 0.8]
            steps.append(f"{op} {' '.join(flags)} i{bits} $, {number}")
            values = [ARITHMETIC[op](value, number) % (1 << bits) for value in values]
        if wider > bits:
            extension = random.choice(["sext", "zext"])
            steps.append(f"{extension} i{bits} $ to i{wider}")
            values = [(signed(value, bits) if extension == "sext" else value) % (1 << wider) for value in values]
            bits = wider
    names = [f"%s{at}" for at in range(len(steps) - 1)] + ["%index"]
    lines = [f"{names[at]} = {step.replace('$', names[at - 1])}\n" for at, step in enumerate(steps)]
    return "".join(lines), [signed(value, 32) for value in values]


@pytest.mark.parametrize("seed", range(40))
def test_an_index_means_the_same_in_an_address_and_in_a_series(seed):
    body, indices = random_index(Random(seed))
    body += """%first = mul i32 %index, %three
  %next = add i32 %index, 1
  %second = mul i32 %next, %three
  %products = add i32 %first, %second
  %place = getelementptr i32, ptr addrspace(1) %memory, i32 %index
  %end = ptrtoint ptr addrspace(1) %place to i64
  %start = ptrtoint ptr addrspace(1) %memory to i64
  %bytes = sub i64 %end, %start
  %shifted = ashr i64 %bytes, 7
  %distance = trunc i64 %shifted to i32
  %result = xor i32 %products, %distance"""
    check_kernel(body, lambda at: (6 * indices[at] + 3) ^ (indices[at] >> 5), processors=["gfx1100"], threads=THREADS)
