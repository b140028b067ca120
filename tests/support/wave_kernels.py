"""Run a piece of IR in every lane, in some lanes, among spills, and in a called function."""

import re
from typing import NamedTuple

import numpy as np
import pytest

import wavesmith

TARGETS = [
    ("gfx1100", 32), ("gfx1100", 64), ("gfx1201", 32), ("gfx1201", 64),
    ("gfx908", 64), ("gfx90a", 64), ("gfx942", 64), ("gfx950", 64),
]  # fmt: skip
SETTINGS = ("straight", "branch", "spills", "callee")
WAVES = 4
UNIFORM = 0x9E3779B5
_KEPT = 20


def everywhere(accepts=lambda mcpu: True):
    """Every setting on the two main processors, and one or two on each of the others."""
    cases = [
        pytest.param(Place(*target, setting), id=f"{target[0]}-{target[1]}-{setting}")
        for number, target in enumerate(target for target in TARGETS if accepts(target[0]))
        for at, setting in enumerate(SETTINGS)
        if number == 0 or target[0] == "gfx942" or (number + at) % 2
    ]
    return pytest.mark.parametrize("place", cases)


class Place(NamedTuple):
    mcpu: str
    lanes: int
    setting: str


class Waves(NamedTuple):
    """Arrays of waves by lanes."""

    x: np.ndarray
    y: np.ndarray
    lane: np.ndarray
    active: np.ndarray

    def gather(self, values, lanes, otherwise=0):
        """From other lanes; a negative lane or an inactive one gives `otherwise`."""
        lanes = np.broadcast_to(lanes, self.x.shape).astype(np.int64)
        exists = (lanes >= 0) & np.take_along_axis(self.active, np.maximum(lanes, 0), 1)
        return np.where(exists, np.take_along_axis(values, np.maximum(lanes, 0), 1), otherwise)

    def first(self, values):
        return self.gather(values, self.active.argmax(1)[:, None])

    def ballot(self, condition):
        return ((condition & self.active).astype(np.uint64) << self.lane.astype(np.uint64)).sum(1, keepdims=True)

    def reduce(self, function, values, identity):
        return function.reduce(np.where(self.active, values, identity), 1, keepdims=True)

    @property
    def wide(self):
        return self.y.astype(np.uint64) << np.uint64(32) | self.x


def _kernel(body, results, setting):
    """The other arm's values are live in no lane of the first arm, so the two may share registers."""
    lines = []
    for at, (type, name) in enumerate(results):
        bits = {"float": 32, "double": 64}.get(type) or int(type[1:])
        lines += [
            f"%bits.{at} = bitcast {type} {name} to i{bits}",
            f"%long.{at} = {'bitcast' if bits == 64 else 'zext'} i{bits} %bits.{at} to i64",
            f"%to.{at} = getelementptr i64, ptr addrspace(1) %row, i32 {at}",
            f"store i64 %long.{at}, ptr addrspace(1) %to.{at}",
        ]
    parameters = "i32 %x, i32 %y, i32 %lane, i32 inreg %u, ptr addrspace(1) %row"
    kept = range(_KEPT if setting != "straight" else 1)
    loads = "\n".join(
        f"%from.{n} = getelementptr i32, ptr addrspace(1) %own, i32 {3 + n}\n"
        f"%kept.{n} = load volatile i32, ptr addrspace(1) %from.{n}"
        for n in kept
    )

    def stores(numbers):
        return "\n".join(f"store volatile i32 %kept.{n}, ptr addrspace(1) %back.{n}" for n in numbers)

    addresses = [f"%back.{n} = getelementptr i32, ptr addrspace(1) %own, i32 {3 + _KEPT + n}" for n in kept]
    shared = [n for n in kept if n % 2 == 0 and setting == "spills"]
    private = [n for n in kept if n not in shared]
    return f"""
define internal void @piece({parameters}) {"noinline" if setting == "callee" else "alwaysinline"} {{
entry:
%xy = insertelement <2 x i32> poison, i32 %x, i32 0
%pair = insertelement <2 x i32> %xy, i32 %y, i32 1
%wide = bitcast <2 x i32> %pair to i64
{body}
{chr(10).join(lines)}
ret void
}}
define amdgpu_kernel void @test(ptr addrspace(1) %in, ptr addrspace(1) %out, i32 %u, i32 %last) {{
%id = call i32 @llvm.amdgcn.workitem.id.x()
%lane = and i32 %id, %last
%own = getelementptr [{3 + 2 * _KEPT} x i32], ptr addrspace(1) %in, i32 %id
%row = getelementptr [{len(results)} x i64], ptr addrspace(1) %out, i32 %id
%inputs = load <3 x i32>, ptr addrspace(1) %own, align 4
%x = extractelement <3 x i32> %inputs, i32 0
%y = extractelement <3 x i32> %inputs, i32 1
%flag = extractelement <3 x i32> %inputs, i32 2
{loads}
%taken = icmp ne i32 %flag, 0
br {"label %then" if setting == "straight" else "i1 %taken, label %then, label %else"}
then:
call void @piece({parameters})
br label %end
else:
{chr(10).join(addresses[n] for n in private)}
{stores(private)}
br label %end
end:
{chr(10).join(addresses[n] for n in shared)}
{stores(shared)}
ret void
}}
"""


