"""Operands for integer operations."""

from random import Random


def boundaries(bits):
    powers = [1 << power for power in (7, 16, 24, 31, 32, 63, 64, bits - 1) if power < bits]
    numbers = [0, 1, 2, -1, -2, Random(bits).getrandbits(bits), *powers, *(power - 1 for power in powers)]
    return sorted({number % (1 << bits) for number in numbers})
