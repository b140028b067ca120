"""What the passes know about the module, and about one function on its way through them."""

from __future__ import annotations

from wavesmith.abi.attributes import FunctionSettings, numbers
from wavesmith.abi.lds_layout import lay_out_lds
from wavesmith.driver import FunctionUnit
from wavesmith.gcn.abi.convention import SCRATCH_DESCRIPTOR, preserved_registers
from wavesmith.gcn.abi.register_shares import share_registers
from wavesmith.gcn.abi.shader_layout import ShaderLayout
from wavesmith.gcn.finish.code import Code, Step
from wavesmith.gcn.finish.encode import EncodedCode
from wavesmith.gcn.machine.ir import MachineFunction
from wavesmith.gcn.machine.transcript import Transcript
from wavesmith.gcn.prepare.matrix_waves import functions_beside_matrices
from wavesmith.gcn.prepare.memory_forms import access_rules, segments_of
from wavesmith.gcn.prepare.target import check_stack_convention, choose_modes, choose_system, features_of
from wavesmith.isa import errata
from wavesmith.isa.operands import INLINE_INVERSE_TWO_PI, inline_constant
from wavesmith.isa.processors import Target
from wavesmith.lir.nodes import Node
from wavesmith.lir.passes.structurize import Route
from wavesmith.llvm.analysis.call_sites import CallSites
from wavesmith.llvm.analysis.references import References
from wavesmith.llvm.module import Function, GlobalVariable, Module
from wavesmith.llvm.types import FLAT, align_up
from wavesmith.llvm.values import Value
from wavesmith.location import Location
from wavesmith.options import Options


class Program:
    def __init__(self, module: Module, target: Target, version: int, options: Options) -> None:
        self.module = module
        self.target = target
        self.version = version  # Of the code object.
        self.options = options
        self.functions = [f for f in module.functions if f.blocks and f.linkage != "available_externally"]
        self.system = choose_system(module, self.functions)
        self.references = References(module)
        self.targets = choose_modes(self.functions, target)
        self.settings = {function: FunctionSettings(function) for function in self.functions}
        self.demands, self.shares = share_registers(self.settings, self.targets, self.references, options.max_vgprs)
        self.lds = lay_out_lds(self.functions, self.references, self.system in ("mesa3d", ""))
        self.call_sites = CallSites(self.functions, self.references)
        self.beside_matrices: set[Function] = set()  # Listed only where they may have no packed floats.
        if errata.PACKED_FLOATS_BESIDE_MATRICES.affects(target.processor):
            self.beside_matrices = functions_beside_matrices(self.functions, self.references)
        # The expansion of a flat atomic may test the apertures, of which the IR's attributes know nothing.
        self.callees_load_apertures = not target.processor.has_aperture_registers and any(
            each.op in ("atomicrmw", "cmpxchg") and each.operands[0].type.address_space == FLAT
            for function in self.functions
            if not function.is_kernel
            for block in function.blocks
            for each in block.body
        )


class Frame:
    """A work-item's private memory for one function: incoming arguments, allocas, then spills."""

    __slots__ = ("has_calls", "has_dynamic_allocas", "outgoing_size", "size")

    def __init__(self) -> None:
        self.size = 0
        self.outgoing_size = 0  # The most that a call puts above the stack pointer.
        self.has_calls = False
        self.has_dynamic_allocas = False

    def allocate(self, size: int, align: int) -> int:
        offset = align_up(self.size, align)
        self.size = offset + size
        return offset

    @property
    def moves_stack_pointer(self) -> bool:
        return self.has_calls or self.has_dynamic_allocas


class Usage:
    """The registers that code names: one more than the highest in each file."""

    __slots__ = (
        "agprs",
        "first_scratch_spill",
        "scratch_slots",
        "sgprs",
        "spilled_sgprs",
        "spilled_vgprs",
        "uses_vcc",
        "vgprs",
    )

    def __init__(self) -> None:
        self.sgprs = 0
        self.vgprs = 0
        self.agprs = 0
        self.uses_vcc = False
        self.spilled_sgprs = 0
        self.spilled_vgprs = 0
        self.scratch_slots = 0  # How many of those are in scratch.
        self.first_scratch_spill: Location | None = None


def _plain_inline_constant(bits: int, operand_type: str) -> int | None:
    code = inline_constant(bits, operand_type)
    return None if code == INLINE_INVERSE_TWO_PI else code


class Unit(FunctionUnit):
    """Each of the function's forms is set by the pass that makes it, and released once the next is made."""

    __deletable__ = ("code", "routes")  # For mypyc.

    routes: list[Route]
    machine: MachineFunction
    code: Code
    encoded: EncodedCode

    def __init__(self, program: Program, function: Function) -> None:
        FunctionUnit.__init__(self, function, program.options, program.references)
        self.program = program
        self.target = program.targets[function]
        self.processor = program.target.processor
        self.features = features_of(function, self.processor)
        if "enable-flat-scratch" in self.features.on:
            check_stack_convention(function, self.processor, program.references)
        self.opcodes = self.features.opcodes
        self.inline_constant = inline_constant if self.processor.has_inverse_two_pi else _plain_inline_constant
        self.segments = segments_of(self.opcodes)
        self.access_rules = access_rules(self.target, self.opcodes, self.features.off)
        self.settings = program.settings[function]
        self.demand = program.demands[function]
        self.share = program.shares.get(function)  # What the kernels that call it leave it.
        self.lds = program.lds[function]
        self.shader = ShaderLayout(function, self.processor, program.system) if function.is_shader else None
        self.scratch_descriptor = SCRATCH_DESCRIPTOR if self.shader is None else self.shader.scratch_descriptor
        self.gds_size = (numbers(function, "amdgpu-gds-size") or [0])[0]  # Its variables there add to it.
        self.gds_addresses: dict[GlobalVariable, int] = {}
        self.loader_symbols: list[str] = []  # The driver gives their values.
        # The registers that it must give back unchanged.
        owes_nothing = function.is_entry or function in program.call_sites.final_callees
        self.owed_registers = 0 if owes_nothing else preserved_registers(self.processor)
        self.frame = Frame()
        self.usage = Usage()
        self.transcript = Transcript() if self.options.verify or self.options.observer else None
        self.inputs: dict[str, int] = {}  # Of a kernel: the registers that the dispatch sets up, by name.
        self.mask_killers: set[Step] = set()  # They narrow exec to a mask that is not read again.
        self.lds_accesses: set[Step] = set()  # Listed only where M0 bounds them.
        self.assembly_steps: set[Step] = set()  # What inline assembly became.
        self.heirs_of_m0: set[Step] = set()  # Loads to LDS that take M0 from it.
        self.pointer_arguments: dict[Value, Node] = {}  # Of a kernel.
        self.preloaded_dwords = 0  # Of a kernel's arguments.
        self.reads_hidden_arguments = False
        self.hidden_bytes_read = 0  # A mask, of those that its own IR may read.
        self.assembly_clobbers = 0
        self.knows_private_aperture = False  # Then a flat access may reach scratch.
        # Through a buffer descriptor, the stack pointer counts the bytes of a whole wave.
        self.stack_scale = 1 if self.processor.has_architected_scratch else self.target.wave_size

    @property
    def uses_scratch(self) -> bool:
        return self.frame.size > 0 or self.frame.moves_stack_pointer
