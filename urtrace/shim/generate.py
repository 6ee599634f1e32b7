"""The shim's generated C: each API as data, and a thin wrapper for each of its functions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from urtrace.api.model import Api, Binding, Field, Function, Kind, Shape, index_of
from urtrace.shim.hooks.opencl import OpenclHooks
from urtrace.shim.hooks.plain import Hooks
from urtrace.shim.hooks.ur import UrHooks

_HOOKS: dict[str, type[Hooks]] = {"ur": UrHooks, "opencl": OpenclHooks}
_PROLOGUE = """\
#include "hooks/hooks.h"
#include <errno.h>

#define REAL(name) ((__typeof__(&name))real_functions[ID_##name])
enum {{ {ids}, FUNCTION_COUNT }};
void *real_functions[FUNCTION_COUNT];
const char *const function_names[] = {{{names}, NULL}};
const struct build build = {{{build}}};
"""

_WRAPPER = """\
#ifndef FORWARD_{name}
#define FORWARD_{name} REAL({name})
#endif
static {result} wrap_{name}({parameters}) {{
  const struct {name}_arguments arguments = {{{arguments}}};
  struct call call __attribute__((cleanup(call_unwound)));
  int refusal = call_enter(&call, ID_{name}, &type_{name}, &arguments, {traits});
  if (refusal) {{
    call_exit(&call, refusal);
{refused}
    return ({result})refusal;
  }}
{before}
  {result} outcome = 0;
  for (int attempt = 0; attempt == 0 ? !({skip_if}) : attempt == 1 && outcome && ({retry_if});
       attempt++) {{
    errno = call.saved_errno;
    outcome = {timed}(FORWARD_{name}({arguments}));
    call.saved_errno = errno;
  }}
{returned}
  if (outcome == 0) {{
{succeeded}
  }} else {{
{failed}
  }}
  outcome = call.forced ? ({result})call.forced : outcome;
  call_exit(&call, (int)outcome);
{after}
  errno = call.saved_errno;
  return outcome;
}}
"""

_C_KINDS = {
    Kind.SIGNED: "K_SIGNED",
    Kind.FLOAT: "K_FLOAT",
    Kind.ADDRESS: "K_ADDRESS",
    Kind.STRING: "K_STRING",
    Kind.STRUCT: "K_STRUCT",
}


def generate(api: Api, bindings: Sequence[Binding], build: Mapping[str, int | Path]) -> str:
    """`api` is the sum of the bindings' own."""
    ids = ", ".join(f"ID_{function.symbol}" for function in api.functions)
    settings = ", ".join(f".{name} = {_literal(value)}" for name, value in build.items())
    names = ", ".join(f'"{function.name}"' for function in api.functions)
    parts = [_PROLOGUE.format(ids=ids, names=names, build=settings)]
    parts += [*(binding.prologue for binding in bindings), *_types(api)]
    for binding in bindings:
        for function in binding.api.functions:
            parts += _wrapper(api, function, binding)
        parts.append(binding.epilogue)
    return "\n".join(parts)


def _literal(value: int | Path) -> str:
    if isinstance(value, int):
        return str(value)
    return '"' + "".join(f"\\{byte:03o}" for byte in os.fsencode(value)) + '"'


def _symbol(type_name: str) -> str:
    return "type_" + type_name.replace(" *", "_pointer")


def _types(api: Api) -> Iterator[str]:
    for name in api.types:
        yield f"extern const struct type {_symbol(name)};"
    for name, type in api.types.items():
        if type.kind is Kind.STRUCT:
            yield from _struct(api, name, name, type.fields)
        else:
            kind = _C_KINDS.get(type.kind, "K_UNSIGNED")
            yield f"const struct type {_symbol(name)} = {{{kind}, sizeof({name}), NULL, 0}};"
    links = "".join(f"{{{n}, &{_symbol(name)}}}, " for n, name in api.chained_types().items())
    yield f"const struct chained_type chained_types[] = {{{links}{{0, NULL}}}};"


def _struct(api: Api, name: str, c_type: str, fields: tuple[Field, ...]) -> Iterator[str]:
    def sibling(field_name: str | None) -> str:
        return f"&fields_{name}[{index_of(fields, field_name)}]" if field_name else "NULL"

    yield f"static const struct field fields_{name}[] = {{"
    for field in fields:
        tag, tag_value = field.when or (None, 0)
        type = api.types[field.type]
        # Whatever a failed call left there, the program may go on to use.
        on_failure = field.shape is Shape.POINTER and (type.is_handle or type.kind is Kind.ADDRESS)
        yield (
            f"  {{&{_symbol(field.type)}, S_{field.shape.name}, offsetof({c_type}, {field.name}), "
            f"{field.output:d}, {on_failure:d}, {field.count}, {sibling(field.length)}, "
            f"{sibling(field.written)}, {sibling(tag)}, {tag_value}}},"
        )
    yield "};"
    description = f"K_STRUCT, sizeof({c_type}), fields_{name}, {len(fields)}"
    yield f"const struct type {_symbol(name)} = {{{description}}};"


def _wrapper(api: Api, function: Function, binding: Binding) -> Iterator[str]:
    name, hooks = function.symbol, _HOOKS.get(function.api, Hooks)(api, function)
    parameters = binding.parameters[name]
    yield f"struct {name}_arguments {{ {' '.join(f'{each};' for each in parameters)} }};"
    yield from _struct(api, name, f"struct {name}_arguments", function.params)
    yield _WRAPPER.format(
        name=name,
        result=function.result,
        parameters=", ".join(["void *real"] * binding.takes_real + parameters),
        arguments=", ".join(param.name for param in function.params),
        traits=" | ".join(hooks.traits),
        refused=_statements(hooks.refused),
        before=_statements(hooks.before),
        skip_if=hooks.skip_if,
        retry_if=hooks.retry_if,
        returned=_statements(hooks.returned),
        succeeded=_statements(hooks.succeeded),
        failed=_statements(hooks.failed),
        after=_statements(hooks.after),
        timed="TIMED" * hooks.is_timed,
    )


def _statements(lines: list[str]) -> str:
    return "\n".join(f"  {line};" for line in lines)
