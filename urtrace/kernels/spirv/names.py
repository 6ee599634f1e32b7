"""SPIR-V's numbers, for the names that the reader uses. A test holds them against its grammar."""


def _numbered(text: str) -> dict[str, int]:
    """Each name has the number before it, or else the next after the last name's."""
    numbers, number = {}, 0
    for word in text.split():
        if word.isdigit():
            number = int(word)
        else:
            numbers[word], number = number, number + 1
    return numbers


OPCODES = _numbered("""
    1 Undef  8 Line  11 ExtInstImport ExtInst  15 EntryPoint ExecutionMode  20 TypeBool TypeInt
    TypeFloat TypeVector  25 TypeImage TypeSampler  28 TypeArray  30 TypeStruct  32 TypePointer
    39 TypeForwardPointer  41 ConstantTrue ConstantFalse Constant ConstantComposite ConstantSampler
    ConstantNull  48 SpecConstantTrue SpecConstantFalse SpecConstant SpecConstantComposite
    SpecConstantOp  54 Function FunctionParameter FunctionEnd FunctionCall  59 Variable  61 Load
    Store CopyMemory CopyMemorySized AccessChain InBoundsAccessChain PtrAccessChain
    70 InBoundsPtrAccessChain Decorate  74 GroupDecorate  77 VectorExtractDynamic
    80 CompositeConstruct CompositeExtract CompositeInsert CopyObject  113 UConvert SConvert
    117 ConvertPtrToU  120 ConvertUToPtr PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit
    Bitcast  126 SNegate  128 IAdd  130 ISub  132 IMul  134 UDiv SDiv  137 UMod SRem
    164 LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot Select IEqual INotEqual
    UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan ULessThanEqual
    SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan
    FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual
    FUnordGreaterThanEqual  194 ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr
    BitwiseXor BitwiseAnd Not  227 AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange
    AtomicCompareExchangeWeak AtomicIIncrement AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin
    AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor  245 Phi  248 Label Branch
    BranchConditional Switch  253 Return ReturnValue  259 GroupAsyncCopy  263 GroupBroadcast
    274 ReadPipe WritePipe ReservedReadPipe ReservedWritePipe  292 EnqueueKernel  317 NoLine
    AtomicFlagTestAndSet AtomicFlagClear  331 ExecutionModeId  337 GroupNonUniformBroadcast
    GroupNonUniformBroadcastFirst  345 GroupNonUniformShuffle GroupNonUniformShuffleXor
    GroupNonUniformShuffleUp GroupNonUniformShuffleDown  365 GroupNonUniformQuadBroadcast
    GroupNonUniformQuadSwap  400 CopyLogical PtrEqual PtrNotEqual PtrDiff
    4417 TypeUntypedPointerKHR UntypedVariableKHR UntypedAccessChainKHR
    UntypedInBoundsAccessChainKHR
    4422 SubgroupFirstInvocationKHR UntypedPtrAccessChainKHR UntypedInBoundsPtrAccessChainKHR
    4426 UntypedPrefetchKHR  4431 GroupNonUniformRotateKHR SubgroupReadInvocationKHR
    4434 UntypedGroupAsyncCopyKHR  4457 CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR
    5159 FreezeKHR  5571 SubgroupShuffleINTEL SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL
    SubgroupShuffleXorINTEL SubgroupBlockReadINTEL SubgroupBlockWriteINTEL  5614 AtomicFMinEXT
    AtomicFMaxEXT  5631 ExpectKHR  5887 LoopControlINTEL  5934 PtrCastToCrossWorkgroupINTEL
    5938 CrossWorkgroupCastToPtrINTEL  6035 AtomicFAddEXT  6120 JointMatrixLoadINTEL
    JointMatrixStoreINTEL  6193 CooperativeMatrixLoadCheckedINTEL CooperativeMatrixStoreCheckedINTEL
    6221 SubgroupBlockPrefetchINTEL  6231 Subgroup2DBlockLoadINTEL Subgroup2DBlockLoadTransformINTEL
    Subgroup2DBlockLoadTransposeINTEL Subgroup2DBlockPrefetchINTEL Subgroup2DBlockStoreINTEL
    6258 PredicatedLoadINTEL PredicatedStoreINTEL  6449 CooperativeMatrixPrefetchINTEL
""")
OPENCL = _numbered("""
    30 fract frexp  36 lgamma_r  45 modf  52 remquo  58 sincos  156 s_max u_max s_min u_min
    171 vloadn vstoren vload_half vload_halfn vstore_half vstore_half_r vstore_halfn vstore_halfn_r
    vloada_halfn vstorea_halfn vstorea_halfn_r
""")
ENUMERANTS = {
    "AccessQualifier": _numbered("1 WriteOnly"),
    "BuiltIn": _numbered("""
        24 NumWorkgroups WorkgroupSize WorkgroupId LocalInvocationId GlobalInvocationId
        LocalInvocationIndex WorkDim GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId
        36 SubgroupSize SubgroupMaxSize NumSubgroups  40 SubgroupId SubgroupLocalInvocationId
    """),
    "Decoration": _numbered("1 SpecId  10 CPacked BuiltIn  38 FuncParamAttr  41 LinkageAttributes"),
    "ExecutionMode": _numbered("17 LocalSize  35 SubgroupSize  38 LocalSizeId"),
    "FunctionParameterAttribute": _numbered("2 ByVal"),
    "LinkageType": _numbered("1 Import"),
    "StorageClass": _numbered("""
        0 UniformConstant  4 Workgroup CrossWorkgroup  7 Function Generic
        5936 DeviceOnlyINTEL HostOnlyINTEL
    """),
}
_NAMES = {
    kind: {number: name for name, number in numbers.items()}
    for kind, numbers in {"Op": OPCODES, "OpenCL": OPENCL, **ENUMERANTS}.items()
}


def name_of(kind: str, number: int) -> str:
    """Empty for one that is not listed."""
    return _NAMES[kind].get(number, "")
