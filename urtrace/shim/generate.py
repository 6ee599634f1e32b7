"""The shim's generated C: the API as data, a thin wrapper for each function, and the getters."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from urtrace.api.declarations import Member
from urtrace.api.model import Api, Field, Function, Kind, Shape, index_of
from urtrace.api.overlay import Meaning, overlay
from urtrace.shim.layout import Layout

_PROLOGUE = """\
#include "hooks.h"
#include <errno.h>
#include <ur_api.h>

#define REAL(name) ((__typeof__(&name))real_functions[ID_##name])
enum {{ {ids}, FUNCTION_COUNT }};
void *real_functions[FUNCTION_COUNT];
const char *const function_names[] = {{{names}, NULL}};
const struct build build = {{{build}}};

#if {can_time}
#include "timed_queues.h"
#else
#define TIMED(forward) forward
#endif
"""

_WRAPPER = """\
#ifndef FORWARD_{name}
#define FORWARD_{name} REAL({name})
#endif
static ur_result_t UR_APICALL wrap_{name}({parameters}) {{
  const struct {name}_arguments arguments = {{{arguments}}};
  struct call call __attribute__((cleanup(call_unwound)));
  int refusal = call_enter(&call, ID_{name}, &type_{name}, &arguments, {traits});
  if (refusal)
    return (ur_result_t)call_exit(&call, refusal);
  {before};
  ur_result_t outcome = UR_RESULT_SUCCESS;
  for (int attempt = 0; attempt == 0 ? !({skip_if}) : attempt == 1 && outcome && ({retry_if});
       attempt++) {{
    errno = call.saved_errno;
    outcome = {timed}(FORWARD_{name}({arguments}));
    call.saved_errno = errno;
  }}
  {returned};
  if (outcome == UR_RESULT_SUCCESS) {{
    {after};
    {submitted};
  }} else if ((int)outcome == build.adapter_specific) {{
    failure_ask_adapters();
  }}
  return (ur_result_t)call_exit(&call, (int)outcome);
}}
"""

_GETTER = """\
__attribute__((visibility("default"))) int {getter}(uint32_t version, void **slots) {{
  static const struct slot known[] = {{{slots}}};
  static const struct table table = {{"{getter}", known, {count}}};
  return downstream_fill(&table, version, slots, __builtin_return_address(0));
}}
"""

# The OpenCL adapter turns CL_MEM_OBJECT_ALLOCATION_FAILURE into UNKNOWN.
_NO_MEMORY = (
    "ERROR_OUT_OF_HOST_MEMORY",
    "ERROR_OUT_OF_DEVICE_MEMORY",
    "ERROR_OUT_OF_RESOURCES",
    "ERROR_MEM_OBJECT_ALLOCATION_FAILURE",
    "ERROR_UNKNOWN",
)

_C_KINDS = {
    Kind.SIGNED: "K_SIGNED",
    Kind.FLOAT: "K_FLOAT",
    Kind.ADDRESS: "K_ADDRESS",
    Kind.STRING: "K_STRING",
    Kind.STRUCT: "K_STRUCT",
}


def generate(
    api: Api,
    layout: Layout,
    declared: Mapping[str, list[Member]],
    build: Mapping[str, int | Path],
) -> str:
    ids = ", ".join(f"ID_{function.name}" for function in api.functions)
    settings = ", ".join(f".{name} = {_literal(value)}" for name, value in build.items())
    names = ", ".join(f'"{function.name}"' for function in api.functions)
    can_time = int(api.version >= (0, 10))
    parts = [
        _PROLOGUE.format(ids=ids, names=names, build=settings, can_time=can_time),
        *_types(api),
    ]
    for function in api.functions:
        parts += _wrapper(api, function, declared[function.name])
    for getter, slots in layout.items():
        known = ", ".join(f"{{{slot}, ID_{name}, wrap_{name}}}" for name, slot in slots.items())
        parts.append(_GETTER.format(getter=getter, slots=known, count=len(slots)))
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


def _wrapper(api: Api, function: Function, members: list[Member]) -> Iterator[str]:
    name, meaning = function.name, overlay().meaning(function.name)
    yield f"struct {name}_arguments {{ {' '.join(f'{member.code};' for member in members)} }};"
    yield from _struct(api, name, f"struct {name}_arguments", function.params)
    yield _WRAPPER.format(
        name=name,
        parameters=", ".join(member.code for member in members),
        arguments=", ".join(member.name for member in members),
        traits=" | ".join(_traits(api, function, meaning)) or "0",
        before=meaning.shim.before or "",
        skip_if=meaning.shim.skip_if or "false",
        retry_if=meaning.shim.retry_if or _retry(api, meaning),
        returned=meaning.shim.returned or "",
        after=meaning.shim.after or "",
        submitted=_submission(function),
        timed="TIMED" if _submission(function) else "",
    )


def _traits(api: Api, function: Function, meaning: Meaning) -> Iterator[str]:
    names_pointer = any("pointer" in kind for each in meaning.effects for kind in each.values())
    if names_pointer or meaning.command == "kernel":
        yield "NAMES_MEMORY"
    # A command's event is left out, since commands are most of the calls.
    makes_handle = any(api.types[output.type].is_handle for output in function.outputs)
    if meaning.has("Allocate") or (makes_handle and not _submission(function)):
        yield "MAY_LEAK"


def _retry(api: Api, meaning: Meaning) -> str:
    """Adapters allocate lazily, so almost any call may be the one that needs a buffer's memory."""
    codes = [code for name in _NO_MEMORY if (code := api.result_named(name))]
    if not codes or meaning.releases or meaning.has("Free", "Await"):
        return "false"
    return f"({' || '.join(f'outcome == {code}' for code in codes)}) && quarantine_drain(NULL)"


def _submission(function: Function) -> str:
    """A function that can return an event, and is no command buffer's, submits a command."""
    names = [param.name for param in function.params]
    if "phEvent" not in names or "hQueue" not in names:
        return ""
    blocking = next((name for name in names if name.startswith("blocking")), "false")
    waits = "numEventsInWaitList, phEventWaitList" if "phEventWaitList" in names else "0, NULL"
    return f"pending_submitted(&call, hQueue, {blocking}, {waits}, phEvent)"
