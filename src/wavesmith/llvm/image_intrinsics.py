"""The image intrinsics. There are a thousand, so their signatures are worked out from their names."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Final, NamedTuple

_PREFIX: Final = "amdgcn.image."
# In the order of the hardware's numbers for them, each with its coordinates and the dimensions that have gradients.
DIMS: Final = {
    "1d": (1, 1), "2d": (2, 2), "3d": (3, 3), "cube": (3, 2), "1darray": (2, 1), "2darray": (3, 2),
    "2dmsaa": (3, 0), "2darraymsaa": (4, 0),
}  # fmt: skip
ADDRESS_ROLES: Final = ("offset", "bias", "compare", "gradient", "coordinate")

_INTEGER_ATOMICS: Final = "swap|cmpswap|add|sub|[su]min|[su]max|and|or|xor|inc|dec"
_FLOAT_ATOMICS: Final = r"fmin|fmax|(?:add|min|max)\.flt|pk\.add\.b?f16"
_LEVEL: Final = r"\.l|\.lz|(?:\.b)?(?:\.cl)?"
_PLAIN_DIMS: Final = "[123]d|cube|[12]darray"
_NAMES: Final = (
    rf"(sample)((?:\.c)?(?:{_LEVEL}|\.c?d(?:\.cl)?)(?:\.o)?)\.({_PLAIN_DIMS})(?:\.nortn)?",
    rf"(gather4)((?:\.c)?(?:{_LEVEL})(?:\.o)?)\.(2d|cube|2darray)",
    rf"(getlod)()\.({_PLAIN_DIMS})",
    rf"(load|store)(\.mip)\.({_PLAIN_DIMS})",
    rf"(load|store|getresinfo)()\.({'|'.join(DIMS)})",
    r"(msaa\.load)(\.x|)\.(2dmsaa|2darraymsaa)",
    rf"(atomic)(\.(?:{_INTEGER_ATOMICS}|{_FLOAT_ATOMICS}))\.({'|'.join(DIMS)})",
)


class ImageIntrinsic(NamedTuple):
    verb: str  # sample, gather4, getlod, load, store, getresinfo, msaa.load or atomic.
    options: tuple[str, ...]  # The rest of its name, up to the dimension.
    dim: str
    has_result: bool

    @property
    def has_sampler(self) -> bool:
        return self.verb in ("sample", "gather4", "getlod")

    @property
    def has_implicit_derivatives(self) -> bool:
        return self.has_sampler and not {"l", "lz", "d", "cd"}.intersection(self.options)

    @property
    def roles(self) -> list[str]:
        """What each argument is. A level, a level of detail or its clamp counts as a last coordinate."""
        options, (coordinates, dimensions) = self.options, DIMS[self.dim]
        counts = {
            "data": (self.verb in ("store", "atomic")) + ("cmpswap" in options),
            "dmask": self.verb != "atomic",
            "offset": "o" in options,
            "bias": "b" in options,
            "compare": "c" in options,
            "gradient": 2 * dimensions * ("d" in options or "cd" in options),
            "coordinate": 1 if self.verb == "getresinfo" else coordinates + len({"mip", "l", "cl"} & {*options}),
            "image": 1,
            "sampler": self.has_sampler,
            "unorm": self.has_sampler,
            "status": 1,
            "policy": 1,
        }
        return [role for role, count in counts.items() for _ in range(count)]

    @property
    def signature(self) -> str:
        """The intrinsic's signature, in the notation of `intrinsic_table`."""
        data = "T"
        if self.verb == "atomic" and self.options != ("swap",):
            data = "F" if re.fullmatch(_FLOAT_ATOMICS, ".".join(self.options)) else "J"
        elif self.verb in ("store", "getresinfo"):
            data = "F"
        types = {
            "data": data, "dmask": "#i32", "offset": "i32", "bias": "H", "compare": "f32", "gradient": "H",
            "coordinate": "G" if self.has_sampler else "I", "image": "V", "sampler": "v4i32", "unorm": "#i1",
            "status": "#i32", "policy": "#i32",
        }  # fmt: skip
        return f"{data * self.has_result}({', '.join(types[role] for role in self.roles)})"


@lru_cache(maxsize=4096)
def image_intrinsic(family: str) -> ImageIntrinsic | None:
    if family.startswith(_PREFIX):
        for pattern in _NAMES:
            if parts := re.fullmatch(pattern, family[len(_PREFIX) :]):
                verb, options, dim = parts.groups()
                has_result = verb != "store" and not family.endswith(".nortn")
                return ImageIntrinsic(verb, tuple(options.split(".")[1:]), dim, has_result)
    return None
