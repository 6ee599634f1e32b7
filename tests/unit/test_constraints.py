"""The pinned versions with which the tools install the project."""

from importlib import metadata

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from runtimes import CONSTRAINTS


def needed_by(name, extras, found):
    for each in map(Requirement, metadata.requires(name) or ()):
        applies = not each.marker or any(each.marker.evaluate({"extra": e}) for e in extras)
        if applies and (key := (canonicalize_name(each.name), *each.extras)) not in found:
            found.add(key)
            needed_by(each.name, each.extras or [""], found)
    return {name for name, *_ in found}


def test_each_package_that_the_tests_need_has_its_pinned_version():
    lines = [line for line in CONSTRAINTS.read_text().splitlines() if not line.startswith("#")]
    pins = {
        each.name: str(each.specifier)
        for each in map(Requirement, lines)
        if not each.marker or each.marker.evaluate()
    }
    needed = needed_by("urtrace", ["test"], set()) - {"urtrace"}
    assert {name: f"=={metadata.version(name)}" for name in needed} == {
        name: pins.get(name) for name in needed
    }


def test_no_package_index_is_named():
    assert "://" not in CONSTRAINTS.read_text()
