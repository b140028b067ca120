"""The sources of ALU instructions."""

from __future__ import annotations

from typing import Final, NamedTuple

CHANNELS: Final = "XYZW"
GPRS: Final = 128
FIRST_TEMPORARY: Final = 124  # Drivers keep the last four for values that live within one ALU clause.

# Values of `Source.select` past the GPRs.
KCACHE: Final = 128  # Two windows of constants, which the clause locks.
KCACHE_WINDOW: Final = 32
KCACHE_LINE: Final = 16
KCACHE_END: Final = KCACHE + 2 * KCACHE_WINDOW
QUEUE_A: Final = 219  # The results of LDS operations.
QUEUE_B: Final = 220
QUEUE_A_POP: Final = 221  # Both queues advance after the bundle.
QUEUE_B_POP: Final = 222
HW_WAVE_ID: Final = 231
SE_ID: Final = 233
ZERO: Final = 248
ONE: Final = 249
ONE_INT: Final = 250
MINUS_ONE_INT: Final = 251
HALF: Final = 252
LITERAL: Final = 253  # The channel chooses one of the bundle's four.
PV: Final = 254  # What the bundle before computed in the slot that the channel names.
PS: Final = 255  # What it computed in the trans slot.

INLINE_BITS: Final = {ZERO: 0, ONE: 0x3F800000, ONE_INT: 1, MINUS_ONE_INT: 0xFFFFFFFF, HALF: 0x3F000000}
INLINE_SELECTS: Final = {bits: select for select, bits in INLINE_BITS.items()}

# In the swizzle of a fetch or an export, after the four channels.
SELECT_ZERO: Final = 4
SELECT_ONE: Final = 5
SELECT_NONE: Final = 7


class Source(NamedTuple):
    select: int  # A GPR's number, or one of the values above.
    channel: int = 0
    negate: bool = False
    absolute: bool = False  # Applied first. Only the op2 form has it.
    relative: bool = False  # The address register is added to the GPR's number.


def kcache(window: int, index: int, channel: int) -> Source:
    """Name the constant that lies `index` vectors into one of the clause's two windows."""
    return Source(KCACHE + window * KCACHE_WINDOW + index, channel)
