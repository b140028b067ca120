"""Make users' text safe to print: a name or a source line must not drive the terminal."""

from __future__ import annotations


def printable(text: str) -> str:
    """One line, with ? for each character that a terminal would obey or hide. Tabs stay."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\t" else "?" for char in text)


def printable_lines(text: str) -> str:
    """As `printable`, but the line breaks stay."""
    return "\n".join(map(printable, text.replace("\r\n", "\n").split("\n")))
