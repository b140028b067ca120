"""Runs a code object on the CPU and checks it."""

from wavesmith.emulator.arguments import Local
from wavesmith.emulator.launch import Run, emulate
from wavesmith.emulator.textures.image import Image
from wavesmith.emulator.textures.sampler import Sampler

__all__ = ["Image", "Local", "Run", "Sampler", "emulate"]
