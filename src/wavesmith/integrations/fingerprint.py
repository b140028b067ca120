"""A name for this very compiler, under which other tools can cache what it makes."""

from __future__ import annotations

import hashlib
from functools import cache
from pathlib import Path


@cache
def fingerprint() -> str:
    """A key for caches, made from the source because the version does not change between releases."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*")):
        if path.suffix in (".py", ".json"):
            digest.update(path.read_bytes())
    return f"wavesmith_{digest.hexdigest()[:16]}"
