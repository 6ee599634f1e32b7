"""What holds for every rule."""

import sys

import pytest
from end_to_end import PROGRAMS, RELEASES, ROOT, cases_in, execute, prefix_of

from urtrace.rule import built_in_rules

RULES = built_in_rules().values()


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_has_a_firing_and_a_silent_case(rule):
    """Each marked case is run in both variants, on the real runtime if that can be done."""
    marked = {
        case.rule for case in [*cases_in("ur/*.c"), *cases_in("opencl/*.c"), *cases_in("*/*.cpp")]
    }
    client = (PROGRAMS / "old_api" / "client.c").read_text()
    twins = (ROOT / "tests" / "rules" / "test_parameters.py").read_text()
    assert rule.id in marked or f"// {rule.id}\n" in client or f'@twins("{rule.id}"' in twins


@pytest.mark.parametrize("rule", RULES, ids=lambda rule: rule.id)
def test_has_a_manual(rule):
    assert rule.summary.endswith(".")
    assert "\nBad:\n" in rule.manual
    assert "\nGood:\n" in rule.manual
    assert rule.id.endswith("-leak") == (rule.family == "leaks")


def test_the_rules_page_is_fresh():
    page = execute(sys.executable, ROOT / "tools" / "rules-page").stdout
    assert page == (ROOT / "docs" / "rules.md").read_text(), "run tools/rules-page > docs/rules.md"


def test_the_conditions_page_is_fresh():
    for release in RELEASES:
        prefix_of(release)
    page = execute(sys.executable, ROOT / "tools" / "conditions-page").stdout
    assert page == (ROOT / "docs" / "conditions.md").read_text()
