"""A command buffer is launched before it is finalized, or is extended or finalized after that.

Finalizing hands the commands to the driver. What is appended later is lost or refused, and what
is launched earlier is not there yet.

Bad:

    urCommandBufferAppendUSMMemcpyExp(commands, ...);
    urEnqueueCommandBufferExp(queue, commands, 0, NULL, NULL);

Good:

    urCommandBufferAppendUSMMemcpyExp(commands, ...);
    urCommandBufferFinalizeExp(commands);
    urEnqueueCommandBufferExp(queue, commands, 0, NULL, NULL);
"""

from collections.abc import Iterator

from urtrace.effects.kinds import Finalize, Replay
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.state.facts import Recorded
from urtrace.state.model import Object
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import created

rule = Rule("command-buffer-order", Severity.ERROR, __doc__, refusal="ERROR_INVALID_OPERATION")

_HELP = "Append every command, then finalize once, and then launch."


@rule.on(Recorded)
def check_append(recorded: Recorded, state: State, call: Call) -> Iterator[Problem]:
    yield from _too_late(recorded.buffer, "appended to")


@rule.on(Finalize)
def check_finalize(finalize: Finalize, state: State, call: Call) -> Iterator[Problem]:
    yield from _too_late(state.objects.live.get(finalize.graph), "finalized again")


@rule.on(Replay)
def check_launch(replay: Replay, state: State, call: Call) -> Iterator[Problem]:
    buffer = state.objects.live.get(replay.graph)
    if buffer and buffer.graph and not buffer.graph.finalized:
        yield Problem(f"{buffer} is launched before it is finalized", _HELP, [created(buffer)])


def _too_late(buffer: Object | None, verb: str) -> Iterator[Problem]:
    if buffer and buffer.graph and (finalized := buffer.graph.finalized):
        related = [Related("finalized here", finalized)]
        yield Problem(f"{buffer} is {verb} after it was finalized", _HELP, related)
