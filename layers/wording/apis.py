"""Wording that depends on the API: each API's users get the names that they know."""

from urtrace.api.overlay import overlay
from urtrace.trace.call import Call


def phrase(call: Call, key: str, usual: str) -> str:
    """The text under this key in the `phrases` of the call's overlay, or else `usual`."""
    return overlay(call.api).phrases.get(key, usual)


def usm(call: Call) -> str:
    return phrase(call, "usm", "USM")


def wait_in_python(call: Call) -> str:
    """How to wait for the call's command from Python, worded to follow "first"."""
    return phrase(call, "python_wait", "call wait() on its queue, as in x.sycl_queue.wait()")
