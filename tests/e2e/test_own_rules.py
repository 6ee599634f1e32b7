"""A project's own rules: the examples of docs/own-rules.md, the test kit, and bad rule files."""

import re
import sys

import pytest
from cases import line_in
from commands import execute
from runtimes import NEWEST, RELEASES, ROOT, cpu_device, prefix_of

from urtrace.config.catalogue import Catalogue
from urtrace.effects.kinds import Launch
from urtrace.rule import Rule
from urtrace.testing import Scenario

RAISING = '''"""It cannot work."""
from urtrace.finding import Severity
from urtrace.rule import Rule
from urtrace.state.facts import Called
rule = Rule("{id}", Severity.NOTE, __doc__)
rule.on(Called)(lambda called, state, call: call.argument("nothing"))
'''


@pytest.fixture
def example(tmp_path):
    page = (ROOT / "docs" / "own-rules.md").read_text()
    for name, content in re.findall(r"^`(\S+)`:\n\n```\w+\n(.*?)^```", page, re.M | re.S):
        (tmp_path / name).write_text(content)


def test_the_example_passes_its_own_test(example, tmp_path):
    prefix_of(NEWEST)
    assert "2 passed" in execute(sys.executable, "-m", "pytest", cwd=tmp_path).stdout


def test_the_example_fires_on_the_real_runtime(example, urtrace, c_program, tmp_path):
    source = tmp_path / "copy.c"
    source.write_text(f"""#include "{ROOT}/tests/programs/ur/harness.h"
        CASE(copy) {{
          static char from[1 << 21], to[1 << 21];
          ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
          urEnqueueUSMMemcpy(q, true, to, from, sizeof to, NO_DEPS, NULL);
          end_queue(q);
        }}""")
    outcome = urtrace("run", "--", c_program(source), "copy", "ok", **cpu_device(prefix_of(NEWEST)))
    assert outcome.rules == ["large-blocking-copy"]
    assert "large-blocking-copy" in urtrace("rules").stdout
    assert "Good:" in urtrace("explain", "large-blocking-copy").stdout


def test_the_rule_about_kernels_fires_on_dpnp(example, run):
    script = "import dpnp; x = dpnp.ones(3, dtype='i4'); x += x; x.sycl_queue.wait()"
    (finding,) = run("--", sys.executable, "-c", script).report["findings"]
    assert finding["rule"] == "aliased-arguments"
    assert "add_inplace" in finding["message"]


@pytest.mark.parametrize("release", [RELEASES[0], "2026.1.2", NEWEST])
def test_a_scenario_launches_in_one_line_on_any_release(api_of, release):
    seen, rule = [], Rule("look", "note", "It looks.")

    @rule.on(Launch)
    def look(launch, state, call):
        arguments = state.launches.arguments_of(launch)
        given = [(e.kind, e.pointer or e.value or e.handle[1]) for e in arguments]
        seen.append((state.objects.find(launch.kernel).name, list(launch.sizes), given))
        return ()

    s = Scenario(rule, *Catalogue().values(), api=api_of(release))
    memory, buffer = s.usm(), s.buffer(flags=1)
    s.launch("_ZTSN3app5saxpyIfEE", memory, buffer, -2, 1.0, b"ab", sizes=(8, 2), group=(4, 1))
    values = [("value", each) for each in (b"\xfe\xff\xff\xff", b"\0\0\x80\x3f", b"ab")]
    given = [("pointer", memory), ("memory", buffer), *values]
    assert seen == [("app::saxpy<float>", [8, 2], given)]
    assert s.rules() == []


def test_a_scenario_names_the_near_miss(api_of):
    s = Scenario(api=api_of(NEWEST))
    with pytest.raises(AttributeError, match="Did you mean urQueueFinish"):
        s.urQueueFinnish(hQueue=s.queue)
    with pytest.raises(TypeError, match="Did you mean hQueue"):
        s.urQueueFinish(hqueue=s.queue)
    with pytest.raises(ValueError, match="Did you mean ERROR_DEVICE_LOST"):
        s.urQueueFinish(hQueue=s.queue, result="ERROR_DEVICE_LOSS")


def test_an_entry_point_brings_a_rule(urtrace, tmp_path):
    (tmp_path / "theirs.py").write_text(RAISING.format(id="their-rule"))
    (info := tmp_path / "theirs-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[urtrace.rules]\ntheirs = theirs:rule\n")
    assert "their-rule" in urtrace("rules", PYTHONPATH=tmp_path).stdout


def test_a_rule_that_raises_is_named_and_stops_no_other(urtrace, client, tmp_path):
    (tmp_path / "mine.py").write_text(RAISING.format(id="my-rule"))
    (tmp_path / "urtrace.yaml").write_text("rule_files: [mine.py]")
    assert urtrace("run", "--", client).status == 24
    outcome = urtrace("run", "--", client, "leak")
    (gap,) = outcome.report["gaps"]
    line = line_in(RAISING, "call.argument")
    assert re.search(rf"the rule my-rule stopped at call 1: ValueError.* at .*mine.py:{line}$", gap)
    assert outcome.rules == ["usm-leak"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("def (", "SyntaxError"),
        ("", "defines no rule"),
        (RAISING.format(id="usm-leak"), "which is taken"),
        (RAISING.format(id="My Rule"), "needs an id"),
    ],
)
def test_bad_rule_file(urtrace, tmp_path, content, cause):
    (tmp_path / "mine.py").write_text(content)
    (tmp_path / "urtrace.yaml").write_text("rule_files: [mine.py]")
    outcome = urtrace("rules")
    assert (outcome.status, outcome.stderr.count("\n")) == (2, 1)
    assert cause in outcome.stderr
    assert "mine.py" in outcome.stderr
