"""The arguments of a launch: NumPy arrays as Triton sees them, and everything as the emulator does."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator
from typing import Any, Final

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray
from triton.backends.driver import decompose_descriptor, expand_signature
from triton.runtime.jit import TensorWrapper

from wavesmith.errors import Error

_FLOATS: Final[dict[str, Any]] = {
    "fp16": np.float16, "bf16": bfloat16, "fp32": np.float32, "f32": np.float32, "fp64": np.float64,
}  # fmt: skip


class _Restorable(np.ndarray[Any, Any]):
    """An array with the methods by which the autotuner resets and restores a tensor."""

    def zero_(self) -> None:
        self[...] = 0

    def clone(self) -> NDArray[Any]:
        return self.copy()

    def copy_(self, other: NDArray[Any]) -> None:
        self[...] = other


class _Pointer(TensorWrapper):
    def __init__(self, array: NDArray[Any]) -> None:
        if not array.dtype.isnative or any(stride < 0 for stride in array.strides):
            raise Error("an array that is big-endian or has a negative stride cannot be passed to a Triton kernel")
        # Triton tells types apart by their hashes alone, and NumPy gives several 8-bit floats the same one.
        self.base, self.dtype, self.shape = array, array.dtype.name, array.shape

    def data_ptr(self) -> int:
        return int(self.base.ctypes.data)

    def ptr_range(self) -> int:
        return len(_memory_of(self))


def for_autotuner(value: Any) -> Any:
    return value.view(_Restorable) if isinstance(value, np.ndarray) else value


def for_jit(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _Pointer(value)
    if isinstance(value, tuple):
        items = map(for_jit, value)
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    return value.item() if isinstance(value, np.generic) else value


def for_emulator(types: Any, value: Any) -> Iterator[Any]:
    """The kernel's arguments that stand for one value of the JIT function's, or for a tuple of them."""
    if isinstance(types, tuple):
        for each, item in zip(types, value, strict=True):
            yield from for_emulator(each, item)
    elif types.startswith("tensordesc"):
        yield from for_emulator(tuple(expand_signature([types], None, "tensordesc")), decompose_descriptor(value))
    elif types.startswith("*"):
        yield None if value is None else _memory_of(value)
    elif types != "constexpr":
        yield _FLOATS[types](value) if types in _FLOATS else int(value)


def _memory_of(tensor: Any) -> NDArray[np.uint8]:
    """A tensor's bytes from its first element to its last. A kernel applies the strides, so it must see no copy."""
    tensor = tensor.base if isinstance(tensor, TensorWrapper) else tensor
    if isinstance(tensor, np.ndarray):
        start, item, strides, is_writable = tensor.ctypes.data, tensor.itemsize, tensor.strides, tensor.flags.writeable
    elif str(getattr(tensor, "device", None)) == "cpu":
        start, item, is_writable = tensor.data_ptr(), tensor.element_size(), True
        strides = tuple(item * stride for stride in tensor.stride())
    else:
        raise Error(f"a pointer on the emulator needs a NumPy array or a tensor on the CPU, not {tensor!r:.60}")
    if 0 in tensor.shape:
        return np.empty(0, np.uint8)
    size = item + sum((length - 1) * stride for length, stride in zip(tensor.shape, strides, strict=True))
    memory = np.frombuffer(memoryview((ctypes.c_uint8 * size).from_address(start)), np.uint8)
    memory.flags.writeable = is_writable
    return memory
