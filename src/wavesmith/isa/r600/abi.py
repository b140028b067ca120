"""Where a kernel finds its arguments and its memory. All but the return buffer and scratch is as in LLVM's code."""

from __future__ import annotations

from typing import Final

MAX_GROUP_SIZE: Final = 1024

# A kernel starts with its work-item's id in the x, y and z of one register, and its work-group's in the next.
LOCAL_ID_GPR: Final = 0
GROUP_ID_GPR: Final = 1

# Constant buffer 0, in bytes. Each of the first three holds a dword for x, y and z.
ARGUMENT_BANK: Final = 0
GROUP_COUNT_OFFSET: Final = 0
GLOBAL_SIZE_OFFSET: Final = 12
LOCAL_SIZE_OFFSET: Final = 24
ARGUMENTS_OFFSET: Final = 36  # An argument is aligned from here, and not from the start of the buffer.

# From the first whole dword after the arguments.
DIMENSIONS_OFFSET: Final = 0  # The global offset follows, in three dwords.
IMPLICIT_BYTES: Final = 16

# What a vertex fetch reads, at an address in bytes.
GLOBAL_BUFFER: Final = 1
CODE_BUFFER: Final = 2  # The whole of .text, where constant variables follow the code.
ARGUMENT_BUFFER: Final = 3  # Constant buffer 0.
RETURN_BUFFER: Final = 4  # The old values of global atomics.

GLOBAL_RAT: Final = 0  # Global memory again, for writing, at an address in dwords.

# A work-item's own dword of the return buffer is (SE_ID * WAVES_PER_ENGINE + HW_WAVE_ID) * RETURN_LANES + its lane.
ENGINES: Final = 2
WAVES_PER_ENGINE: Final = 256
RETURN_LANES: Final = 64
