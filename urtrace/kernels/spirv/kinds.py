"""Kinds of SPIR-V instruction, by what they do to integers and pointers."""

from urtrace.kernels.spirv.names import OPCODES

FIRST_EXTENSION = 4096  # of the opcodes
TYPES = {*range(19, 39), 322, 327, 4456, 6119}  # opcodes
# SubgroupMemory, which means nothing to OpenCL. SYCL has it in the semantics of all its atomics,
# and urtrace's compiler in those to which the source gives the work-group's scope.
EXPLICIT_SCOPE = 0x80
_ORDERS = {"GreaterThan": ">", "GreaterThanEqual": ">=", "LessThan": "<", "LessThanEqual": "<="}
_EQUALITIES = {"Equal": "==", "NotEqual": "!="}
# fmt: off
ARITHMETIC = {
    "IAdd": "+", "ISub": "-", "IMul": "*", "UDiv": "u/", "SDiv": "/", "UMod": "u%", "SRem": "%",
    "LogicalOr": "or", "LogicalAnd": "and", "BitwiseOr": "|", "BitwiseXor": "^", "BitwiseAnd": "&",
    "ShiftRightLogical": "u>>", "ShiftRightArithmetic": ">>", "ShiftLeftLogical": "<<",
    **{kind + name: sign for kind in ("I", "Logical", "Ptr") for name, sign in _EQUALITIES.items()},
    **{f"S{name}": sign for name, sign in _ORDERS.items()},
    **{f"U{name}": f"u{sign}" for name, sign in _ORDERS.items()},
    **{f"F{k}{n}": f"f{s}" for k in ("Ord", "Unord") for n, s in (_ORDERS | _EQUALITIES).items()},
}
WITH_A_CONSTANT = {"SNegate": ("*", -1), "LogicalNot": ("==", 0), "Not": ("^", -1)}
IDENTITIES = {
    "CopyObject", "CopyLogical", "Bitcast", "ConvertPtrToU", "ConvertUToPtr", "PtrCastToGeneric",
    "GenericCastToPtr", "GenericCastToPtrExplicit", "PtrCastToCrossWorkgroupINTEL",
    "CrossWorkgroupCastToPtrINTEL", "FreezeKHR", "ExpectKHR",
}
DIVISIONS = {"UDiv", "SDiv", "UMod", "SRem", "SMod"}
FLOAT_TO_INTEGER = {"ConvertFToU", "ConvertFToS"}
HARMLESS = {"PtrDiff", "LoopControlINTEL", *(name for name in OPCODES if "Prefetch" in name)}
PIXEL_READS = {"ImageRead", "ImageSampleExplicitLod"}
ESCAPES = {"ReadPipe", "WritePipe", "ReservedReadPipe", "ReservedWritePipe", "EnqueueKernel"}

# Where the pointer that is read stands among the operands, and the one that is written.
TRANSFERS = {
    "GroupAsyncCopy": (4, 3), "UntypedGroupAsyncCopyKHR": (4, 3),
    "CooperativeMatrixLoadKHR": (2, None), "CooperativeMatrixStoreKHR": (None, 0),
    "JointMatrixLoadINTEL": (2, None), "JointMatrixStoreINTEL": (None, 0),
    "CooperativeMatrixLoadCheckedINTEL": (2, None), "CooperativeMatrixStoreCheckedINTEL": (None, 0),
    "SubgroupBlockReadINTEL": (2, None), "SubgroupBlockWriteINTEL": (None, 0),
    "PredicatedLoadINTEL": (2, None), "PredicatedStoreINTEL": (None, 0),
    "Subgroup2DBlockLoadINTEL": (4, 9), "Subgroup2DBlockStoreINTEL": (4, 5),
    "Subgroup2DBlockLoadTransformINTEL": (4, 9), "Subgroup2DBlockLoadTransposeINTEL": (4, 9),
}
# These take coordinates beside the pointer, so the place is not known.
UNPLACED = {name for name in TRANSFERS if "Checked" in name or "2D" in name}
# Broadcasts and shuffles, and where the values stand that they take from other work-items.
EXCHANGES = {
    **{name: (3,) for name in OPCODES if name.startswith(("GroupBroadcast", "GroupNonUniform"))},
    "SubgroupFirstInvocationKHR": (2,), "SubgroupReadInvocationKHR": (2,),
    "SubgroupShuffleINTEL": (2,), "SubgroupShuffleXorINTEL": (2,),
    "SubgroupShuffleDownINTEL": (2, 3), "SubgroupShuffleUpINTEL": (2, 3),
}
# Of those, the ones that name a single work-item, and how they find it from their last operand.
SHUFFLES = {
    "GroupBroadcast": "id", "GroupNonUniformBroadcast": "id",
    "GroupNonUniformShuffle": "id", "SubgroupShuffleINTEL": "id",
    "GroupNonUniformShuffleXor": "xor", "SubgroupShuffleXorINTEL": "xor",
    "GroupNonUniformShuffleDown": "down", "SubgroupShuffleDownINTEL": "down",
    "GroupNonUniformShuffleUp": "up", "SubgroupShuffleUpINTEL": "up",
}
# fmt: on

# OpenCL's extended instructions.
EXTREMES = {"s_max": "max", "u_max": "umax", "s_min": "min", "u_min": "umin"}
PRODUCTS_OF_24_BITS = {"s_mad24", "u_mad24", "s_mul24", "u_mul24"}
SECOND_RESULTS = {"fract", "frexp", "lgamma_r", "modf", "remquo", "sincos"}  # by the last operand
