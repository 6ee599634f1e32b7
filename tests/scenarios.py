"""What the tests that use `urtrace.testing.Scenario` share."""

from urtrace.config.catalogue import Catalogue


def lenient_rules():
    """For scenarios that leave out the arguments they are not about, and fail calls on purpose."""
    strict = ("invalid-argument", "invalid-fill", "failed-call")
    return [rule for name, rule in Catalogue().items() if name not in strict]
