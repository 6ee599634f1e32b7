"""Finds the first condition that a call breaks, and skips the tests for familiar arguments."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any

from urtrace.api.model import Api, Function, Shape
from urtrace.effects.conditions import tests_of
from urtrace.effects.kinds import Violation
from urtrace.effects.operands import Getter, Values, tuple_getter

_MAX_KEYS, _MAX_CONTENTS = 512, 8


def violation_finder(api: Api, function: Function) -> Callable[[Values], Violation | None] | None:
    """Only the first broken condition counts, since the later ones assume it."""
    tests, params = list(tests_of(api, function)), function.params
    required: set[int] = set()  # all that matters of these is that they are not 0
    numbers: set[int] = set()
    pointers: set[int] = set()  # of these, whether they are null, unreadable or read
    followed: set[tuple[int, int | None]] = set()  # pointers, with the one member that is read
    for test in tests:
        roots = {operand.root for operand in test.operands}
        name = test.operands[0].text if roots else None
        if any(operand.field is not params[operand.root] for operand in test.operands):
            member = test.members[0] if len(test.members) == 1 else None
            followed |= {(root, member if root == test.array else None) for root in roots}
        elif roots and test.condition.tree in (["==", 0, name], ["==", name, 0]):
            required |= roots
        else:
            for root in roots:
                param = params[root]
                is_number = param.output or (param.shape is Shape.VALUE and param.type != "char *")
                (numbers if is_number else pointers).add(root)
    get_numbers, get_pointers = tuple_getter([*numbers]), tuple_getter([*pointers])
    contents = [_content(*each) for each in followed]
    passed: dict[tuple[Any, ...], list[list[Any]]] = {}

    def violation(values: Values) -> Violation | None:
        key = get_numbers(values)
        if pointers:
            key = key, *map(type, get_pointers(values))
        content = []
        for get in contents:
            content.append(get(values))
        if content in passed.get(key, ()):
            for index in required:
                if not values[index]:
                    break
            else:
                return None
        for test in tests:
            for found in test.violations(values):
                return found
        if len(passed) >= _MAX_KEYS:
            passed.clear()
        passed[key] = [content, *passed.get(key, [])[:_MAX_CONTENTS]]
        return None

    def flat_violation(values: Values) -> Violation | None:
        for index in required:
            if not values[index]:
                return violation(values)
        return None if get_numbers(values) in passed else violation(values)

    if not tests:
        return None
    return violation if pointers or contents else flat_violation


def _content(root: int, member: int | None) -> Getter:
    """An array's other members, such as a launch's pointers, would make every call a new one."""
    if member is None:
        return itemgetter(root)
    get = itemgetter(member)
    return lambda values: list(map(get, array)) if type(array := values[root]) is list else array
