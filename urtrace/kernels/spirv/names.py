"""SPIR-V's numbers, for the names that are used. A test holds them against its grammar."""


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
    1 Undef SourceContinued Source SourceExtension Name MemberName String Line  10 Extension
    ExtInstImport ExtInst  14 MemoryModel EntryPoint ExecutionMode Capability  19 TypeVoid TypeBool
    TypeInt TypeFloat TypeVector  25 TypeImage TypeSampler  28 TypeArray  30 TypeStruct
    TypeOpaque TypePointer TypeFunction TypeEvent
    39 TypeForwardPointer  41 ConstantTrue ConstantFalse Constant ConstantComposite ConstantSampler
    ConstantNull  48 SpecConstantTrue SpecConstantFalse SpecConstant SpecConstantComposite
    SpecConstantOp  54 Function FunctionParameter FunctionEnd FunctionCall  59 Variable  61 Load
    Store CopyMemory CopyMemorySized AccessChain InBoundsAccessChain PtrAccessChain
    70 InBoundsPtrAccessChain Decorate MemberDecorate DecorationGroup GroupDecorate
    77 VectorExtractDynamic VectorInsertDynamic VectorShuffle
    CompositeConstruct CompositeExtract CompositeInsert CopyObject  86 SampledImage
    88 ImageSampleExplicitLod  98 ImageRead ImageWrite  101 ImageQueryFormat ImageQueryOrder
    ImageQuerySizeLod ImageQuerySize ImageQueryLod ImageQueryLevels ImageQuerySamples
    109 ConvertFToU ConvertFToS
    ConvertSToF ConvertUToF UConvert SConvert FConvert
    117 ConvertPtrToU  120 ConvertUToPtr PtrCastToGeneric GenericCastToPtr GenericCastToPtrExplicit
    Bitcast  126 SNegate  128 IAdd  130 ISub  132 IMul  134 UDiv SDiv  137 UMod SRem SMod
    164 LogicalEqual LogicalNotEqual LogicalOr LogicalAnd LogicalNot Select IEqual INotEqual
    UGreaterThan SGreaterThan UGreaterThanEqual SGreaterThanEqual ULessThan SLessThan ULessThanEqual
    SLessThanEqual FOrdEqual FUnordEqual FOrdNotEqual FUnordNotEqual FOrdLessThan FUnordLessThan
    FOrdGreaterThan FUnordGreaterThan FOrdLessThanEqual FUnordLessThanEqual FOrdGreaterThanEqual
    FUnordGreaterThanEqual  194 ShiftRightLogical ShiftRightArithmetic ShiftLeftLogical BitwiseOr
    BitwiseXor BitwiseAnd Not  205 BitCount  224 ControlBarrier MemoryBarrier
    227 AtomicLoad AtomicStore AtomicExchange AtomicCompareExchange
    AtomicCompareExchangeWeak AtomicIIncrement AtomicIDecrement AtomicIAdd AtomicISub AtomicSMin
    AtomicUMin AtomicSMax AtomicUMax AtomicAnd AtomicOr AtomicXor  245 Phi LoopMerge SelectionMerge
    Label Branch
    BranchConditional Switch  253 Return ReturnValue  256 LifetimeStart LifetimeStop
    259 GroupAsyncCopy GroupWaitEvents GroupAll  263 GroupBroadcast  271 GroupSMax
    274 ReadPipe WritePipe ReservedReadPipe ReservedWritePipe  292 EnqueueKernel  317 NoLine
    AtomicFlagTestAndSet AtomicFlagClear  330 ModuleProcessed ExecutionModeId DecorateId
    337 GroupNonUniformBroadcast
    GroupNonUniformBroadcastFirst  345 GroupNonUniformShuffle GroupNonUniformShuffleXor
    GroupNonUniformShuffleUp GroupNonUniformShuffleDown  365 GroupNonUniformQuadBroadcast
    GroupNonUniformQuadSwap  400 CopyLogical PtrEqual PtrNotEqual PtrDiff
    4417 TypeUntypedPointerKHR UntypedVariableKHR UntypedAccessChainKHR
    UntypedInBoundsAccessChainKHR
    4422 SubgroupFirstInvocationKHR UntypedPtrAccessChainKHR UntypedInBoundsPtrAccessChainKHR
    4426 UntypedPrefetchKHR  4431 GroupNonUniformRotateKHR SubgroupReadInvocationKHR
    ExtInstWithForwardRefsKHR
    UntypedGroupAsyncCopyKHR
    4456 TypeCooperativeMatrixKHR CooperativeMatrixLoadKHR CooperativeMatrixStoreKHR
    5159 FreezeKHR  5571 SubgroupShuffleINTEL SubgroupShuffleDownINTEL SubgroupShuffleUpINTEL
    SubgroupShuffleXorINTEL SubgroupBlockReadINTEL SubgroupBlockWriteINTEL
    5600 ConstantFunctionPointerINTEL FunctionPointerCallINTEL  5611 AsmCallINTEL
    5614 AtomicFMinEXT AtomicFMaxEXT  5630 AssumeTrueKHR ExpectKHR DecorateString
    MemberDecorateString  5818 VariableLengthArrayINTEL  5887 LoopControlINTEL
    5911 AliasDomainDeclINTEL AliasScopeDeclINTEL AliasScopeListDeclINTEL
    5934 PtrCastToCrossWorkgroupINTEL
    5938 CrossWorkgroupCastToPtrINTEL  6035 AtomicFAddEXT  6120 JointMatrixLoadINTEL
    JointMatrixStoreINTEL  6142 ControlBarrierArriveINTEL ControlBarrierWaitINTEL
    6193 CooperativeMatrixLoadCheckedINTEL CooperativeMatrixStoreCheckedINTEL
    6221 SubgroupBlockPrefetchINTEL  6231 Subgroup2DBlockLoadINTEL Subgroup2DBlockLoadTransformINTEL
    Subgroup2DBlockLoadTransposeINTEL Subgroup2DBlockPrefetchINTEL Subgroup2DBlockStoreINTEL
    6258 PredicatedLoadINTEL PredicatedStoreINTEL  6428 MaskedGatherINTEL MaskedScatterINTEL
    6449 CooperativeMatrixPrefetchINTEL
