"""Sub-groups: the build options that give each kernel of a source one size of sub-group."""

import re
from collections.abc import Sequence

from urtrace.kernels.source.dialect import without_comments

# Intel's CPU driver cannot build some functions, such as convert_uchar_sat, for a larger size. So
# a larger one is given only to code that can tell the difference. The shim does so for SPIR-V.
ALWAYS_SAFE_SIZE = 16
_ATTRIBUTE = b"intel_reqd_sub_group_size"
_MAY_USE_THEM = re.compile(rb"sub_?group", re.IGNORECASE)
_KEYWORD = re.compile(rb"\b(?:__)?kernel\b")
# The keyword of a kernel that may have an attribute after it.
_MAY_HAVE_ATTRIBUTE = re.compile(rb"\b(?:__)?kernel\b(?!\s+void\s+\w+\s*\([^(){};]*\)\s*[{;])")


def options_for_sub_groups(texts: Sequence[bytes], size: int) -> bytes | None:
    """None if a kernel might lose a size that it requires itself, and empty if none needs one.

    The options put an attribute before the keyword `kernel`. Of two attributes the first counts, so
    a kernel's own is safe only if it stands before the keyword too.
    """
    code = without_comments(b"\n".join(texts))
    if size > ALWAYS_SAFE_SIZE and not _MAY_USE_THEM.search(code):
        return b""
    if _ATTRIBUTE in code and _MAY_HAVE_ATTRIBUTE.search(code):
        return b"" if code.count(_ATTRIBUTE) >= len(_KEYWORD.findall(code)) else None
    attribute = b"__attribute__((%b(%d)))" % (_ATTRIBUTE, size)
    return b" -Dkernel=__kernel -D__kernel=%b__kernel" % attribute
