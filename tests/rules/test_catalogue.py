"""The rules' manuals, and the pages that are generated from them and from the headers."""

import sys

import pytest
from commands import execute
from runtimes import RELEASES, ROOT, prefix_of

from urtrace.config.catalogue import Catalogue

RULES = Catalogue().values()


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


def test_a_rule_is_named_as_its_file():
    assert list(Catalogue()) == [rule.id for rule in RULES]
