"""A call failed, and no other rule says why.

Programs often drop a result, or turn it into an exception that names no cause. The note shows an
adapter's own message and code, and a failed build's log. Asking whether a feature or a query is
supported is routine, and stays quiet. So does an adapter's warning that it has ignored a hint.
The note also shows where `--fail` has made a call fail.

Bad:

    urKernelCreate(program, "misspelt", &kernel);

Good:

    urKernelCreate(program, "spelt", &kernel);
"""

from collections.abc import Iterator

from urtrace.api.registry import APIS
from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.facts import UnexpectedFailure
from urtrace.state.model import Object
from urtrace.state.state import State
from urtrace.terminal.text import counted, printable
from urtrace.trace.call import Call
from urtrace.trace.records import Explained

rule = Rule("failed-call", Severity.NOTE, __doc__, shows_arguments=True)

_LOG_LINES = 40


@rule.on(UnexpectedFailure)
def check(failed: UnexpectedFailure, state: State, call: Call) -> Iterator[Problem]:
    if failed.is_breach:
        return
    result = failed.result.removeprefix("ERROR_")
    if call.is_forced:
        help = "This tests the program's error path. Any other finding may come from that path."
        yield Problem(f"{call.name} was made to fail with {result}", help, subject="forced")
        return
    own = [_words(each, failed.owner, call) for each in failed.explanations if each.adapter]
    logs = [each.text for each in failed.explanations if not each.adapter]
    lines = [printable(line) for log in logs for line in log.expandtabs().strip().splitlines()]
    more = [f"and {counted(len(lines) - _LOG_LINES, 'more line')}"] * (len(lines) > _LOG_LINES)
    yield Problem(
        f"{call.name} failed with {result}{''.join(own)}",
        "If the program does not expect this failure, check the call's arguments.",
        details=lines[:_LOG_LINES] + more,
        subject=result,
    )


def _words(explained: Explained, owner: Object | None, call: Call) -> str:
    """An adapter gives its backend's own code, which has a name if urtrace knows that backend."""
    backend = APIS.get((owner and owner.backend) or APIS[call.api].backend)
    name = backend.error_names.get(explained.code) if backend else None
    code = f"{name} ({explained.code})" if name else f"code {explained.code}"
    return f": {code}" + (f', "{printable(explained.text.strip())}"' if explained.text else "")
