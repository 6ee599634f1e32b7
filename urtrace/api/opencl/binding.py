"""OpenCL's part of a shim: its model, and the C between the loader's table and the wrappers."""

from urtrace.api.model import Binding, Function
from urtrace.api.opencl.declarations import Declarator, Prototype
from urtrace.api.opencl.device import Query
from urtrace.api.opencl.header import ERROR_CODE, RETURNED, OpenclHeader

_ROUTES = 4  # the real functions that one name can have: one for each loader or platform

# A wrapper returns a result code, and has what the function returns as its last output.
_FORWARD = """\
typedef {returned} signature_{symbol}({types});
static inline cl_error forward_{symbol}(signature_{symbol} *real{parameters}) {{
  {body}
}}
#define FORWARD_{symbol}(...) forward_{symbol}(real, ##__VA_ARGS__)
"""
_ENTRY = """\
static void *routes_{symbol}[ROUTES];
static __attribute__((noinline)) {returned} enter_{symbol}({with_real}) {{
  BYPASS_IF_FROM_ADAPTER(((signature_{symbol} *)real)({arguments}))
  {body}
}}
"""
_ROUTE = """\
static {returned} route{route}_{symbol}({parameters}) {{
  return enter_{symbol}(routes_{symbol}[{route}]{arguments});
}}
"""


def opencl_binding(header: OpenclHeader) -> Binding:
    prologue = [f"#define {name} {value}" for name, value in header.declarations.macros.items()]
    prologue += ["#include <CL/cl_icd.h>", f"enum {{ ROUTES = {_ROUTES} }};"]
    prologue.append(f"#define DEVICE_QUERIES {{{', '.join(map(hex, Query))}}}")
    prologue += [header.annotations.typedefs, _property_members(header)]
    parameters, epilogue, table = {}, [], []
    for function, prototype in zip(header.api.functions, header.prototypes.values(), strict=True):
        parameters[function.symbol] = _wrapper_parameters(function, prototype)
        prologue.append(_forward(function, prototype))
        epilogue += _entries(function, prototype)
        is_dispatched = function.name in header.declarations.dispatched
        slot = f"SLOT({function.name})" if is_dispatched else "NO_SLOT"
        routes = ", ".join(f"route{n}_{function.symbol}" for n in range(_ROUTES))
        row = f"ID_{function.symbol}, {slot}, {bool(function.variant):d}, routes_{function.symbol}"
        table.append(f"{{{row}, {{{routes}}}}},")
    epilogue += ["const struct routed opencl_functions[] = {", *table, "{0}};"]
    before, after = "\n".join(prologue), "\n".join(epilogue)
    return Binding(header.api, parameters, before, after, takes_real=True)


def _property_members(header: OpenclHeader) -> str:
    members = "".join(f"{each}; " for each in header.annotations.properties.values())
    return f"struct cl_property {{ cl_property_name name; union {{ cl_ulong value; {members}}}; }};"


def _type(given: Declarator) -> str:
    return f"{'const ' * given.is_const}{given.type} {'*' * given.stars}"


def _declared(params: list[Declarator]) -> list[str]:
    return [_type(each) + each.name for each in params]


def _wrapper_parameters(function: Function, prototype: Prototype) -> list[str]:
    given = _declared([each for each in prototype.params if each.name != ERROR_CODE])
    return given + [f"{_type(prototype.returned)}*{RETURNED}"] * _returns_output(function)


def _returns_output(function: Function) -> bool:
    return any(param.name == RETURNED for param in function.params)


def _has_error_code(prototype: Prototype) -> bool:
    return any(each.name == ERROR_CODE for each in prototype.params)


def _forward(function: Function, prototype: Prototype) -> str:
    given = ", ".join("&code" if p.name == ERROR_CODE else p.name for p in prototype.params)
    if _has_error_code(prototype):
        body = f"cl_int code = CL_SUCCESS; *{RETURNED} = real({given}); return code;"
    elif _returns_output(function):
        body = f"return !(*{RETURNED} = real({given}));"
    else:
        body = f"return real({given}){', CL_SUCCESS' * (prototype.returned.type == 'void')};"
    return _FORWARD.format(
        symbol=function.symbol,
        returned=_type(prototype.returned),
        types=", ".join(map(_type, prototype.params)) or "void",
        parameters="".join(f", {each}" for each in _wrapper_parameters(function, prototype)),
        body=body,
    )


def _entries(function: Function, prototype: Prototype) -> list[str]:
    """The C that the loader calls: a route for each real function, and the entry they share."""
    symbol, returned = function.symbol, _type(prototype.returned)
    declared = _declared(prototype.params)
    names = [each.name for each in prototype.params]
    given = "".join(f", {'&' * (p.name == RETURNED)}{p.name}" for p in function.params)
    call = f"wrap_{symbol}(real{given})"
    if _has_error_code(prototype):
        call = f"give_code({ERROR_CODE}, {call})"
    body = f"return {'(void)' * (returned == 'void ')}{call};"
    if _returns_output(function):
        body = f"{returned}{RETURNED} = NULL; {call}; return {RETURNED};"
    for array in function.outputs:
        if array.written and array.name in ("kernels", "out_devices"):
            count = array.written
            body = f"cl_uint count; {count} = count_for({array.name}, {count}, &count); {body}"
    shared = {"symbol": symbol, "returned": returned, "parameters": ", ".join(declared) or "void"}
    with_real = ", ".join(["void *real", *declared])
    entry = _ENTRY.format(**shared, with_real=with_real, arguments=", ".join(names), body=body)
    forwarded = "".join(f", {name}" for name in names)
    return [entry, *(_ROUTE.format(**shared, route=n, arguments=forwarded) for n in range(_ROUTES))]
