"""A command buffer is appended to after it was finalized, finalized twice, or launched before.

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

from urtrace.effects.kinds import (
    Finalize,
    Handle,
    Replay,
    Submit,
)
from urtrace.finding import Problem, Related, Severity
from urtrace.rule import Rule
from urtrace.sites import created
from urtrace.state.state import State
from urtrace.trace.call import Call

rule = Rule("command-buffer-order", Severity.ERROR, __doc__, refusal="ERROR_INVALID_OPERATION")

_HELP = "Append every command, then finalize once, and then launch."


@rule.on(Submit)
def check_append(submit: Submit, state: State, call: Call) -> Iterator[Problem]:
    if submit.recording:
        yield from _too_late(submit.recording, "appended to", state)


@rule.on(Finalize)
def check_finalize(finalize: Finalize, state: State, call: Call) -> Iterator[Problem]:
    yield from _too_late(finalize.recording, "finalized again", state)


@rule.on(Replay)
def check_launch(replay: Replay, state: State, call: Call) -> Iterator[Problem]:
    buffer = state.objects.live.get(replay.recording)
    if buffer and buffer.recording and not buffer.recording.finalized:
        yield Problem(f"{buffer} is launched before it is finalized", _HELP, [created(buffer)])


def _too_late(handle: Handle, deed: str, state: State) -> Iterator[Problem]:
    buffer = state.objects.live.get(handle)
    if buffer and buffer.recording and (finalized := buffer.recording.finalized):
        related = [Related("finalized here", finalized)]
        yield Problem(f"{buffer} is {deed} after it was finalized", _HELP, related)
