"""What the tests that use `urtrace.testing.Scenario` share."""

from urtrace.rule import built_in_rules


def lenient_rules():
    """For scenarios that leave out the arguments they are not about, and fail calls on purpose."""
    strict = ("invalid-argument", "invalid-fill", "failed-call")
    return [rule for name, rule in built_in_rules().items() if name not in strict]
