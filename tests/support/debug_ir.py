"""IR with debug information, from IR whose lines end in marks such as `@12`, or `@3@12` for line 3 inlined at 12."""

import re

_MARK = re.compile(r" ((?:@\d+)+)$", re.MULTILINE)
_DEFINITION = re.compile(r'^(define .*?@("[^"]*"|\w+).*) \{ @(\d+)$', re.MULTILINE)


def with_debug_info(text, path):
    """A function's line is marked after its brace. Every column is 3, and what is inlined is named `helper`."""
    name = "".join(f"\\{byte:02X}" for byte in str(path).encode())
    nodes = [
        f'!DIFile(filename: "{name}", directory: "")',
        "distinct !DICompileUnit(language: DW_LANG_C, file: !100, emissionKind: LineTablesOnly)",
        '!{i32 2, !"Debug Info Version", i32 3}',
        "!DISubroutineType(types: !{})",
    ]

    def add(node):
        nodes.append(node)
        return f"!{99 + len(nodes)}"

    def subprogram(name, line):
        fields = f'name: "{name}", file: !100, line: {line}, type: !103, spFlags: DISPFlagDefinition, unit: !101'
        return add(f"distinct !DISubprogram({fields})")

    helper, calls, lines, scope = subprogram("helper", 1), {}, [], None
    for line in text.split("\n"):
        if match := _DEFINITION.match(line):
            scope = subprogram(match[2].strip('"'), match[3])
            line = f"{match[1]} !dbg {scope} {{"
        elif match := _MARK.search(line):
            numbers, place = match[1].split("@")[:0:-1], None
            for depth, number in enumerate(numbers, 1):
                fields = f"line: {number}, column: 3, scope: " + (f"{helper}, inlinedAt: {place}" if place else scope)
                key = (scope, *numbers[:depth])
                place = calls[key] = calls.get(key) or add(f"distinct !DILocation({fields})")
            line = f"{line[: match.start()]}, !dbg {place}"
        lines.append(line)
    lines += ["!llvm.dbg.cu = !{!101}", "!llvm.module.flags = !{!102}"]
    return "\n".join([*lines, *(f"!{number} = {node}" for number, node in enumerate(nodes, 100)), ""])


def without_marks(text):
    return _MARK.sub("", text)
