"""Reading inputs, and telling their kinds apart. `-` stands for a standard stream."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Final

from wavesmith.codeobject import elf
from wavesmith.input_files import read_file, read_stream, refuse_wide_text
from wavesmith.sources import Sources

STREAM: Final = "-"
_ASSEMBLY_DIRECTIVE: Final = rb"(?m)^(\xef\xbb\xbf)?[ \t]*\.(amdhsa_kernel|amdgcn_target)\s"


def display_name(source: str) -> str:
    return "<stdin>" if source == STREAM else source


def read_input(source: str, sources: Sources) -> bytes:
    """Read a command's main input, and record it in `sources`."""
    try:
        data = read_stream(sys.stdin.buffer) if source == STREAM else read_file(source)
    except OSError as error:
        error.filename = display_name(source)
        raise
    refuse_wide_text(data, display_name(source))
    if source != STREAM:
        sources.add_main_file(source)
    if is_code_object(data):
        sources.add_object(data)
    elif is_assembly(source, data):
        sources.add_text(display_name(source), data)
    return data


def path_or_content(source: str, data: bytes) -> Path | bytes:
    """What to compile. A regular file goes by its path, which messages and clang need; a pipe cannot be read again."""
    return Path(source) if source != STREAM and os.path.isfile(source) else data


def is_code_object(data: bytes) -> bool:
    return data.startswith(elf.MAGIC)


def is_assembly(source: str, data: bytes) -> bool:
    if is_code_object(data):
        return False
    return source.lower().endswith((".s", ".asm")) or bool(re.search(_ASSEMBLY_DIRECTIVE, data))
