"""The processors, as data. Code asks for a feature, for an erratum, or whether the opcode table has an operation."""

from __future__ import annotations

from typing import Final, NamedTuple

from wavesmith.errors import Error


class Processor(NamedTuple):
    name: str
    elf_machine: int  # EF_AMDGPU_MACH
    architecture: str  # Shares instruction layouts, descriptor fields and the memory model: gfx9, gfx942 ...
    family: str  # Shares an opcode table.
    marketing_name: str
    wave_sizes: tuple[int, ...]  # The first is the default.

    sgprs: int  # Addressable by one wave, VCC and its kin aside.
    simd_sgprs: int  # 0 where SGPRs never limit occupancy.
    simd_vgprs: int  # At the default wave size, as is the granule.
    vgpr_granule: int
    max_waves: int  # On one SIMD.
    simd_lanes: int  # Those that one pass of a vector instruction computes.
    lds_bytes: int  # For one work-group.
    shared_lds_bytes: int  # For all the work-groups on four SIMDs.
    constant_bus_limit: int  # The SGPRs and literals that one vector instruction may read.
    global_offset_bits: int  # Signed; a flat access uses only the positive half. 0 where flat accesses have no offset.
    scalar_offset_bits: int  # With a sign, of the offset in bytes. The field says whether it may be negative.

    flat_scratch: int | None = None  # The operand code of FLAT_SCRATCH, where it has one. XNACK_MASK follows 102.
    sgpr_limit: int = 108  # The most that a kernel may ask for, with VCC and its kin.
    sgpr_granule: int = 1  # In the occupancy that llc prints.
    lds_banks: int = 32
    members: tuple[str, ...] = ()  # Of a generic target: the processors that run its code, its model first.
    lacks: tuple[str, ...] = ()  # Operations with any of these in their names are left out of its model's table.

    has_agprs: bool = False
    has_unified_vgprs: bool = False  # AGPRs follow the VGPRs in one file.
    has_xnack: bool = False
    has_sramecc: bool = False
    has_vop3_literal: bool = False
    has_true16: bool = False  # Short encodings of 16-bit operations use a VGPR number's top bit to choose a half.
    has_null_register: bool = False
    has_signed_scratch_addresses: bool = False  # The registers of a scratch access may hold negative numbers.
    has_packed_workitem_ids: bool = True  # All three arrive in v0.
    has_architected_scratch: bool = True  # The hardware sets up scratch; no descriptor or wave offset is passed.
    has_architected_sgprs: bool = False  # Work-group ids arrive in TTMP registers.
    has_kernarg_preload: bool = False
    has_wgp_mode: bool = False
    has_ieee_mode: bool = True
    has_images: bool = True
    has_ocp_fp8: bool = False  # The standard 8-bit floats, not CDNA3's earlier ones with a single NaN and zero.
    has_slow_doubles: bool = False  # They run at a sixteenth of the rate of singles.
    has_buffer_element_size: bool = False  # A descriptor gives that of a swizzled buffer, and scratch is range-checked.
    has_buffer_range_modes: bool = False  # A buffer descriptor chooses its range check and its swizzle's element.
    has_wave_id_in_group_info: bool = False  # The work-group information SGPR has the wave's number too.
    has_wide_cycle_counter: bool = False  # SHADER_CYCLES has 64 bits in two registers, not 20 in one.
    has_split_wave64: bool = False  # A wave64 runs as two halves, and a permute through LDS stays within each.
    has_repeated_wmma_inputs: bool = False  # Every 16 lanes hold all of A and B.
    has_dual_move_port: bool = False  # The second of two paired moves reads through the third port.
    has_fast_fma: bool = True  # v_fma_f32 runs at the full rate.
    has_aperture_registers: bool = True  # Otherwise the queue and the hidden arguments say where the apertures are.
    has_unaligned_global_access: bool = True
    has_unaligned_lds_access: bool = True
    has_triple_accesses: bool = True  # Of three dwords. LLVM assembles them for GCN1, which lacks them.
    has_wide_flat_scratch_access: bool = True  # A flat access to scratch may be wider than a dword.
    has_single_lane_gds: bool = False  # An access to GDS serves only the first active lane.
    replays_gws: bool = True  # The hardware repeats a wave synchronisation that was refused.
    has_full_trig_range: bool = True  # v_sin and v_cos take more than 256 turns.
    has_flushing_min_max: bool = True  # They obey the denormal mode.
    has_ungated_omod: bool = False  # omod applies whatever the denormal mode.
    has_absolute_dot_addend: bool = False  # In a dot product, neg_hi takes the absolute value of the addend.
    has_scc_on_equal_max: bool = False  # s_max sets SCC when its sources are equal.
    keeps_dot_denormals: bool = False  # Otherwise v_dot2_f32_* flushes denormal singles and bfloats in every mode.
    flushes_half_factors: bool = False  # Dot products and MFMAs of halves or bfloats have no denormals at all.
    has_null_carries: bool = False  # A carry that nothing reads may go to the null register.
    has_fast_cmpx: bool = False  # v_cmpx writes exec alone, and needs no wait after a scalar read of it.
    needs_lds_limit: bool = False  # M0 bounds every LDS address.
    has_inverse_two_pi: bool = True  # Among the inline constants.
    has_trap_address_registers: bool = False  # TBA and TMA are operands, and there are 12 TTMPs, not 16.
    has_unpacked_d16: bool = False  # Each 16-bit component of a formatted or image access has a VGPR of its own.
    has_g16: bool = False  # Opcodes of their own take 16-bit gradients; before them, a16 halves gradients too.
    keeps_high_half: bool = False  # Every 16-bit result leaves the rest of its VGPR alone.
    needs_aligned_vgprs: bool = False  # A tuple starts at an even register.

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


