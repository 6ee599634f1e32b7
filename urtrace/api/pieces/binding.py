"""The pieces API's part of a shim: two functions that the shim exports, and only records."""

from urtrace.api.model import ADDRESS, Api, Binding, Enumerator, Field, Function, Kind, Type

_NAME, _RESULT = "pieces", "urtrace_result"
_START, _SIZE = Field("start", ADDRESS), Field("size", "size_t")
API = Api(
    (1, 0),
    (
        Function("urtracePieceAlloc", (_START, _SIZE), api=_NAME, result=_RESULT),
        Function("urtracePieceFree", (_START,), api=_NAME, result=_RESULT),
    ),
    {
        ADDRESS: Type(Kind.ADDRESS, 8),
        "size_t": Type(Kind.UNSIGNED, 8),
        _RESULT: Type(
            Kind.ENUM,
            4,
            enumerators={0: Enumerator("SUCCESS"), 1: Enumerator("REFUSED")},
            api=_NAME,
        ),
    },
)
_EXPORT = """\
__attribute__((visibility("default"))) void {name}({parameters}) {{ wrap_{name}({arguments}); }}
"""


def pieces_binding() -> Binding:
    parameters = {
        each.name: [f"{param.type} {param.name}" for param in each.params] for each in API.functions
    }
    prologue, epilogue = f"typedef int {_RESULT};\n", ""
    for each in API.functions:
        prologue += f"#define FORWARD_{each.name}(...) 0\n"
        epilogue += _EXPORT.format(
            name=each.name,
            parameters=", ".join(parameters[each.name]),
            arguments=", ".join(param.name for param in each.params),
        )
    return Binding(API, parameters, prologue, epilogue)
