"""A copy to the host reads an allocation of which no byte was ever written.

It needs `--profile deep`, since it does no harm unless the host then uses those bytes. The kernel
that should have filled the memory was likely given another pointer, or was never launched.

Bad:

    int *out = sycl::malloc_device<int>(n, queue);
    queue.copy(out, host, n).wait();

Good:

    int *out = sycl::malloc_device<int>(n, queue);
    queue.parallel_for(n, [=](auto i) { out[i] = i; }).wait();
    queue.copy(out, host, n).wait();
"""

from collections.abc import Iterator

from urtrace.finding import Problem, Severity
from urtrace.rule import Rule
from urtrace.state.kernel.facts import UnwrittenDownload
from urtrace.state.state import State
from urtrace.trace.call import Call

from ..wording.history import allocated

rule = Rule("unwritten-download", Severity.WARNING, __doc__)


@rule.on(UnwrittenDownload)
def check(download: UnwrittenDownload, state: State, call: Call) -> Iterator[Problem]:
    yield Problem(
        f"a copy downloads {download.allocation}, of which no byte was ever written",
        "Check that this is the memory that the kernel or the upload was given.",
        [allocated(download.allocation)],
        location=download.command.call,
    )
