"""The pieces API's part of a shim: two functions that the shim exports, and only records."""

from urtrace.api.model import ADDRESS, Api, Binding, Enumerator, Field, Function, Kind, Type

_NAME, _RESULT = "pieces", "urtrace_result"
_START, _SIZE = Field("start", ADDRESS), Field("size", "size_t")
_FUNCTIONS = (
    Function("urtracePieceAlloc", (_START, _SIZE), api=_NAME, result=_RESULT),
    Function("urtracePieceFree", (_START,), api=_NAME, result=_RESULT),
)
_RESULTS = {0: Enumerator("SUCCESS"), 1: Enumerator("REFUSED")}
_TYPES = {
    ADDRESS: Type(Kind.ADDRESS, 8),
    "size_t": Type(Kind.UNSIGNED, 8),
    _RESULT: Type(Kind.ENUM, 4, enumerators=_RESULTS, api=_NAME),
}
API = Api((1, 0), _FUNCTIONS, _TYPES)
_EXPORT = "EXPORTED void {0}({1}) {{ wrap_{0}({2}); }}\n"


def pieces_binding() -> Binding:
    parameters, prologue, epilogue = {}, f"typedef int {_RESULT};\n", ""
    for each in _FUNCTIONS:
        parameters[each.name] = declared = [f"{param.type} {param.name}" for param in each.params]
        arguments = ", ".join(param.name for param in each.params)
        prologue += f"#define FORWARD_{each.name}(...) 0\n"
        epilogue += _EXPORT.format(each.name, ", ".join(declared), arguments)
    return Binding(API, parameters, prologue, epilogue)
