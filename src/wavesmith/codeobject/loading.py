"""`wavesmith.load`, for either kind of code object."""

import os

from wavesmith.codeobject.code import CodeObject
from wavesmith.codeobject.elf import is_32_bit
from wavesmith.codeobject.reader import read_object
from wavesmith.errors import Error
from wavesmith.input_files import read_file


def load(source: bytes | bytearray | memoryview | str | os.PathLike[str]) -> CodeObject:
    """Read a code object, linked or relocatable, from its content or its path."""
    if isinstance(source, bytes | bytearray | memoryview):
        data = bytes(source)
        if is_32_bit(data):
            from wavesmith.codeobject.r600.code import load_object  # It would slow the start of every other use.

            return load_object(data)
        return CodeObject(read_object(data), data)
    try:
        return load(read_file(source))
    except OSError as error:
        raise Error(f"{os.fspath(source)}: {error.strerror}") from error
    except Error as error:
        raise Error(f"{os.fspath(source)}: {error}") from error