""")
OPENCL = _numbered("""
    26 fma  30 fract frexp  36 lgamma_r  42 mad  45 modf  52 remquo  58 sincos
    156 s_max u_max s_min u_min  167 s_mad24 u_mad24 s_mul24 u_mul24
    171 vloadn vstoren vload_half vload_halfn vstore_half vstore_half_r vstore_halfn vstore_halfn_r
    vloada_halfn vstorea_halfn vstorea_halfn_r shuffle shuffle2 printf prefetch bitselect select
""")
DEBUG = _numbered("""
    2 DebugTypeBasic DebugTypePointer DebugTypeQualifier  7 DebugTypedef  10 DebugTypeComposite
    DebugTypeMember DebugTypeInheritance  14 DebugTypeTemplate
    20 DebugFunction DebugLexicalBlock DebugLexicalBlockDiscriminator DebugScope DebugNoScope
    DebugInlinedAt DebugLocalVariable  28 DebugDeclare DebugValue  35 DebugSource
    103 DebugLine DebugNoLine
""")
ENUMERANTS = {
    "AddressingModel": _numbered("2 Physical64"),
    "AccessQualifier": _numbered("1 WriteOnly"),
    "BuiltIn": _numbered("""
        24 NumWorkgroups WorkgroupSize WorkgroupId LocalInvocationId GlobalInvocationId
        LocalInvocationIndex WorkDim GlobalSize EnqueuedWorkgroupSize GlobalOffset GlobalLinearId
        36 SubgroupSize SubgroupMaxSize NumSubgroups  40 SubgroupId SubgroupLocalInvocationId
    """),
    "Capability": _numbered(
        "5 Linkage  11 Int64  38 GenericPointer  58 SubgroupDispatch  5603 FunctionPointersINTEL"
    ),
    "Decoration": _numbered("""
        1 SpecId  10 CPacked BuiltIn  19 Restrict  22 Constant  28 SaturatedConversion
        38 FuncParamAttr FPRoundingMode  41 LinkageAttributes  5914 AliasScopeINTEL NoAliasINTEL
    """),
    "ExecutionMode": _numbered("17 LocalSize  35 SubgroupSize  38 LocalSizeId"),
    "ExecutionModel": _numbered("6 Kernel"),
    "FPRoundingMode": _numbered("0 RTE RTZ RTP RTN"),
    "FunctionParameterAttribute": _numbered("0 Zext Sext ByVal Sret"),
    "LinkageType": _numbered("1 Import"),
    "Scope": _numbered("1 Device Workgroup Subgroup"),
    "SourceLanguage": _numbered("4 OpenCL_CPP  7 SYCL"),
    "StorageClass": _numbered("""
        0 UniformConstant Input  4 Workgroup CrossWorkgroup  7 Function Generic
        5605 CodeSectionINTEL
        5936 DeviceOnlyINTEL HostOnlyINTEL
    """),
}
_NAMES = {
    kind: {number: name for name, number in numbers.items()}
    for kind, numbers in {"Op": OPCODES, "OpenCL": OPENCL, "Debug": DEBUG, **ENUMERANTS}.items()
}


def name_of(kind: str, number: int) -> str:
    """The name of a number, or an empty one if it is not listed."""
    return _NAMES[kind].get(number, "")
