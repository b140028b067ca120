"""LLVM bitcode as input. llvmlite turns it into text, and does nothing else."""

from __future__ import annotations

from wavesmith.errors import CompileError
from wavesmith.location import Location


def bitcode_to_text(data: bytes, file: str) -> bytes:
    try:
        from llvmlite import binding
    except ImportError:
        problem = "reading LLVM bitcode needs llvmlite: pip install 'wavesmith[bitcode]'"
        raise CompileError(problem, Location(file, 1)) from None
    try:
        return str(binding.parse_bitcode(data, binding.create_context())).encode()
    except RuntimeError as error:
        problem = f"LLVM {binding.llvm_version_info[0]} cannot read this bitcode: {' '.join(str(error).split())}"
        raise CompileError(problem, Location(file, 1)) from None