_GCN5: Final = Processor(
    "gfx900", 0x2C, "gfx9", "gfx900", "GCN5", (64,),
    sgprs=102, simd_sgprs=800, simd_vgprs=256, vgpr_granule=4, max_waves=10, simd_lanes=16,
    lds_bytes=64 << 10, shared_lds_bytes=64 << 10, constant_bus_limit=1, global_offset_bits=13, scalar_offset_bits=21,
    flat_scratch=102, has_xnack=True, has_packed_workitem_ids=False, has_architected_scratch=False,
    has_slow_doubles=True,
)  # fmt: skip
_GCN3: Final = _GCN5._replace(
    name="gfx803", elf_machine=0x2A, architecture="gfx8", family="gfx803", marketing_name="GCN3, 4",
    replays_gws=False,
    global_offset_bits=0, has_xnack=False, has_aperture_registers=False, has_trap_address_registers=True,
    has_unpacked_d16=True, has_fast_fma=False, has_full_trig_range=False, has_flushing_min_max=False,
    needs_lds_limit=True, has_unaligned_lds_access=False,
    has_wide_flat_scratch_access=False, has_buffer_element_size=True,
)  # fmt: skip
_GCN2: Final = _GCN3._replace(
    name="gfx700", elf_machine=0x22, architecture="gfx7", family="gfx700", marketing_name="GCN2",
    sgprs=104, sgpr_limit=104, simd_sgprs=512, sgpr_granule=8, flat_scratch=104, scalar_offset_bits=11,
    has_inverse_two_pi=False, has_unpacked_d16=False,
)  # fmt: skip
_GCN1: Final = _GCN2._replace(
    name="gfx601", elf_machine=0x21, architecture="gfx6", family="gfx600", marketing_name="GCN1",
    lds_bytes=32 << 10, shared_lds_bytes=32 << 10, flat_scratch=None,
    has_unaligned_global_access=False,
    has_triple_accesses=False,
)  # fmt: skip
_VEGA20: Final = _GCN5._replace(
    name="gfx906", elf_machine=0x2F, family="gfx906", has_sramecc=True, has_slow_doubles=False
)
_CDNA1: Final = _VEGA20._replace(
    name="gfx908", elf_machine=0x30, family="gfx908", marketing_name="CDNA1", has_agprs=True
)
_CDNA2: Final = _CDNA1._replace(
    name="gfx90a", elf_machine=0x3F, architecture="gfx90a", family="gfx90a", marketing_name="CDNA2",
    simd_vgprs=512, vgpr_granule=8, max_waves=8,
    has_unified_vgprs=True, has_packed_workitem_ids=True, has_kernarg_preload=True, needs_aligned_vgprs=True,
    flushes_half_factors=True,
)  # fmt: skip
_CDNA3: Final = _CDNA2._replace(
    name="gfx942", elf_machine=0x4C, architecture="gfx942", family="gfx942", marketing_name="CDNA3",
    has_architected_scratch=True, has_images=False, flushes_half_factors=False, has_scc_on_equal_max=True,
)  # fmt: skip
_CDNA4: Final = _CDNA3._replace(
    name="gfx950", elf_machine=0x4F, family="gfx950", marketing_name="CDNA4",
    lds_bytes=160 << 10, shared_lds_bytes=160 << 10, has_ocp_fp8=True,
)  # fmt: skip
_RDNA1: Final = Processor(
    "gfx1010", 0x33, "gfx10", "gfx1010", "RDNA1", (32, 64),
    sgprs=106, simd_sgprs=0, simd_vgprs=1024, vgpr_granule=8, max_waves=20, simd_lanes=32,
    lds_bytes=64 << 10, shared_lds_bytes=128 << 10, constant_bus_limit=2, global_offset_bits=12, scalar_offset_bits=21,
    has_xnack=True, has_vop3_literal=True, has_null_register=True, has_packed_workitem_ids=False,
    has_architected_scratch=False, has_wgp_mode=True, has_slow_doubles=True, has_buffer_range_modes=True,
    has_split_wave64=True, has_g16=True, keeps_high_half=True,
)  # fmt: skip
_RDNA2: Final = _RDNA1._replace(
    name="gfx1030", elf_machine=0x36, family="gfx1030", marketing_name="RDNA2", vgpr_granule=16, max_waves=16,
    has_xnack=False, has_wave_id_in_group_info=True,
    has_null_carries=True, has_fast_cmpx=True,
)  # fmt: skip
_RDNA3: Final = _RDNA2._replace(
    name="gfx1101", elf_machine=0x46, architecture="gfx11", family="gfx1100", marketing_name="RDNA3",
    has_single_lane_gds=True,
    simd_vgprs=1536, vgpr_granule=24, global_offset_bits=13,
    has_true16=True, has_packed_workitem_ids=True, has_architected_scratch=True, has_repeated_wmma_inputs=True,
    has_absolute_dot_addend=True,
)  # fmt: skip
_SMALL_RDNA3: Final = _RDNA3._replace(name="gfx1103", elf_machine=0x44, simd_vgprs=1024, vgpr_granule=16)
_RDNA3_5: Final = _RDNA3._replace(
    name="gfx1151", elf_machine=0x4A, family="gfx1150", marketing_name="RDNA3.5",
    has_scc_on_equal_max=True,
)  # fmt: skip
_SMALL_RDNA3_5: Final = _RDNA3_5._replace(name="gfx1150", elf_machine=0x43, simd_vgprs=1024, vgpr_granule=16)
_RDNA4: Final = _RDNA3_5._replace(
    name="gfx1201", elf_machine=0x4E, architecture="gfx12", family="gfx1200", marketing_name="RDNA4",
    has_single_lane_gds=False,
    global_offset_bits=24, scalar_offset_bits=24,
    has_signed_scratch_addresses=True, has_architected_sgprs=True, has_ieee_mode=False, has_ocp_fp8=True,
    has_wide_cycle_counter=True, has_split_wave64=False, has_repeated_wmma_inputs=False,
    has_dual_move_port=True, has_ungated_omod=True, keeps_dot_denormals=True,
)  # fmt: skip


