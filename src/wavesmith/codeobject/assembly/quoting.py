"""Names and strings in assembly text."""

from __future__ import annotations

import re
from typing import Final

from wavesmith.codeobject.assembly.statements import Text
from wavesmith.errors import Error
from wavesmith.terminal import printable

NAME: Final = r'(?:[A-Za-z_.$][A-Za-z0-9_.$]*|"(?:[^"\\]|\\.)*")'
_PLAIN_NAME: Final = re.compile(r"(?:[A-Za-z_]|\.[A-Za-z_])[A-Za-z0-9_.$]*")
_RESERVED: Final = re.compile(
    r"(?:[vsa]|acc|ttmp)(?:\d+(?:\.[lh])?)?|(?:vcc|exec|flat_scratch|xnack_mask|tba|tma)(?:_lo|_hi|z)?|m0|scc|null|off|pc"
    r"|src_\w+|(?:shared|private)_(?:base|limit)|lds_direct|pops_exiting_wave_id|abs|neg|sext|lit|lit64"
)
_ESCAPE: Final = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))", re.DOTALL)
_NAME_ESCAPE: Final = re.compile(rb'\\(?:(?!000)([0-3][0-7]{2})|(["\\]))')
_BEYOND_PLAIN_TEXT: Final = re.compile(r"[^\t\n -~]")
_CHARACTERS: Final = {b"b": b"\b", b"f": b"\f", b"n": b"\n", b"r": b"\r", b"t": b"\t", b'"': b'"', b"\\": b"\\"}


def is_reserved(name: str) -> bool:
    """Whether an operand with this name would be read as a register or a keyword."""
    return _RESERVED.fullmatch(name) is not None


def quote_name(name: str) -> str:
    if _PLAIN_NAME.fullmatch(name) and not is_reserved(name):
        return name
    if re.search(r"[\0\n\r]", name):
        raise Error(f"the name {name!r} cannot be written in assembly, which has no way to spell its line break")
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'


def unquote_name(text: str) -> str:
    if not text.startswith('"'):
        return text
    escaped = text[1:-1].encode("utf-8", "surrogateescape")
    name = _NAME_ESCAPE.sub(lambda match: match[2] or bytes([int(match[1], 8)]), escaped)
    return name.decode("utf-8", "surrogateescape")


def escape_unprintable(assembly: str) -> str:
    """Spell in octal what would drive a terminal. Only a quoted name can hold that, and `unquote_name` reads it."""
    return _BEYOND_PLAIN_TEXT.sub(lambda hit: hit[0] if hit[0].isprintable() else quote_string(hit[0])[1:-1], assembly)


def quote_string(text: str) -> str:
    data = text.encode("utf-8", "surrogateescape")
    return '"' + re.sub(rb'[^ -~]|["\\]', lambda match: b"\\%03o" % match[0][0], data).decode() + '"'


def unquote_string(string: Text) -> bytes:
    if not re.fullmatch(r'"(?:[^"\\]|\\[0-7bfnrt"\\]|\\[xX][0-9a-fA-F])*"', string.text):
        raise string.error("expected a string in double quotes, with C's escapes")
    return _ESCAPE.sub(_unescape, string.text[1:-1].encode("utf-8", "surrogateescape"))


def as_comment(text: str) -> str:
    return "// " + printable(text)


def _unescape(match: re.Match[bytes]) -> bytes:
    octal, hexadecimal, character = match.groups()
    if character is None:
        return bytes([(int(octal, 8) if octal else int(hexadecimal, 16)) & 0xFF])
    return _CHARACTERS[character]
