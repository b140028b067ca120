"""The 64-byte kernel descriptor, from which the command processor sets up a dispatch (AMDGPUUsage, same title)."""

from __future__ import annotations

from functools import cache
from types import SimpleNamespace
from typing import Final, NamedTuple

from wavesmith.errors import Error
from wavesmith.isa.processors import Processor, Target

DESCRIPTOR_SIZE: Final = 64
DESCRIPTOR_ALIGNMENT: Final = 64
ENTRY_OFFSET_POSITION: Final = 16  # Of the signed 64-bit distance from the descriptor to the first instruction.

# The user SGPRs in the order that they arrive in, with their sizes in dwords. Preloaded arguments follow them.
USER_SGPRS: Final = (
    ("user_sgpr_private_segment_buffer", 4),
    ("user_sgpr_dispatch_ptr", 2),
    ("user_sgpr_queue_ptr", 2),
    ("user_sgpr_kernarg_segment_ptr", 2),
    ("user_sgpr_dispatch_id", 2),
    ("user_sgpr_flat_scratch_init", 2),
    ("user_sgpr_private_segment_size", 1),
)


class Field(NamedTuple):
    name: str  # Of the attribute and, unless it `is_derived`, of the directive after .amdhsa_.
    bit: int
    width: int = 1
    exists: bool = True
    is_derived: bool = False  # The assembler works it out from register counts.


_RSRC3: Final = 352
_RSRC1: Final = 384
_RSRC2: Final = 416
_PROPERTIES: Final = 448


@cache
def fields_of(processor: Processor) -> tuple[Field, ...]:
    fields = (
        Field("group_segment_fixed_size", 0, 32),
        Field("private_segment_fixed_size", 32, 32),
        Field("kernarg_size", 64, 32),
        Field("user_sgpr_count", _RSRC2 + 1, 5),
        Field("user_sgpr_private_segment_buffer", _PROPERTIES, exists=not processor.has_architected_scratch),
        Field("user_sgpr_dispatch_ptr", _PROPERTIES + 1),
        Field("user_sgpr_queue_ptr", _PROPERTIES + 2),
        Field("user_sgpr_kernarg_segment_ptr", _PROPERTIES + 3),
        Field("user_sgpr_dispatch_id", _PROPERTIES + 4),
        Field("user_sgpr_flat_scratch_init", _PROPERTIES + 5, exists=not processor.has_architected_scratch),
        Field("user_sgpr_private_segment_size", _PROPERTIES + 6),
        Field("user_sgpr_kernarg_preload_length", _PROPERTIES + 16, 7, exists=processor.has_kernarg_preload),
        Field("user_sgpr_kernarg_preload_offset", _PROPERTIES + 23, 9, exists=processor.has_kernarg_preload),
        Field("wavefront_size32", _PROPERTIES + 10, exists=32 in processor.wave_sizes),
        Field("uses_dynamic_stack", _PROPERTIES + 11),
        Field("enable_private_segment", _RSRC2),
        Field("system_sgpr_workgroup_id_x", _RSRC2 + 7),
        Field("system_sgpr_workgroup_id_y", _RSRC2 + 8),
        Field("system_sgpr_workgroup_id_z", _RSRC2 + 9),
        Field("system_sgpr_workgroup_info", _RSRC2 + 10),
        Field("system_vgpr_workitem_id", _RSRC2 + 11, 2),
        Field("vgpr_blocks", _RSRC1, 6, is_derived=True),
        Field("sgpr_blocks", _RSRC1 + 6, 4, is_derived=True),
        Field("accum_blocks", _RSRC3, 6, exists=processor.has_unified_vgprs, is_derived=True),
        Field("float_round_mode_32", _RSRC1 + 12, 2),
        Field("float_round_mode_16_64", _RSRC1 + 14, 2),
        Field("float_denorm_mode_32", _RSRC1 + 16, 2),
        Field("float_denorm_mode_16_64", _RSRC1 + 18, 2),
        Field("dx10_clamp", _RSRC1 + 21, exists=processor.has_ieee_mode),
        Field("ieee_mode", _RSRC1 + 23, exists=processor.has_ieee_mode),
        Field("round_robin_scheduling", _RSRC1 + 21, exists=processor.has_round_robin),
        Field("fp16_overflow", _RSRC1 + 26, exists=processor.has_fp16_overflow),
        Field("tg_split", _RSRC3 + 16, exists=processor.has_tg_split),
        Field("workgroup_processor_mode", _RSRC1 + 29, exists=processor.has_wgp_mode),
        Field("memory_ordered", _RSRC1 + 30, exists=processor.has_memory_ordered),
        Field("forward_progress", _RSRC1 + 31, exists=processor.has_memory_ordered),
        Field("shared_vgpr_count", _RSRC3, 4, exists=processor.has_shared_vgprs),
        Field("inst_pref_size", _RSRC3 + 4, processor.prefetch_size_bits, exists=processor.prefetch_size_bits > 0),
        Field("exception_fp_ieee_invalid_op", _RSRC2 + 24),
        Field("exception_fp_denorm_src", _RSRC2 + 25),
        Field("exception_fp_ieee_div_zero", _RSRC2 + 26),
        Field("exception_fp_ieee_overflow", _RSRC2 + 27),
        Field("exception_fp_ieee_underflow", _RSRC2 + 28),
        Field("exception_fp_ieee_inexact", _RSRC2 + 29),
        Field("exception_int_div_zero", _RSRC2 + 30),
    )
    return tuple(field for field in fields if field.exists)


