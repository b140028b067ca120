"""What the passes know about the module, and about one entry point on its way through them."""

from __future__ import annotations

from typing import Final

from wavesmith.abi.arguments import ExplicitArguments
from wavesmith.abi.attributes import FunctionSettings
from wavesmith.abi.lds_layout import lay_out_lds
from wavesmith.driver import FunctionUnit
from wavesmith.isa.r600 import program
from wavesmith.isa.r600.encoder import Encoded
from wavesmith.isa.r600.opcodes import opcodes
from wavesmith.isa.r600.operands import FIRST_TEMPORARY
from wavesmith.isa.r600.processors import Chip
from wavesmith.lir.passes.nest import Nest
from wavesmith.llvm.analysis.references import References
from wavesmith.llvm.module import Function, Module
from wavesmith.llvm.values import Value
from wavesmith.options import Options
from wavesmith.r600.machine.ir import MachineFunction
from wavesmith.r600.prepare.data import ConstantData

STAGES: Final = {
    "amdgpu_kernel": "kernel", "spir_kernel": "kernel", "amdgpu_ps": "ps", "amdgpu_vs": "vs", "amdgpu_gs": "gs",
    "amdgpu_cs": "cs",
}  # fmt: skip


class Program:
    def __init__(self, module: Module, entries: list[Function], chip: Chip, options: Options) -> None:
        self.chip = chip
        self.options = options
        self.references = References(module)
        self.data = ConstantData(entries, self.references)


class Unit(FunctionUnit):
    """Each of the function's forms is set by the pass that makes it."""

    nest: Nest
    machine: MachineFunction
    code: program.Program
    encoded: Encoded

    def __init__(self, program: Program, function: Function) -> None:
        FunctionUnit.__init__(self, function, program.options, program.references)
        self.program = program
        self.chip = program.chip
        self.opcodes = opcodes(self.chip).alu
        self.stage = STAGES[function.convention]
        self.settings = FunctionSettings(function)
        self.arguments = ExplicitArguments(function)
        self.lds = lay_out_lds([function], program.references)[function]
        self.register_limit = min(self.options.max_vgprs or FIRST_TEMPORARY, FIRST_TEMPORARY)
        self.allocas: dict[Value, int] = {}  # Their addresses.
        self.cells = 0  # The dwords of private memory.
        self.has_cells_in_scratch = False
        self.stack_entries = 0
        self.uses_kill = False

    @property
    def first_spill_vector(self) -> int:
        """In scratch memory, spills follow the private variables."""
        return self.cells * self.has_cells_in_scratch

    @property
    def spilled_values(self) -> int:
        return self.machine.scratch_vectors - self.first_spill_vector
