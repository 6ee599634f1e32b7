"""Runs the integer instructions of PTX, one work-item at a time, since CI has no NVIDIA GPU."""

import operator
import re
from collections import defaultdict

from urtrace.kernels.ptx.syntax import Text, items_of, number_in, operands_in, variables_in

# Where the generic addresses of each state space begin.
WINDOWS = {"shared": 0x7100_0000_0000, "local": 0x7200_0000_0000, "const": 0x7300_0000_0000}
VARIABLES, SHARED_START = 0x7400_0000_0000, 1024
BINARY = {
    **{name: getattr(operator, name) for name in ("add", "sub", "mul", "xor")},
    **{"and": operator.and_, "or": operator.or_, "shl": operator.lshift, "shr": operator.rshift},
    **{"min": min, "max": max},
}


class Machine:
    def __init__(self, ptx, dynamic_shared=0):
        self.text, self.dynamic_shared = Text(ptx), dynamic_shared
        self.memory, self.calls = {}, []  # by byte, and any other address is a fault
        self.tops = {"shared": SHARED_START, "local": 8, "const": 8, "global": VARIABLES}
        self.symbols = {name: self.place(each) for name, each in self.text.variables.items()}

    def write(self, address, data):
        self.memory.update(enumerate(data, address))

    def read(self, address, size):
        return bytes(self.memory[address + at] for at in range(size))

    def place(self, variable):
        space = re.search(r"\.(shared|const|global)\b|\.param|$", variable.text)[1] or "local"
        is_dynamic = ".extern" in variable.text
        size = self.dynamic_shared if is_dynamic else variable.bits // 8 * variable.length
        start = self.tops[space]
        self.tops[space] += size + -size % 8
        values = items_of(variable.text.partition("=")[2].strip(" ;"))
        self.write(WINDOWS.get(space, 0) + start, bytes(map(int, values)).ljust(size, b"\0"))
        return start

    def launch(self, kernel, arguments, items):
        """The work-items are one group. Each argument is its bytes."""
        for item in range(items):
            self.special = defaultdict(int, {"%tid.x": item, "%ntid.x": items})
            self.special["%dynamic_smem_size"] = self.dynamic_shared
            self.call(kernel, arguments)

    def call(self, name, arguments):
        function, frame = self.text.functions[name], defaultdict(int, self.symbols | self.special)
        results, parameters = (
            [variables_in(each)[0] for each in listed.split(",") if each.strip()]
            for listed in (function.results, function.parameters)
        )
        for each in results + parameters:
            frame[each.name] = 0 if ".reg" in each.text else self.place(each)
        for each, value in zip(parameters, arguments, strict=True):
            self.assign(frame, each.name, value)
        self.calls.append(name)
        self.run(list(self.text.statements(function.body)), frame)
        return [self.passed(frame, each) for each in results]

    def passed(self, frame, variable):
        if ".reg" in variable.text:
            return frame[variable.name]
        return self.read(
            WINDOWS["local"] + frame[variable.name], variable.bits // 8 * variable.length
        )

    def assign(self, frame, name, value):
        if isinstance(value, bytes):
            self.write(WINDOWS["local"] + frame[name], value)
        else:
            frame[name] = value

    def run(self, statements, frame):
        labels = {each.operands: at for at, each in enumerate(statements) if each.name == ":"}
        at, declared = 0, {}
        while at < len(statements):
            (name, text, guard), at = statements[at], at + 1
            words, given = name.split("."), operands_in(text)
            if name in (".param", ".local"):
                (variable,) = variables_in(f"{name} {text}")
                frame[variable.name], declared[variable.name] = self.place(variable), variable
            elif words[0] in ("", ":", "{", "}", "bar", "membar") or (
                guard and not value_of(frame, guard)
            ):
                pass
            elif words[0] == "ret":
                return
            elif words[0] == "bra":
                at = labels[given[0]]
            elif words[0] == "call":
                targets = items_of(given.pop(0)) if given[0][0] == "(" else []
                passed = [
                    self.passed(frame, declared[each])
                    if each in declared
                    else value_of(frame, each)
                    for each in items_of(given[1])
                ]
                for target, value in zip(targets, self.call(given[0], passed), strict=True):
                    self.assign(frame, target, value)
            elif words[0] in ("ld", "st", "atom"):
                self.access(frame, words, given)
            else:
                frame[given[0]] = compute(words, [value_of(frame, each) for each in given[1:]])

    def access(self, frame, words, given):
        base, *offset = given[words[0] != "st"].strip("[]").split("+")
        space = "local" if "param" in words else next((e for e in words if e in WINDOWS), "")
        address = value_of(frame, base) + sum(map(number_in, offset))
        address = WINDOWS[space] + address % (1 << 32) if space else address % (1 << 64)
        size = int(words[-1][1:]) // 8
        for position, item in enumerate(items_of(given[words[0] == "st"])):
            at = address + position * size
            old = int.from_bytes(self.read(at, size), "little", signed=words[-1][0] == "s")
            new = value_of(frame, item) if words[0] == "st" else old
            new = BINARY[words[-2]](old, value_of(frame, given[2])) if words[0] == "atom" else new
            self.write(at, typed(new, f"u{8 * size}").to_bytes(size, "little"))
            if words[0] != "st":
                frame[item] = old


def value_of(frame, operand):
    if operand.startswith("!"):
        return int(not frame[operand[1:]])
    first, *taken = operand.split(" - ")
    return frame[operand] if number_in(first) is None else number_in(first) - sum(map(int, taken))


def typed(value, type):
    bits = 1 if type == "pred" else int(type[1:])
    half = 1 << bits - 1 if type[0] == "s" else 0
    return (value + half) % (1 << bits) - half


def compute(words, values):
    name, type = words[0], words[-1]
    if name == "isspacep":
        return int(not WINDOWS["shared"] <= values[0] < VARIABLES)
    if name == "cvta":
        return values[0] + WINDOWS.get(words[-2], 0) * (-1 if "to" in words else 1)
    if name == "selp":
        return values[0] if values[2] else values[1]
    first, *rest = (typed(each, type) for each in values[:2])
    if name in ("mov", "cvt"):
        return typed(first, words[1])
    if name == "setp":
        holds = int(getattr(operator, words[1])(first, rest[0]))
        return BINARY[words[2]](holds, values[2]) if len(values) > 2 else holds
    result = first * rest[0] + values[2] if name == "mad" else BINARY[name](first, rest[0])
    return typed(result, f"{type[0]}64" if "wide" in words else type)