def _alike(model: Processor, **elf_machines: int) -> list[Processor]:
    return [model._replace(name=name, elf_machine=machine) for name, machine in elf_machines.items()]


_PROCESSORS: Final = (
    _GCN1._replace(name="gfx600", elf_machine=0x20, has_fast_fma=True, has_slow_doubles=False),
    *_alike(_GCN1, gfx601=0x21, gfx602=0x3A),
    *_alike(_GCN2, gfx700=0x22, gfx704=0x26),
    _GCN2._replace(name="gfx701", elf_machine=0x23, has_fast_fma=True, has_slow_doubles=False),
    _GCN2._replace(name="gfx702", elf_machine=0x24, has_fast_fma=True, lds_banks=16),
    *_alike(_GCN2._replace(lds_banks=16), gfx703=0x25, gfx705=0x3B),
    _GCN3._replace(name="gfx801", elf_machine=0x28, has_xnack=True, has_fast_fma=True, has_slow_doubles=False),
    *_alike(_GCN3._replace(sgpr_limit=96), gfx802=0x29, gfx805=0x3C),
    _GCN3,
    _GCN3._replace(
        name="gfx810", elf_machine=0x2B, family="gfx810", lds_banks=16, has_xnack=True, has_unpacked_d16=False
    ),
    *_alike(_GCN5, gfx900=0x2C, gfx902=0x2D, gfx909=0x31, gfx90c=0x32),
    _GCN5._replace(name="gfx904", elf_machine=0x2E, family="gfx904"),
    _VEGA20,
    _CDNA1,
    _CDNA2,
    _CDNA3,
    _CDNA4,
    _RDNA1,
    *_alike(_RDNA1._replace(family="gfx1011"), gfx1011=0x34, gfx1012=0x35),
    _RDNA1._replace(name="gfx1013", elf_machine=0x42, family="gfx1013"),
    *_alike(_RDNA2, gfx1030=0x36, gfx1031=0x37, gfx1032=0x38, gfx1033=0x39, gfx1034=0x3E, gfx1035=0x3D, gfx1036=0x45),
    _RDNA3._replace(name="gfx1100", elf_machine=0x41),
    _RDNA3,
    _SMALL_RDNA3._replace(name="gfx1102", elf_machine=0x47),
    _SMALL_RDNA3,
    *_alike(_SMALL_RDNA3_5, gfx1150=0x43, gfx1152=0x55, gfx1153=0x58),
    _RDNA3_5,
    *_alike(_RDNA4, gfx1200=0x48, gfx1201=0x4E),
)
PROCESSORS: Final = {each.name: each for each in sorted(_PROCESSORS, key=lambda each: int(each.name[3:], 16))}

