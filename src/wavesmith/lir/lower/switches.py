"""The optimisations inside lowering that `disable` can switch off, as it does passes."""

from __future__ import annotations

from typing import Final

LOWERING_SWITCHES: Final[tuple[str, ...]] = ()
