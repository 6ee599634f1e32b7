"""Writes a client that calls every function with distinct arguments, and an adapter for it.

The adapter knows no table layout. Each slot notes its own number and jumps to the client's
receiver for the call in progress, so a run without urtrace says which slot is right.
"""

import itertools

from urtrace.api.model import Kind, Shape

LENGTH = 2
FAILURES = 5000  # past the real results, some of which make the shim ask the adapter why

_CLIENT = """\
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <ur_api.h>
enum {{ FAILURES = {failures} }};
void *receiver;
int slot_reached, wanted_result;
static bool intact;
#define SAME(name) (memcmp(&sent_arguments->name, &name, sizeof name) == 0)
{functions}
int main(void) {{
  urLoaderInit(0, NULL);
  for (wanted_result = 0; wanted_result < 2; wanted_result++) {{
{calls}
  }}
}}
"""

_FUNCTION = """\
static struct {{ {members} }} *sent_{name};
static ur_result_t receive_{name}({parameters}) {{
  __auto_type sent_arguments = sent_{name};
  intact = errno == {number} && {same};
  {writes}
  errno = {number} + 1000;
  return wanted_result * (FAILURES + {number});
}}
static void call_{name}(void) {{
  __typeof__(*sent_{name}) sent = {{{values}}};
  sent_{name} = &sent, receiver = receive_{name}, intact = false, slot_reached = -1;
  errno = {number};
  int result = {name}({arguments}), error = errno;
  intact &= result == wanted_result * (FAILURES + {number}) && error == {number} + 1000;
  printf("{name} %d %s\\n", slot_reached, intact ? "ok" : "CHANGED");
}}
"""


def adapter_source(table_sizes):
    slots = [(getter, slot) for getter, size in table_sizes.items() for slot in range(size)]
    lines = [
        "extern void *receiver; extern int slot_reached, loads __attribute__((weak));",
        "__attribute__((constructor)) static void count(void) { if (&loads) loads++; }",
    ]
    for number in range(len(slots)):
        jump = (
            f"mov slot_reached@GOTPCREL(%rip), %r11; movl ${number}, (%r11); "
            "mov receiver@GOTPCREL(%rip), %r11; jmp *(%r11)"
        )
        lines.append(f'__attribute__((naked)) static void slot{number}(void) {{ asm("{jump}"); }}')
    for getter in table_sizes:
        fills = " ".join(f"table[{s}] = slot{n};" for n, (g, s) in enumerate(slots) if g == getter)
        lines.append(f"int {getter}(int version, void **table) {{ {fills} return 0; }}")
    return "\n".join(lines)


class Client:
    """`inputs` and `outputs` hold what a trace must show, by function and parameter."""

    def __init__(self, api, declared):
        self._api = api
        self._numbers = itertools.count(0x10001, 8)
        self.inputs, self.outputs = {}, {}
        functions = [
            self._function(function, declared[function.name], number)
            for number, function in enumerate(api.functions, 1)
        ]
        calls = "\n".join(f"call_{function.name}();" for function in api.functions)
        self.source = _CLIENT.format(functions="\n".join(functions), calls=calls, failures=FAILURES)

    def _function(self, function, members, number):
        values, writes = [], []
        inputs = self.inputs[function.name] = {}
        outputs = self.outputs[function.name] = {}
        for param in function.params:
            code, recorded = self._field(param, function.params)
            (outputs if param.output else inputs)[param.name] = recorded
            if param.output:
                writes.append(f"memcpy({param.name}, {code}, sizeof({code}));")
                code = "(void *)(char[256]){0}"
            values.append(code)
        return _FUNCTION.format(
            name=function.name,
            number=number,
            members=" ".join(f"{member.code};" for member in members),
            parameters=", ".join(member.code for member in members),
            same=" && ".join(f"SAME({member.name})" for member in members),
            writes=" ".join(writes),
            values=", ".join(values),
            arguments=", ".join(f"sent.{member.name}" for member in members),
        )

    def _field(self, field, siblings):
        """A C expression, and its recorded form."""
        if any(field.name == other.length for other in siblings):
            return str(LENGTH), LENGTH
        if any(field.name == other.written for other in siblings):
            return f"(({field.type}[]){{{LENGTH}}})", [LENGTH]
        if field.shape is Shape.VALUE:
            return self._value(field.type)
        if field.shape is Shape.CHAIN:
            return "NULL", None
        if field.shape is Shape.BYTES:
            data = next(self._numbers).to_bytes(8, "little")[
                : LENGTH if field.length or field.written else 8
            ]
            return f"((unsigned char[]){{{', '.join(map(str, data))}}})", data
        count = {Shape.POINTER: 1, Shape.ARRAY: LENGTH, Shape.INLINE: field.count}[field.shape]
        codes, recorded = zip(*(self._value(field.type) for _ in range(count)), strict=True)
        elements = f"{{{', '.join(codes)}}}"
        array = elements if field.shape is Shape.INLINE else f"(({field.type}[]){elements})"
        return array, list(recorded)

    def _value(self, name):
        described, number = self._api.types[name], next(self._numbers)
        if described.kind is Kind.STRUCT:
            return self._struct(name, described.fields)
        if described.kind is Kind.STRING:
            return f'"text {number}"', f"text {number}".encode()
        if described.kind is Kind.BOOL:
            number = number // 8 % 2
        elif described.size == 8 and described.kind is not Kind.FLOAT:
            number += 0x1234 << 32
        elif described.size < 4:
            number = number // 8 % 128
        return f"({name}){number}", number

    def _struct(self, name, fields):
        """Of a union, this takes the last member."""
        tag, choice = next((field.when for field in reversed(fields) if field.when), (None, None))
        members, recorded = [], []
        for field in fields:
            if field.when and field.when[1] != choice:
                recorded.append(None)
                continue
            code, value = (choice, choice) if field.name == tag else self._field(field, fields)
            members.append(f".{field.name} = {code}")
            recorded.append(value)
        return f"({name}){{{', '.join(members)}}}", recorded
