"""Every failure that an input can cause."""

from __future__ import annotations

from wavesmith.location import Location


class Error(Exception):
    """Something is wrong with an input: a source, a code object, an option or a launch."""


class CompileError(Error):
    """IR or assembly that is malformed, or that wavesmith cannot compile correctly."""

    def __init__(self, message: str, location: Location) -> None:
        super().__init__(message, location)
        self.message = message
        self.location = location
        self.source_line: str | None = None  # The text at `location`, set by whoever holds the source.

    def __str__(self) -> str:
        return f"{self.location}: error: {self.message}"


class KernelFault(Error):
    """A kernel did something illegal on the emulator."""
