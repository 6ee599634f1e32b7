"""Only an API's own folders name it. All other code goes through urtrace/api/registry.py.

Comments, docstrings and messages may speak of an API. Code may not import its folders, compare
with its name, or spell its functions, types, constants, variables or libraries.
"""

import ast
import re

import pytest
from runtimes import ROOT

from urtrace.api.overlay import FOLDERS, overlay
from urtrace.api.registry import APIS, INJECTED_APIS

SPELLINGS = {
    "ur": r"\bur[A-Z]\w+|\bur_\w+|\bUR_[A-Z]\w+|\blibur_|\b(?:pp?h?|h)[A-Z][a-z]\w+",
    "opencl": r"\bcl[A-Z]\w+|\bcl_(?!khr_)\w+|\bCL[_/]\w+|\bOPENCL_\w+|\bOCL_\w+|\blibOpenCL",
}
EXEMPT = {
    "urtrace/api/registry.py": "the list of APIs",
    "urtrace/api/model.py": "a saved trace leaves out the API of UR's functions and types",
    "urtrace/testing.py": "Scenario is released as a way to make UR's calls",
    "urtrace/cli/trace.py": "it imitates UR's own tracer",
}
# There, `opencl` in an identifier is the language OpenCL C, or SPIR-V's OpenCL.std.
KERNELS = "urtrace/kernels/"
C_TOKEN = re.compile(r'/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\])*"|<[\w./]+>|\w+)', re.S)


def python_tokens(source):
    """Its identifiers and imported modules, and in quotes its strings other than docstrings."""
    nodes = list(ast.walk(ast.parse(source)))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if not isinstance(node, ast.Constant):
            yield from (value for _, value in ast.iter_fields(node) if isinstance(value, str))
        elif isinstance(node.value, str | bytes) and node not in docstrings:
            yield f'"{node.value if isinstance(node.value, str) else node.value.decode("latin-1")}"'


def mentions(api, path, source):
    tokens = python_tokens(source) if path.endswith(".py") else C_TOKEN.findall(source)
    found = set()
    for token in tokens:
        found.update(re.findall(SPELLINGS[api], token))
        if token.startswith('"'):
            is_named = re.search(rf'^"{api}["/]|\b(api|hooks)[./]{api}\b', token)
        else:
            words = re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", token.replace("OpenCL", "Opencl"))
            is_named = api in map(str.lower, words) and not path.startswith(KERNELS)
        if is_named:
            found.add(token)
    return found


def outside_mentions(api, *patterns):
    """By file. An API may also name its backend, as UR does OpenCL."""
    owners = [name for name, each in APIS.items() if api in (name, each.backend)]
    places = "urtrace/api/{}/", "urtrace/shim/native/{}/", "urtrace/shim/hooks/{}.py"
    own = tuple(place.format(name) for name in owners for place in places)
    paths = [str(path.relative_to(ROOT)) for each in patterns for path in ROOT.glob(each)]
    assert len(paths) > 20
    found = {path: mentions(api, path, (ROOT / path).read_text()) for path in paths}
    return {path: names for path, names in found.items() if names and not path.startswith(own)}


@pytest.mark.parametrize("api", [each.name for each in INJECTED_APIS])
def test_no_python_outside_its_folders_names_an_api(api):
    found = outside_mentions(api, "urtrace/**/*.py", "layers/**/*.py")
    exempt = EXEMPT if api == "ur" else ["urtrace/api/registry.py"]
    assert {path: names for path, names in found.items() if path not in exempt} == {}
    assert found.keys() == set(exempt)


@pytest.mark.parametrize("api", [each.name for each in INJECTED_APIS])
def test_no_c_outside_its_folder_names_an_api(api):
    assert outside_mentions(api, "urtrace/shim/native/**/*.[ch]") == {}


@pytest.mark.parametrize(
    ("api", "path", "source"),
    [
        ("ur", "a.py", "from urtrace.api.ur.discover import find_runtime"),
        ("ur", "a.py", "os.environ['UR_ADAPTERS_FORCE_LOAD']"),
        ("ur", "a.py", "call.name == 'urQueueFinish'"),
        ("ur", "a.py", "call.argument('hQueue')"),
        ("ur", "a.py", "class UrHooks: pass"),
        ("ur", "a.c", '#include "ur/ur.h"'),
        ("ur", "a.c", 'starts_with(path, "libur_");'),
        ("opencl", "a.py", "from urtrace.api import opencl"),
        ("opencl", "a.py", "call.api == 'opencl'"),
        ("opencl", "a.py", "name.startswith(b'clEnqueue')"),
        ("opencl", "a.py", "f'Call clFlush on {queue}.'"),
        ("opencl", "a.py", "is_opencl = True"),
        ("opencl", f"{KERNELS}a.py", "os.environ['OPENCL_LAYERS']"),
        ("opencl", "a.c", "#include <CL/cl.h>"),
        ("opencl", "a.c", "return error == CL_SUCCESS;"),
        ("opencl", "a.c", "use(&opencl_api);"),
    ],
)
def test_a_mention_is_found_in_code_and_not_in_a_comment(api, path, source):
    assert mentions(api, path, source)
    comment = f'"""{source} """\n# {source}' if path.endswith(".py") else f"/* {source} */"
    assert not mentions(api, path, comment)


def test_each_api_has_an_overlay_and_an_entry_in_the_list():
    assert FOLDERS.keys() == APIS.keys()


def test_the_rules_and_the_overlays_spell_phrases_alike():
    """A misspelt key would silently give one API's users the wording for another's."""
    trees = (ast.parse(path.read_text()) for path in ROOT.glob("layers/**/*.py"))
    calls = (node for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Call))
    asked = {call.args[1].value for call in calls if ast.unparse(call.func) == "phrase"}
    assert asked == {key for api in APIS for key in overlay(api).phrases}