# Each has the least of its members' resources and all of their errata.
_GENERIC_TARGETS: Final = (
    _GCN5._replace(
        name="gfx9-generic", elf_machine=0x51, family="gfx9-generic", lacks=("_mix",),
        members=("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    ),
    _CDNA3._replace(
        name="gfx9-4-generic", elf_machine=0x5F, family="gfx9-4-generic", marketing_name="CDNA3, 4",
        members=("gfx942", "gfx950"), lacks=("fp8", "bf8", "xf32"),
    ),
    _RDNA1._replace(name="gfx10-1-generic", elf_machine=0x52, members=("gfx1010", "gfx1011", "gfx1012", "gfx1013")),
    _RDNA2._replace(name="gfx10-3-generic", elf_machine=0x53, members=tuple(f"gfx103{digit}" for digit in range(7))),
    _SMALL_RDNA3._replace(
        name="gfx11-generic", elf_machine=0x54, marketing_name="RDNA3, 3.5",
        members=("gfx1103", "gfx1100", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    ),
    _RDNA4._replace(name="gfx12-generic", elf_machine=0x59, members=("gfx1200", "gfx1201")),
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


class Target(NamedTuple):
    """A processor and the way that it is set up. None stands for code that runs with the feature on or off."""

    processor: Processor
    wave_size: int
    xnack: bool | None = None
    sramecc: bool | None = None
    cu_mode: bool = False  # With `has_wgp_mode`: a work-group stays on one compute unit.
    tg_split: bool = False  # With `has_unified_vgprs`: a work-group's waves may run on different compute units.

    @property
    def splits_waves(self) -> bool:
        """Whether another wave of the work-group can run between the two halves of an access."""
        return self.processor.has_wgp_mode and self.wave_size == 64 and not self.cu_mode

    @property
    def may_replay(self) -> bool:
        """Whether a page fault can make memory instructions run twice."""
        return self.processor.has_xnack and self.xnack is not False
