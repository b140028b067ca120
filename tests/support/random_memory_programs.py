"""Random unoptimised programs for `host_jit`: overlapping accesses to allocas, calls, and tangled control flow."""

import random

SIZE = 48  # Of each object.
TYPES = {
    "i8": 1,
    "i16": 2,
    "i24": 3,
    "i32": 4,
    "i64": 8,
    "i128": 16,
    "float": 4,
    "double": 8,
    "ptr addrspace(1)": 8,
    "<4 x i8>": 4,
    "<2 x i16>": 4,
    "<3 x float>": 12,
    "<4 x i32>": 16,
    "<2 x ptr>": 16,
    "{ i32, [2 x i16] }": 8,
    "<{ i8, double }>": 9,
}
OBJECT_TYPES = ("[48 x i8]", "{ i32, ptr, [4 x double] }", "[3 x <4 x float>]")


def random_program(seed):
    rng = random.Random(seed)
    return "\n".join(_Function(rng, level).text() for level in range(3))


class _Function:
    """Level 0 is main, and each level may call the next. `fuel` bounds the loops."""

    def __init__(self, rng, level):
        self.rng, self.level = rng, level
        self.lines = []
        self.objects = ["%buffer"] if level == 0 else ["%buffer", "%lent", "%copied"]

    def value(self, text):
        self.lines.append(f"%t{len(self.lines)} = {text}")
        return f"%t{len(self.lines) - 1}"

    def text(self):
        rng = self.rng
        self.lines += ["entry:", "%fuel = alloca i32", "store i32 12, ptr %fuel", "%cell = alloca ptr"]
        for index in range(3):
            if rng.random() < 0.5:
                pointer = self.value(f"alloca {rng.choice(OBJECT_TYPES)}")
            else:
                private = self.value(f"alloca {rng.choice(OBJECT_TYPES)}, addrspace(5)")
                pointer = self.value(f"addrspacecast ptr addrspace(5) {private} to ptr")
            self.copy("memcpy", pointer, self.value(f"getelementptr i8, ptr %buffer, i32 {64 * index}"), SIZE)
            self.objects.append(pointer)
        self.lines.append(f"store ptr {rng.choice(self.objects)}, ptr %cell")
        self.control_flow(rng.randint(1, 7))
        for index, pointer in enumerate(self.objects[1:]):
            target = self.value(f"getelementptr i8, ptr %buffer, i32 {256 * (self.level + 1) + SIZE * index}")
            self.copy("memcpy", target, pointer, SIZE)
        if self.level == 0:
            header, last = "amdgpu_kernel void @main(ptr %buffer, i32 %n)", "ret void"
        else:
            header = f"internal i32 @level{self.level}(ptr %buffer, i32 %n, ptr %lent, ptr byval([6 x i64]) %copied)"
            last = f"ret i32 {self.value('load i32, ptr %fuel')}"
        return "\n".join([f"define {header} {{", *self.lines, last, "}"])

    def control_flow(self, count):
        rng = self.rng
        self.lines.append("br label %b0")
        for block in range(count):
            self.lines.append(f"b{block}:")
            for _ in range(rng.choice((0, 0, 2, 4))):
                self.statement()
            later = [f"label %b{rng.randint(block + 1, count)}" for _ in range(3)]
            kind = rng.randrange(5)
            if kind == 0:
                self.lines.append(f"br {later[0]}")
            elif kind == 1:
                self.lines.append(f"br i1 {rng.choice(('true', 'false', self.condition()))}, {later[0]}, {later[1]}")
            elif kind == 2:
                key = rng.choice(("%n", "%n", "1", "7"))
                self.lines.append(f"switch i32 {key}, {later[0]} [ i32 1, {later[1]} i32 2, {later[2]} ]")
            else:
                fuel = self.value(f"sub i32 {self.value('load i32, ptr %fuel')}, 1")
                self.lines.append(f"store i32 {fuel}, ptr %fuel")
                has_fuel = self.value(f"icmp sgt i32 {fuel}, {rng.randrange(11)}")
                self.lines.append(f"br i1 {has_fuel}, label %b{rng.randrange(count)}, {later[0]}")
        self.lines.append(f"b{count}:")

    def condition(self):
        return self.value(f"icmp ult i32 %n, {self.rng.randint(1, 3)}")

    def pointer(self, size):
        rng = self.rng
        base, chance = rng.choice(self.objects), rng.random()
        if chance < 0.1:
            base = self.value("load ptr, ptr %cell")
        elif chance < 0.13:
            base = self.value(f"select i1 {self.condition()}, ptr {base}, ptr {rng.choice(self.objects)}")
        offset = rng.randint(0, SIZE - size) & rng.choice((-1, -4, -8))
        return self.value(f"getelementptr i8, ptr {base}, i32 {offset}")

    def copy(self, kind, target, source, size):
        self.lines.append(f"call void @llvm.{kind}.p0.p0.i32(ptr {target}, ptr {source}, i32 {size}, i1 false)")

    def statement(self):
        rng = self.rng
        kind, size = rng.randrange(8), rng.randint(0, SIZE)
        if kind == 0:
            self.copy("memmove", self.pointer(size), self.pointer(size), size)
        elif kind == 1:
            byte = rng.choice((rng.randrange(256), self.value("trunc i32 %n to i8")))
            self.lines.append(f"call void @llvm.memset.p0.i32(ptr {self.pointer(size)}, i8 {byte}, i32 {size}, i1 0)")
        elif kind == 2 and self.level < 2:
            objects = f"ptr {rng.choice(self.objects)}, ptr byval([6 x i64]) {rng.choice(self.objects)}"
            result = self.value(f"call i32 @level{self.level + 1}(ptr %buffer, i32 %n, {objects})")
            self.lines.append(f"store i32 {result}, ptr {self.pointer(4)}, align 1")
        elif kind == 3:
            self.lines.append(f"store ptr {rng.choice(self.objects)}, ptr %cell")
        else:
            type, size = rng.choice(list(TYPES.items()))
            value = self.value(f"load {type}, ptr {self.pointer(size)}, align 1")
            if type[0] == "i":
                value = self.value(f"{rng.choice(('add', 'xor'))} {type} {value}, {rng.randrange(100)}")
            self.lines.append(f"store {type} {value}, ptr {self.pointer(size)}, align 1")
