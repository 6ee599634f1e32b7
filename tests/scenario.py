"""Calls as the shim would record them, fed to the checker with no process or device."""

import itertools
import sys

from urtrace.api.model import Kind, Shape
from urtrace.checker import Checker
from urtrace.rule import built_in_rules
from urtrace.trace import records
from urtrace.trace.saved import Frame


class Scenario:
    """`s.urQueueCreate(hContext=c)` makes that call, and returns its outputs.

    What is not given is zero or null, but for outputs that are handles or memory, which are new.
    An enumerator is given by name, a struct as a dict, and a pointer to one value as that value.
    `result` makes the call fail. Each call's stack is its line in the test.
    """

    def __init__(self, api, forked=False):
        self.api = api
        process = records.Process(1, b"program", b"", forked)
        self.checker = Checker(api, process, dict.fromkeys(built_in_rules().values()))
        self._numbers = {function.name: n for n, function in enumerate(api.functions)}
        self._addresses = itertools.count(1 << 32, 1 << 24)
        self.adapter = self.urAdapterGet(NumEntries=1, phAdapters=[self.fresh()])[0]
        either = {"hAdapter": self.adapter, "phAdapters": [self.adapter]}
        owner = {p.name: either[p.name] for p in self.params("urPlatformGet") if p.name in either}
        self.platform = self.urPlatformGet(**owner, phPlatforms=[self.fresh()])[0]
        self.device = self.urDeviceGet(hPlatform=self.platform, phDevices=[self.fresh()])[0]
        self.context = self.new_context()
        self.queue = self.new_queue()

    def __getattr__(self, name):
        if not name.startswith("ur"):
            raise AttributeError(name)
        return lambda **given: self.enter(name, **given)()

    def params(self, name):
        return self.api.functions[self._numbers[name]].params

    def fresh(self):
        return next(self._addresses)

    def new_context(self):
        return self.urContextCreate(phDevices=[self.device])

    def new_queue(self, context=None, out_of_order=False):
        properties = {"flags": int(out_of_order)}
        return self.urQueueCreate(hContext=context or self.context, pProperties=properties)

    def usm(self, size=4096, **given):
        return self.urUSMDeviceAlloc(**{"hContext": self.context, "size": size} | given)

    def buffer(self, size=4096):
        return self.urMemBufferCreate(hContext=self.context, size=size)

    def free(self, pointer, held=True, **given):
        leave = self.enter("urUSMFree", **{"hContext": self.context, "pMem": pointer} | given)
        if held and not given.get("result"):
            self.checker.feed([records.Held(pointer)])
        leave()

    def enter(self, name, thread=1, result="SUCCESS", **given):
        """Begin a call. What this returns ends it."""
        params = self.params(name)
        assert set(given) <= {param.name for param in params}, f"{name} lacks one of {set(given)}"
        for param in params:
            is_single = param.output and param.shape is Shape.POINTER
            is_resource = self.api.types[param.type].is_handle or param.type == "void *"
            if is_single and is_resource and not param.optional:
                given.setdefault(param.name, self.fresh())
        values = {param.name: self._field(param, given.get(param.name)) for param in params}
        arguments = [0 if param.output else values[param.name] for param in params]
        self.checker.feed([records.Enter(thread, self._numbers[name], _line(), arguments, 0)])

        def leave():
            outputs = [param.name for param in params if param.output]
            code = self._value("ur_result_t", result)
            self.checker.feed([records.Exit(thread, 1, code, [values[each] for each in outputs])])
            returned = [given[each] for each in outputs if each in given]
            return returned[0] if len(returned) == 1 else returned

        return leave

    def findings(self):
        return self.checker.findings(lambda line: (Frame("test", "test.py", line, None),))

    def rules(self):
        return [finding.rule for finding in self.findings()]

    def messages(self):
        return [finding.message for finding in self.findings()]

    def exit(self):
        self.urQueueRelease(hQueue=self.queue)
        self.urContextRelease(hContext=self.context)
        self.urAdapterRelease(hAdapter=self.adapter)
        self.checker.end(exited=True)
        return self.findings()

    def _field(self, field, value):
        if field.shape is Shape.VALUE:
            return None if field.when and value is None else self._value(field.type, value)
        if value is None or field.shape in (Shape.BYTES, Shape.CHAIN):
            return value
        elements = [value] if field.shape is Shape.POINTER else value
        return [self._value(field.type, element) for element in elements]

    def _value(self, type_name, value):
        described = self.api.types[type_name]
        if described.kind is Kind.STRUCT:
            if isinstance(value, tuple):
                return list(value)
            return [self._field(field, (value or {}).get(field.name)) for field in described.fields]
        if isinstance(value, str):
            return next(n for n, each in described.enumerators.items() if each.name == value)
        return value if described.kind is Kind.STRING else value or 0


def _line():
    frame = sys._getframe()
    while frame.f_code.co_filename == __file__:
        frame = frame.f_back
    return frame.f_lineno
