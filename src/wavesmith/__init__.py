"""An AMD GPU compiler back end and emulator: LLVM IR in, code objects out."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any

from wavesmith.errors import CompileError, CompileWarning, Error, KernelFault

if TYPE_CHECKING:
    from wavesmith.codeobject.code import CodeObject
    from wavesmith.codeobject.loading import load
    from wavesmith.compiler import compile
    from wavesmith.emulator import Image, Local, Run, Sampler, emulate
    from wavesmith.emulator.shader import emulate_shader
    from wavesmith.emulator.shader_inputs import Buffer, Pointer
    from wavesmith.emulator.shader_run import ShaderRun
    from wavesmith.explainer.report import Report, explain
    from wavesmith.integrations.hip.launch import launch

__all__ = [
    "Buffer",
    "CodeObject",
    "CompileError",
    "CompileWarning",
    "Error",
    "Image",
    "KernelFault",
    "Local",
    "Pointer",
    "Report",
    "Run",
    "Sampler",
    "ShaderRun",
    "compile",
    "emulate",
    "emulate_shader",
    "explain",
    "launch",
    "load",
]

# Each is imported on first use: compiling never pays for NumPy, nor emulating for the compiler.
_HOMES = {
    "CodeObject": "wavesmith.codeobject.code",
    "load": "wavesmith.codeobject.loading",
    "compile": "wavesmith.compiler",
    "Image": "wavesmith.emulator",
    "Sampler": "wavesmith.emulator",
    "Local": "wavesmith.emulator",
    "Run": "wavesmith.emulator",
    "emulate": "wavesmith.emulator",
    "emulate_shader": "wavesmith.emulator.shader",
    "Buffer": "wavesmith.emulator.shader_inputs",
    "Pointer": "wavesmith.emulator.shader_inputs",
    "ShaderRun": "wavesmith.emulator.shader_run",
    "launch": "wavesmith.integrations.hip.launch",
    "Report": "wavesmith.explainer.report",
    "explain": "wavesmith.explainer.report",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'wavesmith' has no attribute '{name}'")
    value = globals()[name] = getattr(import_module(_HOMES[name]), name)
    return value


def __dir__() -> list[str]:
    return __all__
