"""Makes sure that no modifier is dropped: a binder has taken each bit of it, or it cannot change a result."""

from __future__ import annotations

from typing import Final

from wavesmith.emulator.fault import Unsupported
from wavesmith.emulator.instructions.site import Site

_CACHE_POLICY: Final = "the vector caches are not modelled"
_STATUS: Final = "it asks whether a texel was missing, and none ever is"
_WAIT: Final = "each instruction finishes before the next, and the check for missing waits reads the instruction itself"

# The modifiers that change no result on any opcode, each with the reason.
WITHOUT_EFFECT: Final = {
    **dict.fromkeys(("glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "th", "scope"), _CACHE_POLICY),
    **dict.fromkeys(("tfe", "lwe"), _STATUS),
    **dict.fromkeys(("wait_exp", "wait_vdst", "wait_vm_vsrc"), _WAIT),
    "code": "the hardware ignores the immediate of s_endpgm",
    "vaddr_dwords": "it is not in the bytes, and the resource decides the length of the address",
}


def refuse_dropped_modifiers(site: Site) -> None:
    """Call it once the instruction is bound."""
    instruction = site.instruction
    for name, value in instruction.modifiers.items():
        field = instruction.opcode.forms[instruction.encoding].modifiers.get(name)
        changed = (value ^ field.default) & field.value_mask if field else value
        if changed & ~site.taken.get(name, 0) and name not in WITHOUT_EFFECT:
            raise Unsupported(f"this instruction with {name}={value}")
