"""State what some IR must compute once, and run it on RDNA and CDNA, on the scalar unit and on the vector unit."""

import math
from fractions import Fraction
from zlib import crc32

import numpy as np

import wavesmith

PROCESSORS = ("gfx1100", "gfx942")
# A test that names no processors also runs on one of these, chosen by its text.
_OLDER_FOR_ARITHMETIC = ("gfx600", "gfx600", "gfx803")
_OLDER_FOR_KERNELS = ("gfx700", "gfx803", "gfx900", "gfx1010")  # They all have flat accesses.
FLUSHING = '"denormal-fp-math-f32"="preserve-sign,preserve-sign"'
FORMATS = {"half": (5, 10), "bfloat": (8, 7), "float": (8, 23), "double": (11, 52)}  # Exponent and fraction bits.
_SLOT = 32  # Bytes for each operand and result.


def _and_one_of(older, text):
    return (*PROCESSORS, older[crc32(text.encode()) % len(older)])


def width(type):
    if type.startswith("<"):
        count, element = type[1:-1].split(" x ")
        return int(count) * width(element)
    return 1 + sum(FORMATS[type]) if type in FORMATS else int(type[1:])


def signed(bits, size):
    return bits - (bits >> size - 1 << size)


def to_number(type, bits):
    exponent_bits, fraction_bits = FORMATS[type]
    rest, fraction = divmod(bits, 1 << fraction_bits)
    sign, exponent = divmod(rest, 1 << exponent_bits)
    if exponent == (1 << exponent_bits) - 1:
        size = math.nan if fraction else math.inf
    else:
        scale = max(exponent, 1) - (1 << exponent_bits - 1) + 1 - fraction_bits
        size = math.ldexp(fraction | bool(exponent) << fraction_bits, scale)
    return -size if sign else size


def to_bits(type, number, direction="tonearest"):
    """Round an int, a float or a Fraction once."""
    exponent_bits, fraction_bits = FORMATS[type]
    infinity, is_float = (1 << exponent_bits) - 1 << fraction_bits, isinstance(number, float)
    is_negative = math.copysign(1, number) < 0 if is_float else number < 0
    if is_float and not math.isfinite(number):
        bits = infinity | math.isnan(number) << fraction_bits - 1
    elif size := abs(Fraction(number)):
        lowest, exponent = 2 - (1 << exponent_bits - 1), size.numerator.bit_length() - size.denominator.bit_length()
        exponent = max(exponent - (size < Fraction(2) ** exponent), lowest)
        is_outward = direction == ("downward" if is_negative else "upward")
        whole = round if direction == "tonearest" else math.ceil if is_outward else math.floor
        bits = whole(size / Fraction(2) ** (exponent - fraction_bits)) + (exponent - lowest << fraction_bits)
        bits = min(bits, infinity - (whole is math.floor))
    else:
        bits = 0
    return bits | is_negative << width(type) - 1


def source_for(types, cases, attributes, is_uniform):
    """Operands narrower than their slot have junk above them, as they may in a register."""
    lines = [f"%row = call i32 @llvm.amdgcn.{'workgroup' if is_uniform else 'workitem'}.id.x()"]
    for index, (name, type) in enumerate(zip("abcd", types, strict=False)):
        lines += [
            f"%{name}.at = getelementptr [{len(types)} x [{_SLOT} x i8]], ptr addrspace(4) %in, i32 %row, i32 {index}",
            f"%{name}.slot = load i{8 * _SLOT}, ptr addrspace(4) %{name}.at, align 16",
            f"%{name}.bits = trunc i{8 * _SLOT} %{name}.slot to i{width(type)}",
            f"%{name} = bitcast i{width(type)} %{name}.bits to {type}",
        ]
    for index, case in enumerate(cases):
        type, code = case.split(": ", 1)
        *steps, last = code.replace("$", f"%t{index}.").split("; ")
        lines += [
            *steps,
            f"%r{index} = {last}",
            f"%bits{index} = bitcast {type} %r{index} to i{width(type)}",
            f"%at{index} = getelementptr [{len(cases)} x [{_SLOT} x i8]], ptr addrspace(1) %out, i32 %row, i32 {index}",
            f"store i{width(type)} %bits{index}, ptr addrspace(1) %at{index}, align 16",
        ]
    body = "\n".join(lines)
    return (
        f"define amdgpu_kernel void @k(ptr addrspace(4) %in, ptr addrspace(1) %out) {attributes} {{\n{body}\nret void}}"
    )


