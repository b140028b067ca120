"""Triton kernels that between them use most of what its AMD back end emits."""

import triton
import triton.language as tl
from triton.language.extra import libdevice


@triton.jit
def axpy(out, x, y, a, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    live = i < n
    tl.store(out + i, a * tl.load(x + i, mask=live) + tl.load(y + i, mask=live), mask=live)


@triton.jit
def row_statistics(sums, places, x, columns, stride, BLOCK: tl.constexpr):
    """Each row's sum and the place of its maximum, in a loop whose last round is masked."""
    row, lanes = tl.program_id(0), tl.arange(0, BLOCK)
    total = tl.zeros((BLOCK,), tl.float32)
    best, place = -float("inf"), 0
    for start in range(0, columns, BLOCK):
        live = start + lanes < columns
        values = tl.load(x + row * stride + start + lanes, mask=live, other=0.0)
        total += values
        peak, at = tl.max(tl.where(live, values, -float("inf")), axis=0, return_indices=True)
        if peak > best:
            best, place = peak, start + at
    tl.store(sums + row, tl.sum(total))
    tl.store(places + row, place)


@triton.jit
def softmax(out, x, columns, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    at = tl.program_id(0) * columns + lanes
    row = tl.load(x + at, mask=lanes < columns, other=-float("inf"))
    powers = tl.exp(row - tl.max(row))
    tl.store(out + at, powers / tl.sum(powers), mask=lanes < columns)


@triton.jit
def rms_norm(out, x, weight, columns, ROWS: tl.constexpr, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)[None, :]
    at = (tl.program_id(0) * ROWS + tl.arange(0, ROWS))[:, None] * columns + lanes
    values = tl.load(x + at, mask=lanes < columns, other=0.0).to(tl.float32)
    scale = tl.rsqrt(tl.sum(values * values, axis=1) / columns + 1e-6)
    tl.store(out + at, values * scale[:, None] * tl.load(weight + lanes, mask=lanes < columns), mask=lanes < columns)


@triton.jit
def prefix_sums(out, x, n, BLOCK: tl.constexpr):
    carry = tl.zeros((), tl.int64)
    for start in range(0, n, BLOCK):
        i = start + tl.arange(0, BLOCK)
        values = tl.load(x + i, mask=i < n, other=0).to(tl.int64)
        tl.store(out + i, carry + tl.cumsum(values), mask=i < n)
        carry += tl.sum(values)


@triton.jit
def compose(first_factor, first_term, second_factor, second_term):
    return first_factor * second_factor, first_term * second_factor + second_term


@triton.jit
def recurrence(out, factors, terms, ROWS: tl.constexpr, STEPS: tl.constexpr):
    """out[t] = factors[t] * out[t - 1] + terms[t] along each row."""
    at = tl.arange(0, ROWS)[:, None] * STEPS + tl.arange(0, STEPS)[None, :]
    _, states = tl.associative_scan((tl.load(factors + at), tl.load(terms + at)), 1, compose)
    tl.store(out + at, states)


@triton.jit
def scatter(counts, sums, peaks, halves, keys, values, n, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    key, value = tl.load(keys + i, mask=i < n), tl.load(values + i, mask=i < n)
    tl.atomic_add(counts + key, 1, mask=i < n)
    tl.atomic_add(sums + key, value, mask=i < n, sem="relaxed")
    tl.atomic_max(peaks + key, value, mask=i < n)
    tl.atomic_add(halves + key, value.to(tl.float16), mask=i < n)


@triton.jit
def add_under_lock(total, lock, x, BLOCK: tl.constexpr):
    lanes = tl.arange(0, BLOCK)
    mine = tl.load(x + tl.program_id(0) * BLOCK + lanes)
    while tl.atomic_cas(lock, 0, 1) == 1:
        pass
    tl.store(total + lanes, tl.load(total + lanes) + mine)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0)


@triton.jit
def histogram(counts, x, BLOCK: tl.constexpr, BINS: tl.constexpr):
    found = tl.histogram(tl.load(x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)), BINS)
    tl.atomic_add(counts + tl.arange(0, BINS), found)


@triton.jit
def matmul(c, a, b, m, n, k, b_row, b_column, BM: tl.constexpr, BN: tl.constexpr, BK: tl.constexpr):
    rows = (tl.program_id(0) * BM + tl.arange(0, BM))[:, None]
    columns = (tl.program_id(1) * BN + tl.arange(0, BN))[None, :]
    total = tl.zeros((BM, BN), c.dtype.element_ty)
    for start in range(0, k, BK):
        inner = start + tl.arange(0, BK)
        left = tl.load(a + rows * k + inner[None, :], mask=(rows < m) & (inner[None, :] < k), other=0.0)
        live = (inner[:, None] < k) & (columns < n)
        right = tl.load(b + inner[:, None] * b_row + columns * b_column, mask=live, other=0.0)
        total = tl.dot(left, right, total, input_precision="ieee", out_dtype=c.dtype.element_ty)
    tl.store(c + rows * n + columns, total, mask=(rows < m) & (columns < n))


@triton.jit
def scaled_matmul(
    c, a, a_scales, b, b_scales, k, b_row, b_column,
    A: tl.constexpr, B: tl.constexpr, B_PACKS_K: tl.constexpr, M: tl.constexpr, N: tl.constexpr, BK: tl.constexpr,
):  # fmt: skip
    """In the format e2m1 a byte holds two neighbours: along k, or in B along n. Every 32 values of k have a scale."""
    A_K: tl.constexpr = 2 if A == "e2m1" else 1
    B_K: tl.constexpr = 2 if B == "e2m1" and B_PACKS_K else 1
    B_N: tl.constexpr = 1 if B_PACKS_K else 2
    rows, columns = tl.arange(0, M), tl.arange(0, N)
    total = tl.zeros((M, N), tl.float32)
    for start in range(0, k, BK):
        left = tl.load(a + (rows[:, None] * k + start) // A_K + tl.arange(0, BK // A_K)[None, :])
        inner = start // B_K + tl.arange(0, BK // B_K)
        right = tl.load(b + inner[:, None] * b_row + tl.arange(0, N // B_N)[None, :] * b_column)
        blocks = (start // 32 + tl.arange(0, BK // 32))[None, :]
        left_scales = None if a_scales is None else tl.load(a_scales + rows[:, None] * (k // 32) + blocks)
        right_scales = None if b_scales is None else tl.load(b_scales + columns[:, None] * (k // 32) + blocks)
        total = tl.dot_scaled(left, left_scales, A, right, right_scales, B, total, rhs_k_pack=B_PACKS_K)
    tl.store(c + rows[:, None] * N + columns[None, :], total)


@triton.jit
def causal_attention(out, q, k, v, n, scale, BM: tl.constexpr, BN: tl.constexpr, D: tl.constexpr):
    head, d = tl.program_id(1) * n * D, tl.arange(0, D)
    rows = tl.program_id(0) * BM + tl.arange(0, BM)
    at = head + rows[:, None] * D + d[None, :]
    query = tl.load(q + at, mask=rows[:, None] < n, other=0.0)
    peak = tl.full((BM,), -float("inf"), tl.float32)
    total, result = tl.zeros((BM,), tl.float32), tl.zeros((BM, D), tl.float32)
    for start in range(0, tl.minimum(n, (tl.program_id(0) + 1) * BM), BN):
        keys = start + tl.arange(0, BN)
        key_at, live = head + keys[:, None] * D + d[None, :], keys[:, None] < n
        scores = tl.dot(query, tl.trans(tl.load(k + key_at, mask=live, other=0.0))) * scale
        scores = tl.where(keys[None, :] <= rows[:, None], scores, -float("inf"))
        new_peak = tl.maximum(peak, tl.max(scores, axis=1))
        weights, decay = tl.exp(scores - new_peak[:, None]), tl.exp(peak - new_peak)
        total, peak = total * decay + tl.sum(weights, axis=1), new_peak
        result = tl.dot(weights.to(tl.float16), tl.load(v + key_at, mask=live, other=0.0), result * decay[:, None])
    tl.store(out + at, result / total[:, None], mask=rows[:, None] < n)


@triton.jit
def convert(out, x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))


@triton.jit
def sort_rows(out, x, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    at = tl.arange(0, ROWS)[:, None] * COLUMNS + tl.arange(0, COLUMNS)[None, :]
    tl.store(out + at, tl.sort(tl.load(x + at), descending=True))


@triton.jit
def transpose(out, x, rows, columns, TILE: tl.constexpr):
    row = tl.program_id(0) * TILE + tl.arange(0, TILE)
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)
    live = (row[:, None] < rows) & (column[None, :] < columns)
    tile = tl.load(x + row[:, None] * columns + column[None, :], mask=live)
    tl.store(out + column[:, None] * rows + row[None, :], tl.trans(tile), mask=tl.trans(live))


@triton.jit
def special_functions(out, x, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    value = tl.load(x + i)
    tl.store(out + i, libdevice.tanh(value) + tl.sin(value * 40) + tl.log(1 + value * value) + libdevice.atan(value))


@triton.jit
def philox(out, seed, BLOCK: tl.constexpr):
    i = tl.arange(0, BLOCK)
    tl.store(out + i, tl.randint(seed, i))


@triton.jit(noinline=True)
def collatz_steps(value):
    steps = 0
    while value != 1:
        value = tl.where(value % 2 == 0, value // 2, 3 * value + 1)
        steps += 1
    return steps


@triton.jit
def collatz(out, starts):
    tl.store(out + tl.program_id(0), collatz_steps(tl.load(starts + tl.program_id(0))))
