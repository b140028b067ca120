"""The caller's arguments: checking them, and placing them in memory and in the kernarg segment."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, Protocol

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided

from wavesmith.codeobject.kernel import Argument, Kernel
from wavesmith.emulator.argument_types import check_buffer, value_bytes
from wavesmith.emulator.arithmetic.bits import Array
from wavesmith.emulator.textures.image import Image
from wavesmith.emulator.textures.resources import Resources
from wavesmith.emulator.textures.sampler import Sampler
from wavesmith.errors import Error

_PROMISED_ALIGNMENT: Final = 16


@dataclass(frozen=True)
class Local:
    """The argument for an OpenCL `local` pointer: `nbytes` of LDS in each work-group."""

    nbytes: int


class Memory(Protocol):
    """The emulator's, or a GPU's."""

    def reserve(self, size: int) -> int: ...

    def add(self, name: str, data: Array, writable: list[range], address: int) -> int: ...


def whole_number(value: Any, what: str, least: int = 0) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise Error(f"{what} must be an integer, not {value!r:.60}") from None
    if number < least:
        raise Error(f"{what} must be at least {least}, not {number}")
    return number


class Arguments:
    """A launch's arguments: the bytes of each in `values`, and in `lds_end` the end of the LDS that they take."""

    def __init__(
        self, kernel: Kernel, given: Sequence[Any], memory: Memory, lds_start: int, resources: Resources | None = None
    ) -> None:
        if isinstance(given, str | bytes) or not isinstance(given, Sequence):
            raise Error(f"the arguments must be a list, not {type(given).__name__}")
        if len(given) != len(kernel.arguments):
            problem = f"kernel '{kernel.name}' takes {len(kernel.arguments)} arguments, but got {len(given)}"
            raise Error(problem if kernel.metadata else f"{problem}; the code object has no metadata to describe any")
        self.values: dict[int, bytes] = {}
        self.lds_end = lds_start
        self._names = [_name(index, argument) for index, argument in enumerate(kernel.arguments)]
        self._copies: list[tuple[Array, Array]] = []
        self._resources = resources
        arrays: dict[int, Array] = {}
        for index, (argument, value) in enumerate(zip(kernel.arguments, given, strict=True)):
            what = f"{self._names[index]} of kernel '{kernel.name}'"
            is_descriptor = argument.kind == "global_buffer" and isinstance(value, Image | Sampler)
            if resources and (is_descriptor or argument.kind in ("image", "sampler")):
                self.values[index] = resources.pointer(argument, value, self._names[index])
            elif argument.kind == "global_buffer" and isinstance(value, np.ndarray) and not value.dtype.hasobject:
                check_buffer(argument, value, what)
                arrays[index] = np.asarray(value)
            elif argument.kind == "global_buffer" and value is None:
                self.values[index] = bytes(argument.size)
            elif argument.kind == "global_buffer":
                raise Error(f"{what} is a pointer and needs a NumPy array of numbers, not {_kind_of(value)}")
            elif argument.kind == "dynamic_shared_pointer":
                self.values[index] = self._allocate_lds(argument, value, what)
            elif argument.kind == "by_value":
                self.values[index] = value_bytes(argument, value, what)
            else:
                raise Error(f"{what} is of the kind '{argument.kind}', which cannot be passed")
        self._place(self._contiguous(arrays), memory)

    def write_back(self) -> None:
        for original, copy in self._copies:
            if original.flags.writeable:
                original[...] = copy
        if self._resources:
            self._resources.write_back()

    def _allocate_lds(self, argument: Argument, value: Any, what: str) -> bytes:
        if not isinstance(value, Local):
            raise Error(f"{what} is a pointer to LDS and needs Local(nbytes), not {_kind_of(value)}")
        # The metadata may understate the alignment, which is at most that of the widest LDS access.
        start = self.lds_end + -self.lds_end % max(argument.pointee_align or 1, 16)
        self.lds_end = start + whole_number(value.nbytes, f"the size of {what}")
        return (start % (1 << 32)).to_bytes(4, "little")

    def _contiguous(self, arrays: dict[int, Array]) -> dict[int, Array]:
        """The kernel sees an array's elements in C order. If they do not lie that way, it works on a copy."""
        result = dict(arrays)
        for index, array in arrays.items():
            if not array.dtype.isnative:
                raise Error(f"{self._names[index]} is big-endian, but the GPU is little-endian")
            if array.flags.c_contiguous or result[index] is not array:
                continue
            copy = array.copy()
            copy.flags.writeable = array.flags.writeable
            self._copies.append((array, copy))
            for other, candidate in arrays.items():
                if candidate.__array_interface__ == array.__array_interface__:
                    result[other] = copy
                elif np.shares_memory(array, candidate):
                    names = f"{self._names[index]} is not contiguous and overlaps {self._names[other]}"
                    raise Error(f"{names}; pass contiguous arrays")
        return result

    def _place(self, arrays: dict[int, Array], memory: Memory) -> None:
        """Arrays that overlap become one buffer, so that they alias in the kernel as they do here."""
        spans = {index: range(*byte_bounds(array)) if array.size else range(0) for index, array in arrays.items()}
        clusters: list[list[int]] = []
        end = 0
        for index in sorted(spans, key=lambda index: spans[index].start):
            if spans[index].start >= end:
                clusters.append([])
            clusters[-1].append(index)
            end = max(end, spans[index].stop)
        for cluster in sorted(clusters):  # By position in the call, so that addresses are the same in every run.
            start, stop = spans[cluster[0]].start, max(spans[index].stop for index in cluster)
            writable = [index for index in cluster if arrays[index].flags.writeable]
            if writable and not arrays[cluster[0]].flags.writeable:
                data = _bytes_around(arrays[writable[0]], spans[writable[0]].start - start, stop - start)
            else:
                data = _bytes_around(arrays[cluster[0]], 0, stop - start)
            name = " and ".join(self._names[index] for index in sorted(cluster))
            # A kernel may be compiled on the promise that one array is aligned, though another starts before it.
            address = memory.reserve(stop - start) + (start % _PROMISED_ALIGNMENT if len(cluster) > 1 else 0)
            memory.add(name, data, [range(spans[i].start - start, spans[i].stop - start) for i in writable], address)
            for index in cluster:
                self.values[index] = (address + spans[index].start - start).to_bytes(8, "little")


def _bytes_around(array: Array, before: int, length: int) -> Array:
    """A view of `length` bytes that starts `before` bytes ahead of the array. Other arrays own the rest."""
    own = array.reshape(-1).view(np.uint8)
    if length == len(own):
        return own
    return as_strided(as_strided(own, (before + 1,), (-1,))[before:], (length,), (1,))


def _name(index: int, argument: Argument) -> str:
    return f"argument {index}" + (f" ('{argument.name}')" if argument.name else "")


def _kind_of(value: Any) -> str:
    return f"an array of {value.dtype}" if isinstance(value, np.ndarray) else type(value).__name__
