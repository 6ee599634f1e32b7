"""The test matrix, and the part of it that CI takes. `tools/test --all` runs the rest too.

These functions make parameters for `pytest.mark.parametrize`. Each choice comes from a rule that
the test states, or from a hash of one case's own name. So adding a case changes no other choice.
"""

import hashlib

import pytest

ONLY_WITH_ALL = pytest.mark.only_with_all


def param(*values, in_ci):
    return pytest.param(*values, marks=[] if in_ci else [ONLY_WITH_ALL])


def ci_takes(options, *taken):
    """Each option, of which CI takes those that are named."""
    assert all(each in options for each in taken), f"{taken} is not among {options}"
    return [param(option, in_ci=option in taken) for option in options]


def ci_takes_one_in(count, cases):
    """Each case, of which CI takes about one in `count`."""
    return [param(case, in_ci=is_one_in(count, case)) for case in cases]


def ci_takes_one_each(cases, options, needed=None, one_in=1):
    """Each case with each option. CI takes a case with one option: those for which `needed` names
    the option, and about one in `one_in` of the others."""
    assert all(each in cases for each in needed or ())
    taken = {case: choice_for(case, options) for case in cases if is_one_in(one_in, case)}
    taken |= needed or {}
    return [param(case, e, in_ci=e == taken.get(case)) for case in cases for e in options]


def is_one_in(count, case):
    return _hash(f"{case}") % count == 0


def choice_for(case, options):
    """A new option takes over some cases, and the others keep the option that they had."""
    return max(options, key=lambda option: _hash(f"{case} {option}"))


def _hash(text):
    return int.from_bytes(hashlib.sha256(text.encode()).digest())
