"""The processors, as rows that name their generation. Code asks for a fact, for an erratum, or for an operation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Final, NamedTuple, TypeVar

from wavesmith.errors import Error
from wavesmith.isa.generations import facts
from wavesmith.isa.generations.caches import CacheRules
from wavesmith.isa.generations.cdna import CDNA1, CDNA2, CDNA3, CDNA4
from wavesmith.isa.generations.gcn import GCN1, GCN2, GCN3, GCN5
from wavesmith.isa.generations.rates import FAST_DOUBLES, SLOW_DOUBLES
from wavesmith.isa.generations.rdna import RDNA1, RDNA2, RDNA3, RDNA3_5, RDNA4

Entry = TypeVar("Entry")


class Processor(
    facts.Registers, facts.SpecialRegisters, facts.Encodings, facts.Syntax, facts.Arithmetic, facts.Matrices,
    facts.Memory, facts.Scratch, facts.DataShare, facts.Buffers, facts.Images, facts.Launch, facts.Shaders, facts.Waits,
    facts.Timing,
):  # fmt: skip
    """The facts of a generation, copied so that each is one attribute away, with this processor's departures."""

    name: str
    elf_machine: int  # EF_AMDGPU_MACH
    generation: facts.Generation
    family: str  # Shares an opcode table.
    marketing_name: str
    members: tuple[str, ...]  # Of a generic target: the processors that run its code, its model first.
    lacks: tuple[str, ...]  # Operations with any of these in their names are left out of its model's table.

    def __init__(self, name: str, elf_machine: int, generation: facts.Generation, family: str, /, **departures: object):
        known = vars(self)
        known.update(marketing_name=generation.name, members=(), lacks=())
        for part in vars(generation).values():
            if isinstance(part, facts.Record):
                known.update(vars(part))
        if unknown := [fact for fact in departures if fact not in known]:
            raise TypeError(f"{name} states {', '.join(unknown)}, which no generation has")
        known.update(departures, name=name, elf_machine=elf_machine, generation=generation, family=family)

    def __repr__(self) -> str:
        return f"<Processor {self.name}>"

    def __reduce__(self) -> tuple[Callable[[str], Processor], tuple[str]]:
        """Pickle by name. There is one object for each processor, so that comparing and hashing go by identity."""
        return find_processor, (self.name,)

    @property
    def is_generic(self) -> bool:
        return bool(self.members)

    @property
    def first_ttmp(self) -> int:
        """The operand code of ttmp0."""
        return 112 if self.has_trap_address_registers else 108

    @property
    def model(self) -> Processor:
        """The real processor whose opcode table and version numbers it has."""
        return PROCESSORS[self.members[0]] if self.members else self

    @property
    def hardware(self) -> list[Processor]:
        """The real processors that its code runs on."""
        return [PROCESSORS[member] for member in self.members] or [self]


def _alike(
    machines: dict[str, int], generation: facts.Generation, family: str, **departures: object
) -> list[Processor]:
    return [Processor(name, machine, generation, family, **departures) for name, machine in machines.items()]


_FAST_FLOATS: Final = {"has_fast_fma": True, "slowdowns": FAST_DOUBLES}
_FEWER_VGPRS: Final = {"simd_vgprs": 1024, "vgpr_granule": 16}
_PROCESSORS: Final = (
    Processor("gfx600", 0x20, GCN1, "gfx600", **_FAST_FLOATS),
    *_alike({"gfx601": 0x21, "gfx602": 0x3A}, GCN1, "gfx600"),
    *_alike({"gfx700": 0x22, "gfx704": 0x26}, GCN2, "gfx700"),
    Processor("gfx701", 0x23, GCN2, "gfx700", **_FAST_FLOATS),
    Processor("gfx702", 0x24, GCN2, "gfx700", lds_banks=16, has_fast_fma=True, slowdowns=SLOW_DOUBLES),
    *_alike({"gfx703": 0x25, "gfx705": 0x3B}, GCN2, "gfx700", lds_banks=16),
    Processor("gfx801", 0x28, GCN3, "gfx803", has_xnack=True, **_FAST_FLOATS),
    *_alike({"gfx802": 0x29, "gfx805": 0x3C}, GCN3, "gfx803", sgpr_limit=96),
    Processor("gfx803", 0x2A, GCN3, "gfx803"),
    Processor("gfx810", 0x2B, GCN3, "gfx810", lds_banks=16, has_xnack=True, has_unpacked_d16=False),
    *_alike({"gfx900": 0x2C, "gfx902": 0x2D, "gfx909": 0x31, "gfx90c": 0x32}, GCN5, "gfx900"),
    Processor("gfx904", 0x2E, GCN5, "gfx904"),
    Processor("gfx906", 0x2F, GCN5, "gfx906", has_sramecc=True, slowdowns=FAST_DOUBLES),
    Processor("gfx908", 0x30, CDNA1, "gfx908"),
    Processor("gfx90a", 0x3F, CDNA2, "gfx90a"),
    Processor("gfx942", 0x4C, CDNA3, "gfx942"),
    Processor("gfx950", 0x4F, CDNA4, "gfx950"),
    Processor("gfx1010", 0x33, RDNA1, "gfx1010"),
    *_alike({"gfx1011": 0x34, "gfx1012": 0x35}, RDNA1, "gfx1011"),
    Processor("gfx1013", 0x42, RDNA1, "gfx1013"),
    *_alike({"gfx1030": 0x36, "gfx1031": 0x37, "gfx1032": 0x38, "gfx1033": 0x39}, RDNA2, "gfx1030"),
    *_alike({"gfx1034": 0x3E, "gfx1035": 0x3D, "gfx1036": 0x45}, RDNA2, "gfx1030"),
    *_alike({"gfx1100": 0x41, "gfx1101": 0x46}, RDNA3, "gfx1100"),
    *_alike({"gfx1102": 0x47, "gfx1103": 0x44}, RDNA3, "gfx1100", **_FEWER_VGPRS),
    *_alike({"gfx1150": 0x43, "gfx1152": 0x55, "gfx1153": 0x58}, RDNA3_5, "gfx1150", **_FEWER_VGPRS),
    Processor("gfx1151", 0x4A, RDNA3_5, "gfx1150"),
    *_alike({"gfx1200": 0x48, "gfx1201": 0x4E}, RDNA4, "gfx1200"),
)
PROCESSORS: Final = {each.name: each for each in sorted(_PROCESSORS, key=lambda each: int(each.name[3:], 16))}
GENERATIONS: Final = tuple(dict.fromkeys(processor.generation for processor in _PROCESSORS))

