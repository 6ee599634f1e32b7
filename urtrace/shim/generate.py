"""The shim's generated C: each API as data, and a thin wrapper for each of its functions."""

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from pathlib import Path

from urtrace.api.model import Api, Binding, Field, Function, Kind, Shape, index_of
from urtrace.shim.hooks import host, kernel, track
from urtrace.shim.hooks.wrapper import Wrapper

NATIVE = Path(__file__).with_name("native")
_FUNCTIONS = """\
#pragma once
enum {{ {ids}, FUNCTION_COUNT }};
extern void *real_functions[FUNCTION_COUNT];
"""
_PROLOGUE = """\
#include "functions.h"
#include "host/host.h"
#include "kernel/kernel.h"
void *real_functions[FUNCTION_COUNT];
const char *const function_names[] = {{{names}}};
"""
_WRAPPER = """\
#ifndef FORWARD_{name}
#define FORWARD_{name} ((__typeof__(&{name}))real_functions[ID_{name}])
#endif
{free}
static {result} wrap_{name}({parameters}) {{
  const struct {name}_arguments arguments = {{{arguments}}};
  struct call call __attribute__((cleanup(call_unwound)));
  if (!call_enter(&call, ID_{name}, &type_{name}, &arguments, {traits})) {{
    call_exit(&call);{w.refused}
    return ({result})call_result(&call);
  }}{w.variables}{w.before}{dry_runs}
  while (call.is_due) {{{w.before_attempt}
    FORWARD(call, {forwarded});{w.after_attempt}
    if (call_may_retry(&call)) {{{w.may_retry}
    }}
  }}{w.returned}
  if (call.result == 0) {{{w.succeeded}
  }} else {{{w.failed}
  }}
  call_exit(&call);{w.recorded}
  return ({result})call_result(&call);
}}
"""
_DRY_RUNS = "\n  while (instrument_next_run(&launching)) {{{}\n  }}"
_FREE = """\
static void free_{name}(void *real, void *context, void *address) {{
  (void)real, FORWARD_{name}(context, address);
}}"""
_OWN_CALL = """\
struct own_{name} {{ struct own_call own; {members} }};
static inline void run_{name}(void *given) {{
  struct own_{name} *call = given;
  void *real = call->own.real;
  call->own.result = (int){callee}({stored});
}}
static inline bool own_{name}({parameters}) {{
  return own_call(run_{name}, &(struct own_{name}){{{{real, 0}}, {arguments}}}.own);
}}"""


def generate(
    api: Api, bindings: Sequence[Binding], build: Mapping[str, int | Path]
) -> dict[str, str]:
    """The text of each file, by its name. `api` is the sum of the bindings' own."""
    ids = ", ".join(f"ID_{function.symbol}" for function in api.functions)
    files = {"functions.h": _FUNCTIONS.format(ids=ids)}
    facts = ", ".join(f".{name} = {_literal(value)}" for name, value in build.items())
    # Its paths differ in each shim. They are kept apart, so that ccache can reuse the wrappers.
    files["build.c"] = f'#include "record/record.h"\nconst struct build build = {{{facts}}};\n'
    names = ", ".join(f'"{function.name}"' for function in api.functions)
    includes: list[str] = []
    wrappers: list[str] = []
    for binding in bindings:
        functions, name = binding.api.functions, binding.api.functions[0].api
        has = (f"#define HAS_{function.symbol} ," for function in functions)
        files[f"{name}_declarations.h"] = "\n".join(["#pragma once", binding.prologue, *has, ""])
        includes.append(f'#include "{name}_declarations.h"')
        if has_native := (NATIVE / name / f"{name}.h").exists():
            files[f"{name}_calls.h"] = "\n".join(_own_call(each, binding) for each in functions)
            includes.append(f'#include "{name}/{name}.h"')
        for function in functions:
            wrappers += _wrapper(api, function, binding, has_native)
        wrappers.append(binding.epilogue)
    parts = _PROLOGUE.format(names=names), *includes, *_types(api), *wrappers
    return files | {"generated.c": "\n".join(parts)}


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
            kind = f"MODEL_{type.kind.name}"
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
            f"  {{&{_symbol(field.type)}, MODEL_SHAPE_{field.shape.name}, "
            f"offsetof({c_type}, {field.name}), {field.output:d}, {on_failure:d}, {field.count}, "
            f"{sibling(field.length)}, {sibling(field.written)}, {sibling(tag)}, {tag_value}}},"
        )
    yield "};"
    description = f"MODEL_STRUCT, sizeof({c_type}), fields_{name}, {len(fields)}"
    yield f"const struct type {_symbol(name)} = {{{description}}};"


def _wrapper(api: Api, function: Function, binding: Binding, has_native: bool) -> Iterator[str]:
    name, parameters = function.symbol, binding.parameters[function.symbol]
    real = "real" if binding.takes_real else f"real_functions[ID_{name}]"
    wrapper = Wrapper(api, function, real, f"&{function.api}_api" if has_native else None)
    own = [import_module(f"urtrace.shim.hooks.{function.api}")] if has_native else []
    for module in (track, kernel, host, *own):
        module.add_hooks(wrapper)
    yield f"struct {name}_arguments {{ {' '.join(f'{each};' for each in parameters)} }};"
    yield from _struct(api, name, f"struct {name}_arguments", function.params)
    yield _WRAPPER.format(
        name=name,
        result=function.result,
        parameters=", ".join(["void *real"] * binding.takes_real + parameters),
        arguments=", ".join(param.name for param in function.params),
        traits=" | ".join(wrapper.traits) or 0,
        free=_FREE.format(name=name) * wrapper.is_free,
        dry_runs=_DRY_RUNS.format(wrapper.dry_run) * bool(wrapper.dry_run),
        forwarded=wrapper.forwarded(),
        w=wrapper,
    )


def _own_call(function: Function, binding: Binding) -> str:
    """A typed call for the shim's own use. track/api.h says how it is made."""
    name, parameters = function.symbol, binding.parameters[function.symbol]
    return _OWN_CALL.format(
        name=name,
        members=" ".join(f"{each};" for each in parameters),
        callee=f"FORWARD_{name}" if binding.takes_real else f"((__typeof__(&{name}))real)",
        stored=", ".join(f"call->{param.name}" for param in function.params),
        parameters=", ".join(["void *real", *parameters]),
        arguments=", ".join(param.name for param in function.params),
    )
