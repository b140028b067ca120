"""Runs a code object on the CPU and checks it."""

from wavesmith.emulator.arguments import Local
from wavesmith.emulator.launch import Run, emulate

__all__ = ["Local", "Run", "emulate"]
