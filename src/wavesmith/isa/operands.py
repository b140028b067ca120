"""Operand codes: one numbering of registers and constants for every processor.

It follows the hardware's 9-bit source field. Where a generation numbers something differently, the encoder and
decoder translate. A tuple of registers is named by its first; the opcode says how many follow.
"""

from typing import Final

SGPR0: Final = 0
VCC: Final = 106
VCC_HI: Final = 107
TTMP0: Final = 108
M0: Final = 124
NULL: Final = 125
EXEC: Final = 126
EXEC_HI: Final = 127
INLINE_ZERO: Final = 128  # Then 1 to 64, then -1 to -16.
SHARED_BASE: Final = 235
SHARED_LIMIT: Final = 236
PRIVATE_BASE: Final = 237
PRIVATE_LIMIT: Final = 238
INLINE_HALF: Final = 240  # Then -0.5, 1, -1, 2, -2, 4, -4 and 1 / (2 pi).
VCCZ: Final = 251
EXECZ: Final = 252
SCC: Final = 253
LITERAL: Final = 255
VGPR0: Final = 256
AGPR0: Final = 512
REGISTER_END: Final = 768
OFF: Final = -1  # An address register that the instruction goes without.
