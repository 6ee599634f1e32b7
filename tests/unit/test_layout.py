"""The conventions of the source, which docs/development.md lists."""

import ast
import re
from collections import Counter

from end_to_end import ROOT

MODULES = {
    str(path.relative_to(ROOT)): ast.parse(path.read_text())
    for folder in ("urtrace", "layers")
    for path in (ROOT / folder).rglob("*.py")
}
UR_NAME = re.compile(r"\bur[A-Z]\w+|\bur_\w+_t\b|\bUR_[A-Z]\w+|\b(?:pp?h?|h)[A-Z][a-z]\w+")
# The test kit's short cuts are UR's calls, and a user's help shows UR's names as examples.
FOR_USERS = ("urtrace/testing.py", "urtrace/cli/", "urtrace/config/forced_failure.py")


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


def test_only_the_api_folder_knows_urs_names():
    found = {}
    for name, tree in MODULES.items():
        prose = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        texts = (n.value for n in ast.walk(tree) if isinstance(n, ast.Constant) and n not in prose)
        if names := UR_NAME.findall(" ".join(each for each in texts if isinstance(each, str))):
            found[name] = names
    assert "urtrace/api/ur/header.py" in found
    assert {k: v for k, v in found.items() if not k.startswith(("urtrace/api/", *FOR_USERS))} == {}
