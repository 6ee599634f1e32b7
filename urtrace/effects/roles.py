"""What each function is for, as one who reads a trace would sort them."""

import re
from enum import Enum
from functools import cache


class Role(Enum):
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
def role_of(function: str) -> Role:
    return next(role for role in Role if re.fullmatch(role.value, function))


def is_query(function: str) -> bool:
    return role_of(function) in (Role.POLL, Role.QUERY)
