"""Says what the interface for rules shows of a launch."""

from urtrace.effects.kinds import Launch
from urtrace.finding import Problem
from urtrace.rule import Rule

rule = Rule("launch-tour", "note", __doc__)


@rule.on(Launch)
def check(launch, state, call):
    name = state.objects.find(launch.kernel).name
    given = [(each.index, each.kind, each.size) for each in state.launches.arguments_of(launch)]
    yield Problem(f"{name} gets {given}", "None.", python_help="None either.")
