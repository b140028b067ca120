"""Which back end a compilation needs. That must be known before parsing, because pointers are narrower on R600."""

from __future__ import annotations

import re
from typing import Final

from wavesmith.options import Options

_TRIPLE: Final = r'(?m)^\ufeff?[ \t]*target\s+triple\s*=\s*"([^"]+)"'
_PROCESSOR: Final = r'"target-cpu"\s*=\s*"([^"]+)"'


def is_r600_chip(name: str) -> bool:
    if name.startswith("gfx"):
        return False
    from wavesmith.isa.r600.processors import CHIPS

    return name in CHIPS


def is_for_r600(source: str | bytes, options: Options) -> bool:
    """Tell from the options, or else from the IR's triple or its first target-cpu."""
    if options.triple is not None and options.triple.startswith("r600"):
        return True
    if options.mcpu is not None:
        return is_r600_chip(options.mcpu)
    text = source if isinstance(source, str) else source.decode(errors="replace")
    if triple := re.search(_TRIPLE, text):
        return triple[1].startswith("r600")
    processor = re.search(_PROCESSOR, text)
    return processor is not None and is_r600_chip(processor[1])