def make_waves(place, seed=0):
    """Under a branch, one wave has no lanes, one has all, and in the others lane 5 is always among them."""
    random = np.random.default_rng(seed)
    shape = WAVES, place.lanes
    active = random.random(shape) < (1 if place.setting == "straight" else np.array([[0.6], [0], [1], [0.2]]))
    active[[0, 3], 5] = True
    x, y = random.integers(0, 1 << 32, (2, *shape), np.uint32)
    return Waves(x, y, np.broadcast_to(np.arange(place.lanes), shape), active)


def _with_intrinsics(body):
    return body.replace("@.", "@llvm.amdgcn.")


def check(place, waves, body, expected):
    """The body reads %x, %y, %wide, %lane and %u. `expected` has the bits of values such as "i32 %sum"."""
    body = _with_intrinsics(body).replace("MASK", f"i{place.lanes}")
    results = [name.replace("MASK", f"i{place.lanes}").split() for name in expected]
    code = wavesmith.compile(
        _kernel(body, results, place.setting),
        mcpu=place.mcpu,
        wave_size=place.lanes,
        max_vgprs=16 if place.setting == "spills" else None,
        verify=True,
    )
    count, active = waves.x.size, waves.active.ravel()
    inputs = np.random.default_rng(1).integers(0, 1 << 32, (count, 3 + 2 * _KEPT), np.uint32)
    inputs[:, :3] = np.stack([waves.x.ravel(), waves.y.ravel(), active], 1)
    outputs = np.zeros((count, len(results)), np.uint64)
    arguments = [inputs, outputs, np.uint32(UNIFORM), place.lanes - 1]
    wavesmith.emulate(code, "test", arguments, global_size=(count,), local_size=(count,))

    for at, ((type, name), values) in enumerate(zip(results, expected.values(), strict=True)):
        values = np.asarray(values)
        bits = values.view(f"u{values.itemsize}") if values.dtype.kind == "f" else values.astype(np.uint64)
        if type[0] == "i":
            bits = bits & np.uint64((1 << int(type[1:])) - 1)
        wanted = np.where(waves.active, bits, 0).astype(np.uint64).ravel()
        np.testing.assert_array_equal(outputs[:, at], wanted, name)
    np.testing.assert_array_equal(inputs[~active, 3 + _KEPT :], inputs[~active, 3 : 3 + _KEPT], "inactive lanes")
    if place.setting == "spills":
        np.testing.assert_array_equal(inputs[:, 3 + _KEPT :: 2], inputs[:, 3 : 3 + _KEPT : 2], "spilled values")
    return code


def check_refused(body, message, mcpu="gfx1100"):
    """The error is at the line that ends in "; here", or else at the last."""
    body = _with_intrinsics(body)
    source = f"define amdgpu_kernel void @test(ptr addrspace(1) %p, i32 %u) {{\nentry:\n{body}\nret void\n}}"
    with pytest.raises(wavesmith.CompileError, match=re.escape(message)) as caught:
        wavesmith.compile(source, mcpu=mcpu, verify=True)
    marked = [number for number, line in enumerate(source.split("\n"), 1) if line.endswith("; here")]
    assert caught.value.location.line == (marked[0] if marked else source.count("\n") - 1)
