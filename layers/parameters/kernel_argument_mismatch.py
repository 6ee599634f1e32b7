"""A kernel's arguments do not fit the signature in its code, or one is never set.

The rule compares their number, each one's kind and storage class, and the size of each value.
Level Zero checks little of this, and the kernel then reads garbage. oneMKL gives its own kernels
values that are too long, which is left alone: it runs only on drivers that take their low bytes.

Bad:

    int n = 1024; // the kernel takes a size_t
    urKernelSetArgValue(kernel, 1, sizeof n, NULL, &n);

Good:

    size_t n = 1024;
    urKernelSetArgValue(kernel, 1, sizeof n, NULL, &n);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Argument
from urtrace.finding import Problem, Severity
from urtrace.kernels.kernel import Parameter, Passing
from urtrace.rule import Rule
from urtrace.state.facts import ArgumentsGiven, Launched
from urtrace.state.state import State
from urtrace.terminal.text import counted
from urtrace.trace.call import Call

from ..wording import kernels
from ..wording.apis import phrase
from ..wording.history import created

rule = Rule(
    "kernel-argument-mismatch",
    Severity.ERROR,
    __doc__,
    refusal="ERROR_INVALID_KERNEL_ARGUMENT_SIZE",
)

_WORDS = {
    "value": "a value",
    "pointer": "a pointer",
    "memory": "a memory object",
    "local": "local memory",
    "sampler": "a sampler",
}
_FITTING = {
    Passing.GLOBAL: ("pointer", "memory"),
    Passing.LOCAL: ("local",),
    Passing.VALUE: (),
    Passing.IMAGE: ("memory",),
    Passing.SAMPLER: ("sampler",),
    Passing.OTHER: tuple(_WORDS),
}
_HANDLE_SIZE = 8


@rule.on(ArgumentsGiven)
def check_given(given: ArgumentsGiven, state: State, call: Call) -> Iterator[Problem]:
    parameters = given.code.parameters
    for argument in given.arguments:
        index = argument.index
        if index >= len(parameters):
            yield Problem(
                f"argument {index} is given to a kernel of {counted(len(parameters), 'parameter')}",
                _help(call),
                [created(given.kernel)],
                refusal="ERROR_INVALID_KERNEL_ARGUMENT_INDEX",
            )
        elif not _fits(argument, parameter := parameters[index]) and argument.kind in _WORDS:
            is_too_long = argument.kind == "value" and 0 < parameter.size < argument.size
            if is_too_long and state.stacks.is_inside_onemkl(given.kernel.created.stack):
                continue
            size = f" of {counted(argument.size, 'byte')}" * (argument.kind == "value")
            wanted = f" of {counted(parameter.size, 'byte')}" * bool(parameter.size)
            yield Problem(
                f"{kernels.argument(given.code, index)} is {_WORDS[argument.kind]}{size}, "
                f"and the kernel takes {parameter.passing}{wanted}",
                _help(call),
                [created(given.kernel)],
                subject=index,
            )


@rule.on(Launched)
def check_unset(launched: Launched, state: State, call: Call) -> Iterator[Problem]:
    kernel, count = launched.kernel, len(launched.code.parameters) if launched.code else 0
    owner = launched.owner
    may_follow = owner and owner.graph and owner.handle[0].traits.allows_late_arguments
    if len(launched.arguments) < count and kernel and not (kernel.is_native or may_follow):
        unset = min(set(range(count)) - {each.index for each in launched.arguments})
        yield Problem(
            f"{kernels.argument(launched.code, unset)} of the kernel's {count} was never set",
            _help(call),
            [created(kernel)],
            subject="unset",
            refusal="ERROR_INVALID_OPERATION",
        )


def _help(call: Call) -> str:
    dropped = " A compiler may have dropped those that it does not use."
    return f"Match the kernel's parameters.{phrase(call, 'dropped_parameters', dropped)}"


def _fits(argument: Argument, parameter: Parameter) -> bool:
    """A pointer and a value of its size are the same bytes, whichever way they are given."""
    passing = parameter.passing
    if argument.kind != "value":
        return argument.kind in _FITTING[passing] or (
            argument.kind == "pointer" and parameter.size == _HANDLE_SIZE
        )
    if parameter.size:
        return argument.size == parameter.size
    if passing is Passing.LOCAL:
        return not argument.value
    return passing is Passing.OTHER or argument.size == _HANDLE_SIZE
