"""tinygrad's LLVM IR renderer, with wavesmith behind it.

tinygrad keys its programs by the renderer's class, and sends its worker processes that class by name. So a class of our
own keeps the two compilers' results apart, and reaches the workers, where a patched method would do neither.
"""

from __future__ import annotations

from functools import wraps
from threading import Lock
from typing import Any, Final

from tinygrad import device
from tinygrad.renderer import llvmir
from tinygrad.runtime.support import compiler_llvm

import wavesmith
from wavesmith.integrations.fingerprint import fingerprint

_swapping: Final = Lock()


class WavesmithCompiler(device.Compiler):
    def __init__(self, arch: str) -> None:
        self.arch = arch
        super().__init__(f"compile_{fingerprint()}_{arch.encode().hex()}")  # It names a table in SQL.

    def compile(self, src: str) -> bytes:
        """The object is linked, because tinygrad's loader applies only one kind of relocation."""
        try:
            return bytes(wavesmith.compile(src, mcpu=self.arch, cu_mode=True))
        except wavesmith.Error as error:
            raise device.CompileError(str(error)) from error

    def disassemble(self, lib: bytes) -> None:
        print(wavesmith.load(lib).assembly)


class AMDLLVMRenderer(llvmir.AMDLLVMRenderer):
    """Renders for wavesmith. It has its base's name, from which tinygrad derives the LLVM in DEV=AMD:LLVM."""

    suffix = "wavesmith"  # Part of the key of the beam search's cache.

    def __init__(self, target: Any) -> None:
        with _swapping:  # The base class makes its compiler here, and that would load LLVM.
            original, compiler_llvm.AMDLLVMCompiler = compiler_llvm.AMDLLVMCompiler, WavesmithCompiler
            try:
                super().__init__(target)
            finally:
                compiler_llvm.AMDLLVMCompiler = original


def install() -> None:
    """Make tinygrad compile for AMD GPUs with wavesmith from now on, on devices that are already open too."""
    select = device.Compiled._select_renderer
    if select.__globals__ is globals():
        return

    @wraps(select)
    def select_wavesmith(compiled: Any) -> Any:
        if llvmir.AMDLLVMRenderer in compiled.renderers:
            others = [each for each in compiled.renderers if each is not llvmir.AMDLLVMRenderer]
            is_amd = compiled.device.partition(":")[0] == "AMD"  # The first is the default.
            compiled.renderers = [AMDLLVMRenderer, *others] if is_amd else [*others, AMDLLVMRenderer]
        return select(compiled)

    device.Compiled._select_renderer = select_wavesmith
