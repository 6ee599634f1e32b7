"""The test kit for rules: feeds calls to the checker as the shim would, with no device."""

import itertools
import struct
import sys
from collections.abc import Callable, Sequence
from functools import cache, partial
from types import FrameType
from typing import Any

from urtrace.api.model import Api, Field, Kind, Shape
from urtrace.api.pieces import binding as pieces
from urtrace.api.ur.discover import find_runtime
from urtrace.api.ur.header import Header
from urtrace.check.checker import Checker
from urtrace.config.catalogue import ADVICE, Catalogue
from urtrace.config.spelling import near_miss, suggestion
from urtrace.finding import Finding
from urtrace.rule import Rule
from urtrace.shim.compiler import find_compiler
from urtrace.trace import records
from urtrace.trace.location import Frame

_NEVER_REACH_AN_ADAPTER = ("urLoader", "urDeviceGetSelected")
_FIRST_ADDRESS = 1 << 32
_SETTERS = {
    "VALUE": ("urKernelSetArgValue", "pArgValue"),
    "POINTER": ("urKernelSetArgPointer", "pArgValue"),
    "MEM_OBJ": ("urKernelSetArgMemObj", "hArgValue"),
}


def api_in(header: Header) -> Api:
    names = header.declarations.functions
    return header.api([name for name in names if not name.startswith(_NEVER_REACH_AN_ADAPTER)])


@cache
def _installed_api() -> Api:
    return api_in(Header(find_runtime().header, find_compiler()))


