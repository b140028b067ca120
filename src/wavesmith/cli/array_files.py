"""Arrays in `.npy` files.

The format has no name for the types of ml_dtypes, such as bfloat16. An array of one is stored as records with a single
field, which is named after the type and holds its bits, so that NumPy alone can open the file too.
"""

from __future__ import annotations

from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any, Final

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from wavesmith.errors import Error

_ML_TYPES: Final[list[np.dtype[Any]]] = [
    np.dtype(each) for each in vars(ml_dtypes).values() if isinstance(each, type) and issubclass(each, np.generic)
]
_STORED_AS: Final = {dtype.name: np.dtype([(dtype.name, f"<u{dtype.itemsize}")]) for dtype in _ML_TYPES}
_LOADED_AS: Final[dict[np.dtype[Any], np.dtype[Any]]] = {
    **{_STORED_AS[dtype.name]: dtype for dtype in _ML_TYPES},
    np.dtype("V2"): np.dtype(ml_dtypes.bfloat16),  # What `np.save` makes of it, and of no other type of that size.
}


def encode_array(array: NDArray[Any]) -> bytes:
    content = BytesIO()
    np.save(content, array.view(_STORED_AS.get(array.dtype.name, array.dtype)))
    return content.getvalue()


def load_array(path: Path) -> NDArray[Any]:
    """Little-endian and in C order, as the GPU will read it."""
    with path.open("rb") as file:
        try:
            stored = np.lib.format.read_array(file, allow_pickle=False)
        except (ValueError, SyntaxError, TokenError) as error:
            raise Error(f"{path}: not an array of numbers: {error}") from error
    array: NDArray[Any] = np.array(stored, stored.dtype.newbyteorder("<"), order="C")
    return array.view(_LOADED_AS.get(array.dtype, array.dtype))
