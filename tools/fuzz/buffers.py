"""Random loads, stores and atomics through buffer descriptors. The oracle makes the range check itself."""

from __future__ import annotations

from random import Random
from typing import NamedTuple

from .expressions import digest, resize
from .memory import SCRIBBLE
from .program import OUTPUT_SIZE, VOID, Expression
from .values import BFLOAT, FLOAT, HALF, I8, I16, I32, I64, Type, list_literal

_TYPES = (I8, I16, HALF, I32, I32, FLOAT, I64, I16.times(2), BFLOAT.times(4), *(I32.times(n) for n in (2, 3, 4, 8)))
_ATOMICS = {  # With their names in atomicrmw.
    "swap": "xchg", "smin": "min", "smax": "max", "inc": "uinc_wrap", "dec": "udec_wrap", "cmpswap": "",
    **{name: name for name in ("add", "sub", "umin", "umax", "and", "or", "xor")},
}  # fmt: skip
_STRIDE = 16
_SPAN = SCRIBBLE.end - SCRIBBLE.start
_SCALAR_OFFSETS = 16  # If it is not zero.
_POINTER = "ptr addrspace(1)"


class _Window(NamedTuple):
    """`_SPAN` bytes that a thread may touch. They start `start` plus `per_thread` times its number from the base."""

    base: str
    start: int
    per_thread: int


class _Address(NamedTuple):
    """`code` makes $base, $position, $size and $scalar, all in bytes, and `for_gpu` the intrinsic's `arguments`."""

    code: str
    for_gpu: str
    family: str
    arguments: str