class Scenario:
    """`s.urQueueCreate(hContext=c)` makes that call, and returns its outputs.

    An argument that is not given is zero or null, except that an output handle or pointer is new.
    An enumerator is given by name, a string as text, a struct as a dict, and a pointer to one value
    as that value. `result` makes the call fail. Each call's stack is its line in the test.

    It runs the rules that it is given, or else those that find bugs, and raises what they raise.
    """

    def __init__(self, *rules: Rule, api: Api | None = None, forked: bool = False) -> None:
        self.api = (api or _installed_api()) + pieces.API
        process = records.Process(1, b"program", b"", forked, has_red_zones=True)
        chosen = rules or (each for each in Catalogue().values() if each.family != ADVICE)
        self.checker = Checker(self.api, process, dict.fromkeys(chosen))
        self._numbers = {function.name: n for n, function in enumerate(self.api.functions)}
        self._addresses = itertools.count(_FIRST_ADDRESS, 1 << 24)
        self.adapter = self.urAdapterGet(NumEntries=1, phAdapters=[self.fresh()])[0]
        either = {"hAdapter": self.adapter, "phAdapters": [self.adapter], "NumAdapters": 1}
        owner = {p.name: either[p.name] for p in self.params("urPlatformGet") if p.name in either}
        self.platform = self.urPlatformGet(**owner, NumEntries=1, phPlatforms=[self.fresh()])[0]
        self.device = self.new_device()
        self.context = self.new_context()
        self.queue = self.new_queue()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if not name.startswith("ur"):
            raise AttributeError(f"a scenario has no {name}.{near_miss(name, dir(self))}")
        self._number_of(name)
        return lambda **given: self.enter(name, **given)()

    def params(self, name: str) -> tuple[Field, ...]:
        return self.api.functions[self._number_of(name)].params

    def fresh(self) -> int:
        """An address that has not been used before."""
        return next(self._addresses)

    def new_device(self) -> Any:
        return self.urDeviceGet(hPlatform=self.platform, NumEntries=1, phDevices=[self.fresh()])[0]

    def new_context(self) -> Any:
        return self.urContextCreate(DeviceCount=1, phDevices=[self.device])

    def new_queue(self, context: int | None = None, out_of_order: bool = False) -> Any:
        properties = {"flags": int(out_of_order)}
        return self.urQueueCreate(
            hContext=context or self.context, hDevice=self.device, pProperties=properties
        )

    def usm(self, size: int = 4096, **given: Any) -> Any:
        usual = {"hContext": self.context, "hDevice": self.device, "size": size}
        return self.urUSMDeviceAlloc(**usual | given)

    def buffer(self, size: int = 4096, **given: Any) -> Any:
        return self.urMemBufferCreate(hContext=self.context, size=size, **given)

    def launch(
        self,
        name: str,
        *arguments: float | bytes,
        sizes: Sequence[int] = (1,),
        group: Sequence[int] | None = None,
        queue: int | None = None,
    ) -> None:
        """Create and launch a kernel. An argument is USM, a buffer, bytes, or a 4-byte number."""
        program = self.urProgramCreateWithIL(hContext=self.context, pIL=self.fresh(), length=4)
        kernel = self.urKernelCreate(hProgram=program, pKernelName=name)
        work = {"hQueue": queue or self.queue, "hKernel": kernel, "workDim": len(sizes)}
        work |= {"pGlobalWorkSize": list(sizes), "pLocalWorkSize": group and list(group)}
        work |= {"pGlobalWorkOffset": [0] * len(sizes)}
        typed = list(enumerate(map(self._typed, arguments)))
        if "urKernelSetArgValue" in self._numbers:
            for index, (kind, value) in typed:
                setter, parameter = _SETTERS[kind]
                getattr(self, setter)(hKernel=kernel, argIndex=index, **{parameter: value})
            self.urEnqueueKernelLaunch(**work)
        else:
            listed = [_listed(index, kind, value) for index, (kind, value) in typed]
            self.urEnqueueKernelLaunchWithArgsExp(**work, pArgs=listed)
        self.urKernelRelease(hKernel=kernel)
        self.urProgramRelease(hProgram=program)

    def free(self, pointer: int, quarantined: bool = True, **given: Any) -> None:
        """Free USM. By default the shim quarantines it, as it does when no command is pending."""
        leave = self.enter("urUSMFree", **{"hContext": self.context, "pMem": pointer} | given)
        if quarantined and not given.get("result"):
            self._feed(records.Quarantined(pointer))
        leave()

    def enter(
        self, name: str, /, thread: int = 1, result: str = "SUCCESS", **given: Any
    ) -> Callable[[], Any]:
        """Begin a call, and return a function that ends it."""
        function = self.api.functions[self._number_of(name)]
        params = function.params
        if unknown := set(given) - {param.name for param in params}:
            cure = suggestion(min(unknown), [param.name for param in params])
            raise TypeError(f"{name} has no parameter {min(unknown)}. {cure}")
        for param in params:
            is_single = param.output and param.shape is Shape.POINTER
            is_resource = self.api.types[param.type].is_handle or param.type == "void *"
            if is_single and is_resource and not param.optional:
                given.setdefault(param.name, self.fresh())
            if param.length and isinstance(given.get(param.name), list | bytes):
                given.setdefault(param.length, len(given[param.name]))
        values = {param.name: self._field(param, given.get(param.name)) for param in params}
        arguments = [int(p.name in given) if p.output else values[p.name] for p in params]
        self._feed(records.Enter(thread, self._numbers[name], _line(), arguments, 0))
        outputs = {p.name: values[p.name] for p in params if p.output}
        returned = [given[each] for each in outputs if each in given]
        leaving = records.Exit(thread, 1, self._value(function.result, result), [*outputs.values()])
        return partial(self._leave, leaving, returned)

    def findings(self) -> list[Finding]:
        return self.checker.problems.findings(lambda line: (Frame("test", "test.py", line, None),))

    def rules(self) -> list[str]:
        return [finding.rule for finding in self.findings()]

    def messages(self) -> list[str]:
        return [finding.message for finding in self.findings()]

    def exit(self) -> list[Finding]:
        """Release what the scenario began with, and end the process."""
        self.urQueueRelease(hQueue=self.queue)
        self.urContextRelease(hContext=self.context)
        self.urAdapterRelease(hAdapter=self.adapter)
        self.checker.end(exited=True)
        self._feed()
        return self.findings()

    def _number_of(self, name: str) -> int:
        if name not in self._numbers:
            near = near_miss(name, self._numbers)
            raise AttributeError(f"this release has no function {name}.{near}")
        return self._numbers[name]

    def _typed(self, argument: float | bytes) -> tuple[str, int | bytes]:
        if isinstance(argument, bytes):
            return "VALUE", argument
        if not isinstance(argument, int):
            return "VALUE", struct.pack("<f", argument)
        if argument < _FIRST_ADDRESS:
            return "VALUE", argument.to_bytes(4, "little", signed=argument < 0)
        is_buffer = self.checker.state.objects.named("ur", "mem", argument)
        return "MEM_OBJ" if is_buffer else "POINTER", argument

    def _leave(self, record: records.Exit, returned: list[Any]) -> Any:
        self._feed(record)
        return returned[0] if len(returned) == 1 else returned

    def _feed(self, *batch: records.Record) -> None:
        self.checker.feed(batch)
        if self.checker.broken_rules:
            raise AssertionError(self.checker.broken_rules[0])

    def _field(self, field: Field, value: Any) -> Any:
        if field.shape is Shape.VALUE:
            return None if field.when and value is None else self._value(field.type, value)
        if field.shape is Shape.CHAIN and isinstance(value, dict):
            stype = self._value("ur_structure_type_t", value["stype"])
            return self._value(self.api.chained_types()[stype], value)
        if value is None or field.shape in (Shape.BYTES, Shape.CHAIN):
            return value
        elements = [value] if field.shape is Shape.POINTER else value
        return [self._value(field.type, element) for element in elements]

    def _value(self, type_name: str, value: Any) -> Any:
        described = self.api.types[type_name]
        if described.kind is Kind.STRUCT:
            if isinstance(value, tuple):
                return list(value)
            return [self._field(field, (value or {}).get(field.name)) for field in described.fields]
        if described.kind is Kind.STRING:
            return value.encode() if isinstance(value, str) else value
        if not isinstance(value, str):
            return value or 0
        numbers = {each.name: n for n, each in described.enumerators.items()}
        if value not in numbers:
            raise ValueError(f"{type_name} has no {value}.{near_miss(value, numbers)}")
        return numbers[value]


def _listed(index: int, kind: str, value: int | bytes) -> dict[str, Any]:
    """An argument, as the newer releases pass it with a launch."""
    members: dict[str, dict[str, Any]] = {
        "VALUE": {"value.value": value},
        "POINTER": {"value.pointer": value},
        "MEM_OBJ": {"value.memObjTuple": {"hMem": value}},
    }
    size = len(value) if isinstance(value, bytes) else 8
    return {"type": kind, "index": index, "size": size, **members[kind]}


def _line() -> int:
    frame: FrameType = sys._getframe()
    while frame.f_back and frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame.f_lineno
