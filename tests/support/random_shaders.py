"""Random pixel shaders that branch, loop, store, kill and take derivatives, with a model of what they do."""

import random
import re

import numpy as np

import wavesmith
from support.shader_cases.interpolation import INTERPOLATE, VERTICES
from support.shader_cases.support import ACROSS, FROM_RDNA3, in_quads

VARIABLES = 12
_OPERATIONS = {"add": np.add, "sub": np.subtract, "xor": np.bitwise_xor, "mul": np.multiply}


class RandomShader:
    """A derivative is defined only in a whole quad, so they stay out of divergent branches and ahead of kills."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.slots = self.names = 0
        self.body = self._block(3, True, False) + self._block(3, False, True)
        self.returns = self.random.random() < 0.4
        self.lines = []

    def _variable(self):
        return self.random.randrange(VARIABLES)

    def _block(self, depth, in_whole_quads, may_kill):
        kinds = ["compute"] * 4 + ["store", "atomic", "demote", "interpolate"] + ["if", "loop", "repeat"] * (depth > 0)
        kinds += ["derivative"] * 2 * in_whole_quads + ["kill"] * may_kill
        block = []
        for kind in self.random.choices(kinds, k=self.random.randint(1, 5)):
            if kind == "compute":
                detail = self.random.choice(list(_OPERATIONS)), self._variable(), self._variable()
            elif kind in ("store", "atomic"):
                detail, self.slots = (self.slots,), self.slots + 1
            elif kind in ("if", "loop", "repeat"):
                whole = in_whole_quads and kind == "repeat"
                detail = [self._block(depth - 1, whole, may_kill) for _ in range(2 if kind == "if" else 1)]
            else:
                detail = (self._variable(),) if kind == "derivative" else (self.random.choice((1, 7, 15, 31)),)
            block.append((kind, self._variable(), *detail))
        return block

    # The text

    def _emit(self, text):
        self.names += 1
        self.lines.append(f"%t{self.names} = {text}")
        return f"%t{self.names}"

    def _get(self, variable):
        return self._emit(f"load i32, ptr addrspace(5) %v{variable}")

    def _set(self, variable, value):
        self.lines.append(f"store i32 {value}, ptr addrspace(5) %v{variable}")

    def _write(self, block):
        emit, lines = self._emit, self.lines
        for kind, variable, *detail in block:
            x = self._get(variable)
            label = f"b{self.names}"
            if kind == "compute":
                result = emit(f"{detail[0]} i32 {self._get(detail[1])}, {self._get(detail[2])}")
                self._set(variable, emit(f"add i32 {result}, {emit(f'lshr i32 {x}, 3')}"))
            elif kind == "derivative":
                other = emit(f"call i32 @llvm.amdgcn.ds.swizzle(i32 {self._get(detail[0])}, i32 {ACROSS})")
                self._set(variable, emit(f"call i32 @llvm.amdgcn.wqm.i32(i32 {emit(f'sub i32 {other}, {x}')})"))
            elif kind in ("store", "atomic"):
                operands = (
                    f"i32 {x}, <4 x i32> %out, i32 {'%offset' if kind == 'store' else 0}, i32 {256 * detail[0]}, i32 0"
                )
                if kind == "store":
                    lines.append(f"call void @llvm.amdgcn.raw.buffer.store.i32({operands})")
                else:
                    emit(f"call i32 @llvm.amdgcn.raw.buffer.atomic.add.i32({operands})")
            elif kind == "interpolate":
                lines += [f"%{label}.i = uitofp i32 {emit(f'and i32 {x}, 7')} to float"]
                lines += [f"%{label}.j = fadd float %{label}.i, 1.0", re.sub("%(?!m0)", f"%{label}.", self.steps)]
                self._set(variable, emit(f"add i32 {x}, {emit(f'fptosi float %{label}.value to i32')}"))
            elif kind in ("kill", "demote"):
                stays = emit(f"icmp ne i32 {emit(f'and i32 {x}, {detail[0]}')}, 1")
                lines.append(f"call void @llvm.amdgcn.{'kill' if kind == 'kill' else 'wqm.demote'}(i1 {stays})")
            elif kind == "if":
                lines.append(f"br i1 {emit(f'trunc i32 {x} to i1')}, label %{label}.0, label %{label}.1")
                for arm in range(2):
                    lines.append(f"{label}.{arm}:")
                    self._write(detail[arm])
                    lines.append(f"br label %{label}")
                lines.append(f"{label}:")
            else:
                rounds = emit(f"and i32 {x if kind == 'loop' else '%rounds'}, 3")
                lines += [f"br label %{label}.in", f"{label}.in:", f"br label %{label}.top", f"{label}.top:"]
                lines.append(f"%{label}.left = phi i32 [{rounds}, %{label}.in], [%{label}.next, %{label}.latch]")
                self._write(detail[0])
                lines += [f"br label %{label}.latch", f"{label}.latch:", f"%{label}.next = sub i32 %{label}.left, 1"]
                lines += [
                    f"br i1 {emit(f'icmp sge i32 %{label}.next, 0')}, label %{label}.top, label %{label}",
                    f"{label}:",
                ]

    def text(self, mcpu):
        self.steps = INTERPOLATE[mcpu in FROM_RDNA3]
        self.lines = [f"%v{variable} = alloca i32, addrspace(5)" for variable in range(VARIABLES)]
        for variable in range(VARIABLES):
            self._set(variable, self._emit(f"lshr i32 %seed, {2 * variable}"))
        self._write(self.body)
        total = "0"
        for variable in range(VARIABLES):
            total = self._emit(f"add i32 {total}, {self._get(variable)}")
        total = self._emit(f"bitcast i32 {total} to float")
        export = f"call void @llvm.amdgcn.exp.f32(i32 0, i32 1, float {total}{', float poison' * 3}, i1 true, i1 true)"
        ending = [f"ret float {total}"] if self.returns else [export, "ret void"]
        arguments = "<4 x i32> inreg %out, i32 inreg %rounds, i32 inreg %m0, i32 %seed, i32 %offset"
        head = f"define amdgpu_ps {'float' if self.returns else 'void'} @main({arguments}) {{"
        return "\n".join(['target triple = "amdgcn-mesa-mesa3d"', head, *self.lines, *ending, "}"])

    # The model

    def _follow(self, block, lanes):
        values = self.values
        for kind, variable, *detail in block:
            x = values[variable].copy()
            if kind == "compute":
                values[variable, lanes] = (_OPERATIONS[detail[0]](*values[detail[1:]]) + (x >> 3))[lanes]
            elif kind == "derivative":
                values[variable, lanes] = (values[detail[0], np.arange(len(x)) ^ 1] - x)[lanes]
            elif kind == "interpolate":
                first, second, third = VERTICES[1, 0, :, 2].astype(np.int64)
                value = first + (x & 7) * (second - first) + ((x & 7) + 1) * (third - first)
                values[variable, lanes] = (x + value)[lanes]
            elif kind == "store":
                self.memory[detail[0], : len(x)][lanes & self.live] = x[lanes & self.live]
            elif kind == "atomic":
                self.memory[detail[0], :1] += x[lanes & self.live].sum(dtype=np.uint32)
            elif kind in ("kill", "demote"):
                self.live &= ~lanes | (x & detail[0] != 1)
            elif kind == "if":
                self._follow(detail[0], lanes & (x & 1 == 1))
                self._follow(detail[1], lanes & (x & 1 == 0))
            else:
                for done in range(4):
                    self._follow(detail[0], lanes & ((x if kind == "loop" else self.rounds) & 3 >= done))

    def check(self, code, seed):
        generator, size = np.random.default_rng(seed), code.target.wave_size
        seeds = generator.integers(1 << 32, size=size, dtype=np.uint32)
        active = generator.random(size) < generator.choice((0.1, 0.5, 1))
        active[generator.integers(size)] = True
        self.rounds, self.live = seed % 3, active.copy()
        self.values = seeds >> 2 * np.arange(VARIABLES, dtype=np.uint32)[:, None]
        self.memory = np.zeros((self.slots + 1, 64), np.uint32)
        memory = self.memory.copy()
        self._follow(self.body, in_quads(active))
        inputs = [wavesmith.Buffer(memory), self.rounds, 0, seeds, 4 * np.arange(size, dtype=np.int32)]
        run = wavesmith.emulate_shader(code, "main", inputs, active=active, attributes=VERTICES)
        assert run.alive.tolist() == self.live.tolist()
        assert memory.tolist() == self.memory.tolist()
        if self.live.any():
            result = run.vgprs[:, 0] if self.returns else run.exports["mrt0"].view(np.uint32)[:, 0]
            assert result[self.live].tolist() == self.values.sum(axis=0, dtype=np.uint32)[self.live].tolist()
