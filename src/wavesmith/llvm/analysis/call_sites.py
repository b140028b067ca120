"""What can be said about a function whose every call is in sight."""

from __future__ import annotations

from typing import Final

from wavesmith.llvm.analysis.references import References
from wavesmith.llvm.module import Function
from wavesmith.llvm.values import Argument, Value

_CONSTANTS: Final = ("const", "undef", "zeroes", "variable", "function", "expression")


class CallSites:
    def __init__(self, functions: list[Function], references: References) -> None:
        callees = {callee for function in functions for callee in references.callees[function] if callee.is_internal}
        callees.difference_update(references.indirect_targets)
        # Only kernels call these, each as the last thing that all its lanes do.
        self.final_callees = set(callees)
        # Every call gives each of these a constant or a kernel's argument.
        self.uniform_arguments: set[Argument] = {argument for callee in callees for argument in callee.arguments}
        for caller in functions if callees else ():
            is_wrapper = caller.is_kernel and len(caller.blocks) == 1
            for block in caller.blocks:
                for call in block.body:
                    if call.op == "call" and isinstance(callee := call.operands[-1], Function) and callee in callees:
                        self._note_arguments(caller, callee, call.operands[:-1])
                        if not is_wrapper or call is not block.body[-1]:
                            self.final_callees.discard(callee)

    def _note_arguments(self, caller: Function, callee: Function, values: list[Value]) -> None:
        if [value.type for value in values] != [argument.type for argument in callee.arguments]:
            self.uniform_arguments.difference_update(callee.arguments)
        for argument, value in zip(callee.arguments, values, strict=False):
            if value.op not in _CONSTANTS and not (value.op == "argument" and caller.is_kernel):
                self.uniform_arguments.discard(argument)
