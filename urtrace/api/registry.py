"""The list of APIs. Code outside an API's own folders reaches it only through this list."""

from urtrace.api.opencl.support import OpenclSupport
from urtrace.api.pieces.support import PiecesSupport
from urtrace.api.ur.support import UrSupport

# In the order in which they are searched for. The first is the default of `urtrace shim --api`.
APIS = {api.name: api for api in (UrSupport(), OpenclSupport(), PiecesSupport())}

INJECTED_APIS = [api for api in APIS.values() if api.variable]  # those whose loader loads the shim
LIBRARY_PREFIXES = tuple(api.library_prefix for api in APIS.values() if api.library_prefix)
BACKENDS = {api.name: api.backend for api in APIS.values() if api.backend}
# Of the APIs that forward calls to a backend.
ADAPTER_PREFIXES = tuple(filter(None, (api.library_prefix for api in APIS.values() if api.backend)))
