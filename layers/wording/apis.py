"""Wording for each API's users, in the names that they know."""

from urtrace.api.model import OPENCL
from urtrace.trace.call import Call


def spoken(call: Call, usually: str, opencl: str) -> str:
    return opencl if call.api == OPENCL else usually


def usm(call: Call) -> str:
    return spoken(call, "USM", opencl="SVM or USM")


def wait_in_python(call: Call) -> str:
    """As in "first ..."."""
    return spoken(
        call, "call wait() on its queue, as in x.sycl_queue.wait()", "call finish() on its queue"
    )