def evaluate(types, rows, cases, attributes="", approximate=("nearest",), processors=None):
    """For each way of running, a label and each case's column of results. Values are bits.

    A case is `type: instruction` on the operands %a, %b ... Earlier steps end in `; `, and their names start with `$`.
    """
    assert len(rows) <= 1024
    junk = [0xA5C3_96F1_5A3C_69E7_B1D2_4E87_D38B_62FD << width(type) for type in types]
    slots = ((bits | above) % (1 << 8 * _SLOT) for row in rows for bits, above in zip(row, junk, strict=True))
    operands = np.frombuffer(b"".join(slot.to_bytes(_SLOT, "little") for slot in slots), np.uint8).copy()
    masks = [(1 << width(case.split(": ")[0])) - 1 for case in cases]
    for mcpu in processors or _and_one_of(_OLDER_FOR_ARITHMETIC, cases[0]):
        for is_uniform in (False, True):
            code = wavesmith.compile(source_for(types, cases, attributes, is_uniform), mcpu=mcpu)
            for direction in approximate:
                out = np.zeros((len(rows), len(cases)), f"V{_SLOT}")
                size = {"global_size": (len(rows),), "local_size": (1 if is_uniform else len(rows),)}
                wavesmith.emulate(code, "k", [operands, out.view(np.uint8)], approximate=direction, **size)
                columns = zip(out.T.tolist(), masks, strict=True)
                yield (
                    f"{mcpu}, {'uniform' if is_uniform else 'divergent'}, {direction}",
                    [[int.from_bytes(slot, "little") & mask for slot in column] for column, mask in columns],
                )


def check(types, rows, cases, ulps=0, **options):
    """`cases` maps each to a function of a row. It gives the result's bits, or None where the result is undefined."""
    wanted = [[function(*row) for row in rows] for function in cases.values()]
    for label, columns in evaluate(types, rows, list(cases), **options):
        for case, found, expected in zip(cases, columns, wanted, strict=True):
            type = case.split(": ")[0]
            modulus = 1 << width(type)
            for row, got, bits in zip(rows, found, expected, strict=True):
                if bits is not None and got != bits % modulus and not _is_near(type, got, bits, ulps):
                    raise AssertionError(f"{case} of {[hex(x) for x in row]} is {got:#x}, not {bits:#x} ({label})")


def _is_near(type, got, wanted, ulps):
    if type not in FORMATS:
        return False
    nans = [math.isnan(to_number(type, bits)) for bits in (got, wanted)]
    return all(nans) or (not any(nans) and abs(got - wanted) <= ulps)


def kernel_around(body, prelude=""):
    """Each work-item has %id, the uniform %three and %memory, and ends with the i32 %result."""
    return f"""{prelude}
define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(1) %memory, i32 %three) {{
entry:
  %id = call i32 @llvm.amdgcn.workitem.id.x()
{body}
  %result.at = getelementptr i32, ptr addrspace(1) %out, i32 %id
  store i32 %result, ptr addrspace(1) %result.at
  ret void
}}"""


def check_kernel(body, expected, prelude="", memory=None, threads=70, processors=None, **options):
    """Run `kernel_around(body)` at -O0 and -O3, and compare each work-item's result with `expected(thread)`."""
    source = kernel_around(body, prelude)
    wanted = [expected(thread) % (1 << 32) for thread in range(threads)]
    for mcpu in processors or _and_one_of(_OLDER_FOR_KERNELS, body):
        for level in (0, 3):
            code = wavesmith.compile(source, mcpu=mcpu, opt_level=level, verify=True, **options)
            out, data = (
                np.zeros(threads, np.uint32),
                np.arange(4096, dtype=np.uint32) if memory is None else memory.copy(),
            )
            wavesmith.emulate(code, "k", [out, data, 3], global_size=(threads,), local_size=(threads,), seed=level)
            assert out.tolist() == wanted, f"{mcpu}, -O{level}"
