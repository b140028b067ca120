"""The shape of a launch."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, Final, NamedTuple

import numpy as np

from wavesmith.codeobject.kernel import Kernel
from wavesmith.emulator.arguments import whole_number
from wavesmith.errors import Error

MAX_WORK_ITEMS: Final = 1 << 32


class Grid(NamedTuple):
    """The shape of a launch. All three tuples are in work-items and have three elements."""

    dimensions: int
    size: tuple[int, ...]
    group_size: tuple[int, ...]
    offset: tuple[int, ...]

    @property
    def group_counts(self) -> tuple[int, ...]:
        """The number of work-groups along each axis, with the partial ones at the far edges."""
        return tuple(-(-size // group) for size, group in zip(self.size, self.group_size, strict=True))


def make_grid(kernel: Kernel, global_size: Any, local_size: Any, global_offset: Any) -> Grid:
    size, group_size = _numbers(global_size, "global_size", 1), _numbers(local_size, "local_size", 1)
    offset = (0,) * len(size) if global_offset is None else _numbers(global_offset, "global_offset", 0)
    for name, numbers in (("local_size", group_size), ("global_offset", offset)):
        if len(numbers) != len(size):
            raise Error(f"global_size has {len(size)} dimensions, but {name} has {len(numbers)}")
    missing = 3 - len(size)
    grid = Grid(len(size), size + (1,) * missing, group_size + (1,) * missing, offset + (0,) * missing)
    if prod(size) >= MAX_WORK_ITEMS:
        raise Error(f"the grid has {prod(size)} work-items, but the emulator runs fewer than {MAX_WORK_ITEMS}")
    if max(offset) >> 64:
        raise Error("global_offset does not fit 64 bits")
    if kernel.required_group_size not in (None, grid.group_size):
        raise Error(f"kernel '{kernel.name}' requires local_size={kernel.required_group_size}, but got {group_size}")
    if prod(group_size) > kernel.max_group_size:
        allowed = f"kernel '{kernel.name}' allows {kernel.max_group_size} work-items in a work-group"
        raise Error(f"{allowed}, but local_size={group_size} has {prod(group_size)}")
    return grid


def _numbers(given: Any, name: str, least: int) -> tuple[int, ...]:
    numbers = given if isinstance(given, Sequence) or np.ndim(given) else (given,)
    if not 1 <= len(numbers) <= 3:
        raise Error(f"{name} must have one to three dimensions, not {len(numbers)}")
    return tuple(whole_number(number, name, least) for number in numbers)