class KernelDescriptor(SimpleNamespace):  # A dataclass of this size would take 5 ms to import.
    """The defaults are the assembler's. `pack` leaves out the fields that the processor lacks."""

    group_segment_fixed_size: int = 0
    private_segment_fixed_size: int = 0
    kernarg_size: int = 0
    user_sgpr_count: int = 0  # At least `enabled_user_sgprs()`; the system SGPRs start here.
    user_sgpr_private_segment_buffer: int = 0
    user_sgpr_dispatch_ptr: int = 0
    user_sgpr_queue_ptr: int = 0
    user_sgpr_kernarg_segment_ptr: int = 0
    user_sgpr_dispatch_id: int = 0
    user_sgpr_flat_scratch_init: int = 0
    user_sgpr_private_segment_size: int = 0
    user_sgpr_kernarg_preload_length: int = 0  # In dwords, as is the offset.
    user_sgpr_kernarg_preload_offset: int = 0
    wavefront_size32: int = 0
    uses_dynamic_stack: int = 0
    enable_private_segment: int = 0  # Without architected scratch, it adds the wave's offset as the last system SGPR.
    system_sgpr_workgroup_id_x: int = 1
    system_sgpr_workgroup_id_y: int = 0
    system_sgpr_workgroup_id_z: int = 0
    system_sgpr_workgroup_info: int = 0
    system_vgpr_workitem_id: int = 0  # The last dimension whose id is set up.
    vgpr_blocks: int = 0  # These three are one less than the number of blocks: see `set_registers`.
    sgpr_blocks: int = 0
    accum_blocks: int = 0
    float_round_mode_32: int = 0
    float_round_mode_16_64: int = 0
    float_denorm_mode_32: int = 0  # Bit 0 keeps denormal sources and bit 1 denormal results.
    float_denorm_mode_16_64: int = 3
    dx10_clamp: int = 1
    ieee_mode: int = 1
    round_robin_scheduling: int = 0
    fp16_overflow: int = 0
    tg_split: int = 0
    workgroup_processor_mode: int = 1
    memory_ordered: int = 1
    forward_progress: int = 1
    shared_vgpr_count: int = 0
    inst_pref_size: int = 0  # In units of 128 bytes.
    exception_fp_ieee_invalid_op: int = 0
    exception_fp_denorm_src: int = 0
    exception_fp_ieee_div_zero: int = 0
    exception_fp_ieee_overflow: int = 0
    exception_fp_ieee_underflow: int = 0
    exception_fp_ieee_inexact: int = 0
    exception_int_div_zero: int = 0

    @staticmethod
    def for_target(target: Target) -> KernelDescriptor:
        return KernelDescriptor(
            wavefront_size32=int(target.wave_size == 32),
            workgroup_processor_mode=int(not target.cu_mode),
            tg_split=int(target.tg_split),
        )

    @staticmethod
    def unpack(data: bytes | bytearray, processor: Processor) -> KernelDescriptor:
        """The fields that the processor lacks read as 0."""
        bits = int.from_bytes(data, "little")
        values = dict.fromkeys(KernelDescriptor.__annotations__, 0)
        for field in fields_of(processor):
            values[field.name] = (bits >> field.bit) & ((1 << field.width) - 1)
        return KernelDescriptor(**values)

    def pack(self, processor: Processor) -> bytes:
        """The distance to the entry is left at 0, for a relocation to fill in."""
        bits = 0
        for field in fields_of(processor):
            value: int = getattr(self, field.name)
            if value >> field.width:
                raise Error(f"the kernel descriptor's {field.name} is {value}, which does not fit {field.width} bits")
            bits |= value << field.bit
        return bits.to_bytes(DESCRIPTOR_SIZE, "little")

    def applied_to(self, target: Target) -> Target:
        """The target in the wave size and the mode that this kernel asks for."""
        return target._replace(wave_size=self.wave_size, cu_mode=not self.workgroup_processor_mode)

    @property
    def wave_size(self) -> int:
        return 32 if self.wavefront_size32 else 64

    def enabled_user_sgprs(self) -> int:
        enabled = sum(dwords for name, dwords in USER_SGPRS if getattr(self, name))
        return enabled + self.user_sgpr_kernarg_preload_length

    def set_registers(self, processor: Processor, total_vgprs: int, total_sgprs: int, accum_offset: int = 4) -> None:
        """Take the totals of isa.occupancy; in a unified file, the AGPRs start at `accum_offset` rounded up to 4."""
        self.vgpr_blocks = max(total_vgprs - 1, 0) // self.vgpr_block_size(processor)
        self.sgpr_blocks = max(total_sgprs - 1, 0) // 8 if processor.simd_sgprs else 0
        self.accum_blocks = max(accum_offset - 1, 0) // 4 if processor.has_unified_vgprs else 0

    def allocated_vgprs(self, processor: Processor) -> int:
        """The VGPRs that a wave gets, with the AGPRs of a unified file, which start at `accum_offset`."""
        return (self.vgpr_blocks + 1) * self.vgpr_block_size(processor)

    def allocated_sgprs(self, processor: Processor) -> int:
        """The SGPRs that a wave gets, with VCC and its kin where they share the file. RDNA gives it all of them."""
        return (self.sgpr_blocks + 1) * 8 if processor.simd_sgprs else processor.sgprs + 2

    @property
    def accum_offset(self) -> int:
        return (self.accum_blocks + 1) * 4

    def vgpr_block_size(self, processor: Processor) -> int:
        return 8 if processor.has_unified_vgprs or self.wavefront_size32 else 4
