"""What each function is for, as one who reads a trace would sort them."""

import re
from enum import Enum
from functools import cache


class Purpose(Enum):
    POLL = r"urEventGet(Profiling)?Info"
    QUERY = r"ur\w+Get\w*Info(Exp)?"
    FLUSH = r"urQueueFlush"
    CLOCK = r"urDeviceGetGlobalTimestamps"
    WAIT = r"urEventWait"
    FINISH = r"urQueueFinish|urDeviceWaitExp"
    BUILD = r"urProgram(Build|Compile|Link|DynamicLink)(Exp)?"
    HOUSEKEEPING = r"ur\w+(Retain|Release)(Command)?(Exp)?|urUSMFree"
    OTHER = r"(?s).*"


@cache
def purpose_of(function: str) -> Purpose:
    return next(purpose for purpose in Purpose if re.fullmatch(purpose.value, function))


def is_query(function: str) -> bool:
    return purpose_of(function) in (Purpose.POLL, Purpose.QUERY)
