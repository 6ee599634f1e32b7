"""The conventions of the source, which docs/contributing/development.md lists."""

import ast
from collections import Counter

from runtimes import ROOT

MODULES = {
    str(path.relative_to(ROOT)): ast.parse(path.read_text())
    for folder in ("urtrace", "layers")
    for path in (ROOT / folder).rglob("*.py")
}


def test_each_module_begins_by_naming_its_job():
    lines = {name: (ast.get_docstring(tree) or "").split("\n")[0] for name, tree in MODULES.items()}
    assert [name for name, line in lines.items() if not line.endswith(".")] == []


def test_only_the_public_modules_have_no_room():
    loose = {path.stem for path in (ROOT / "urtrace").glob("*.py")}
    assert loose == {"__init__", "__main__", "finding", "pieces", "rule", "testing"}


def test_no_two_classes_share_a_name():
    nodes = (node for tree in MODULES.values() for node in tree.body)
    names = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert [name for name, count in names.items() if count > 1] == []