# Each has the least of its members' resources, and all of their hazards and errata.
_GENERIC_TARGETS: Final = (
    Processor(
        "gfx9-generic", 0x51, GCN5, "gfx9-generic", lacks=("_mix",),
        members=("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    ),
    Processor(
        "gfx9-4-generic", 0x5F, CDNA3, "gfx9-4-generic", marketing_name="CDNA3, 4", lacks=("fp8", "bf8", "xf32"),
        members=("gfx942", "gfx950"), matrix_passes=CDNA4.matrices.matrix_passes,
    ),
    Processor("gfx10-1-generic", 0x52, RDNA1, "gfx1010", members=("gfx1010", "gfx1011", "gfx1012", "gfx1013")),
    Processor("gfx10-3-generic", 0x53, RDNA2, "gfx1030", members=tuple(f"gfx103{digit}" for digit in range(7))),
    Processor(
        "gfx11-generic", 0x54, RDNA3, "gfx1100", marketing_name="RDNA3, 3.5", **_FEWER_VGPRS,
        members=("gfx1103", "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    ),
    Processor("gfx12-generic", 0x59, RDNA4, "gfx1200", members=("gfx1200", "gfx1201")),
)  # fmt: skip
ALL_PROCESSORS: Final = PROCESSORS | {processor.name: processor for processor in _GENERIC_TARGETS}

# The names of the chips, which LLVM and Mesa also use.
_CODE_NAMES: Final = {
    "tahiti": "gfx600", "pitcairn": "gfx601", "verde": "gfx601", "hainan": "gfx602", "oland": "gfx602",
    "kaveri": "gfx700", "hawaii": "gfx701", "kabini": "gfx703", "mullins": "gfx703", "bonaire": "gfx704",
    "carrizo": "gfx801", "iceland": "gfx802", "tonga": "gfx802", "fiji": "gfx803", "polaris10": "gfx803",
    "polaris11": "gfx803", "tongapro": "gfx805", "stoney": "gfx810",
}  # fmt: skip


def find_processor(name: str) -> Processor:
    name = _CODE_NAMES.get(name, name)
    if name not in ALL_PROCESSORS:
        from wavesmith.isa.r600.processors import CHIPS

        if name in CHIPS:
            raise Error(f"this needs a GCN, CDNA or RDNA processor, and {name} is of the R600 family")
        raise Error(f"unknown processor '{name}'; the known ones are {', '.join([*ALL_PROCESSORS, *CHIPS])}")
    return ALL_PROCESSORS[name]


def for_every_generation(table: dict[facts.Generation, Entry]) -> dict[facts.Generation, Entry]:
    """Check that a table is complete, as its module is imported. Such tables hold code, which records do not import."""
    if missing := [generation.name for generation in GENERATIONS if generation not in table]:
        raise LookupError(f"this table has no entry for {', '.join(missing)}")
    return table


class Target(NamedTuple):
    """A processor and the way that it is set up. None stands for code that runs with the feature on or off."""

    processor: Processor
    wave_size: int
    xnack: bool | None = None
    sramecc: bool | None = None
    cu_mode: bool = False  # With `has_wgp_mode`: a work-group stays on one compute unit.
    tg_split: bool = False  # With `has_tg_split`: a work-group's waves may run on different compute units.

    @property
    def cache_rules(self) -> CacheRules:
        return self.processor.generation.caches[self.cu_mode or self.tg_split]

    @property
    def splits_waves(self) -> bool:
        """Whether another wave of the work-group can run between the two halves of an access."""
        return self.processor.has_wgp_mode and self.wave_size == 64 and not self.cu_mode

    @property
    def may_replay(self) -> bool:
        """Whether a page fault can make memory instructions run twice."""
        return self.processor.has_xnack and self.xnack is not False