def access(rng: Random, mcpu: str, operands: list[Expression]) -> Expression:
    """The first operand chooses the address, and the second the data."""
    kind = rng.choice(("load", "load", "store", "store", "atomic"))
    type = rng.choice((I32, I32, I64) if kind == "atomic" else _TYPES)
    windows = [_Window("%outputs", OUTPUT_SIZE // 2 + SCRIBBLE.start, OUTPUT_SIZE)] * 3
    windows.append(_Window("%out", SCRIBBLE.start, 0))  # Each lane has its own descriptor.
    windows += [_Window("%in", 16 * rng.randrange(200), 0)] * 4 * (kind == "load")
    address = _address(rng, mcpu, rng.choice(windows), type, is_atomic=kind == "atomic")
    if kind == "atomic":
        return _atomic(rng, address, type, operands)
    return (_load if kind == "load" else _store)(rng, address, type, operands)


def _address(rng: Random, mcpu: str, window: _Window, type: Type, is_atomic: bool) -> _Address:
    is_structured = type.size <= _STRIDE and rng.random() < 0.3
    whole = 1 << (type.size - 1).bit_length()
    align = whole if is_structured or is_atomic else min(whole, 4)
    # Generations disagree on whether the range check sees the scalar offset, so with one the end is far away.
    has_scalar_offset = rng.random() < 0.3
    slack = (_SPAN - type.size - _SCALAR_OFFSETS * has_scalar_offset) // align
    mask = (1 << rng.randint(0, (slack + 1).bit_length() - 1)) - 1
    lead = max(rng.choice((0, 0, 4000, 8192)), -window.start)  # From the descriptor's base to the window's.
    bias = rng.choice((0, 0, 0, 64))  # With one, the varying part may be negative, and the sum wraps.
    first = lead + window.start
    end = first + rng.randrange(8) * window.per_thread + max(align, 4) * rng.randrange(_SPAN // max(align, 4) + 1)
    end = 1 << 24 if has_scalar_offset or rng.random() < 0.3 else end & -_STRIDE if is_structured else end
    constant = first + bias + align * rng.randint(0, slack - mask)
    scalar = rng.choice((f"add i32 0, {_SCALAR_OFFSETS}", *(f"and i32 {x}, {_SCALAR_OFFSETS}" for x in ("%n", "$0"))))
    code = (
        f"$base = getelementptr i8, {_POINTER} {window.base}, i32 {-lead};"
        f"$less = and i32 %n, {rng.choice((0, _STRIDE)) * (end >= _STRIDE)}; $size = sub i32 {end}, $less;"
        f"$scalar = {scalar if has_scalar_offset else 'add i32 0, 0'};"
        f"$a = and i32 $0, {mask}; $b = mul i32 $a, {align}; $c = mul i32 %thread, {window.per_thread};"
        f"$far = and i32 $0, {rng.choice((0, 0, 1 << 30))}; $d = add i32 $b, $c; $e = or i32 $d, $far;"
        f"$f = sub i32 $e, {bias};"
        f"$position = add {'' if bias else rng.choice(('', 'nuw'))} i32 $f, {constant};"
    )
    # The last dword has a format and, from RDNA on, the kind of range check. GCN3 always counts the size in bytes.
    last = 0x14000 | (1 if is_structured else 3) << 28 if mcpu.startswith("gfx1") else 0x27000
    unit = _STRIDE if is_structured and not mcpu.startswith("gfx8") else 1
    for_gpu = (
        f"$records = udiv i32 $size, {unit}; $count = zext i32 $records to i64;"
        "$pointer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc.p8.p1"
        f"({_POINTER} $base, i16 {_STRIDE * is_structured}, i64 $count, i32 {last});"
    )
    family, arguments = "struct" if is_structured else "raw", "<4 x i32> $dwords"
    if rng.random() < 0.6:
        family, arguments = f"{family}.ptr", "ptr addrspace(8) $pointer"
    else:
        for_gpu += "$bits = ptrtoint ptr addrspace(8) $pointer to i128; $dwords = bitcast i128 $bits to <4 x i32>;"
    if is_structured:
        for_gpu += f"$index = udiv i32 $position, {_STRIDE}; $offset = urem i32 $position, {_STRIDE};"
    arguments += ", i32 $index, i32 $offset" if is_structured else ", i32 $position"
    policy = rng.choice((0, 0, 2) if is_atomic else (0, 0, 1, 2))
    return _Address(code, code + for_gpu, f"llvm.amdgcn.{family}.buffer", f"{arguments}, i32 $scalar, i32 {policy}")


def _checked(name: str, offset: int) -> str:
    """Code that makes the pointer `name`, which leads to a cell of zeros if the access is out of range."""
    return (
        f"{name}cell = alloca i64; store i64 0, ptr {name}cell; {name}at = add i32 $position, {offset};"
        f"{name}fits = icmp ult i32 {name}at, $size; {name}all = add i32 {name}at, $scalar;"
        f"{name}real = getelementptr i8, ptr $base, i32 {name}all;"
        f"{name} = select i1 {name}fits, ptr {name}real, ptr {name}cell;"
    )


def _parts(type: Type) -> Type:
    """Each dword is checked by itself."""
    return Type("i", min(8 * type.size, 32), max(type.size // 4, 1))


def _load(rng: Random, address: _Address, type: Type, operands: list[Expression]) -> Expression:
    parts = _parts(type)
    code = f"{address.for_gpu} $v = call {type} @{address.family}.load.{type.suffix}({address.arguments});"
    oracle_code = f"{address.code} $v0 = bitcast {parts} zeroinitializer to {parts};"
    for at in range(parts.length):
        oracle_code += f"{_checked(f'$p{at}', 4 * at)} $x{at} = load {parts.times(0)}, ptr $p{at}, align 1;"
        oracle_code += f"$v{at + 1} = insertelement {parts} $v{at}, {parts.times(0)} $x{at}, i32 {at};"
    oracle_code += f"bitcast {parts} $v{parts.length} to {parts};"
    loaded = Expression(parts, f"{code} bitcast {type} $v to {parts};", operands[:1], oracle_code)
    if rng.random() < 0.3:  # The other dwords are not needed.
        last = Expression(parts.times(0), f"extractelement {parts} $0, i32 {rng.randrange(parts.length)};", [loaded])
        return resize(last, I32, rng.choice(("zext", "sext")))
    return digest(loaded)


def _store(rng: Random, address: _Address, type: Type, operands: list[Expression]) -> Expression:
    parts, word = _parts(type), _parts(type).times(0)
    data = (
        f"$one = insertelement {parts} poison, {word} $1, i32 0;"
        f"$same = shufflevector {parts} $one, {parts} poison, {parts.integers(32)} zeroinitializer;"
        f"$data = xor {parts} $same, {list_literal(parts, [rng.getrandbits(8) for _ in range(parts.length)])};"
    )
    code = f"{address.for_gpu} {data} $v = bitcast {parts} $data to {type};"
    code += f"call void @{address.family}.store.{type.suffix}({type} $v, {address.arguments});"
    oracle_code = address.code + data
    for at in range(parts.length):
        oracle_code += f"{_checked(f'$p{at}', 4 * at)} $x{at} = extractelement {parts} $data, i32 {at};"
        oracle_code += f"store {word} $x{at}, ptr $p{at}, align 1;"
    return Expression(VOID, code, [operands[0], resize(operands[1], word)], oracle_code)


def _atomic(rng: Random, address: _Address, type: Type, operands: list[Expression]) -> Expression:
    """Out of range it gives zero."""
    name, operation = rng.choice(list(_ATOMICS.items()))
    data, plainly = f"{type} $1", f"$old = atomicrmw {operation} ptr $p, {type} $1 monotonic;"
    if name == "cmpswap":
        guess = rng.choice((0, 1, -1))
        data += f", {type} {guess}"
        plainly = f"$both = cmpxchg ptr $p, {type} {guess}, {type} $1 monotonic monotonic;"
        plainly += f"$old = extractvalue {{ {type}, i1 }} $both, 0;"
    code = f"{address.for_gpu} $old = call {type} @{address.family}.atomic.{name}.{type}({data}, {address.arguments});"
    oracle_code = address.code + _checked("$p", 0) + plainly
    operands = [operands[0], resize(operands[1], type, "sext")]
    if rng.random() < 0.3:
        return Expression(VOID, code, operands, oracle_code)
    dwords = _parts(type)
    last = f"bitcast {type} $old to {dwords};"
    return digest(Expression(dwords, code + last, operands, oracle_code + last))
