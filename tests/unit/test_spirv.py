import itertools
import random
import struct

import pytest
from assembler import DECLARATIONS, assemble, damaged, kernel

from urtrace.geometry.footprints import Certainty
from urtrace.kernels.analysis import flow, terms
from urtrace.kernels.analysis.memory import KernelAccess
from urtrace.kernels.bytes.boxes import LaunchInputs
from urtrace.kernels.bytes.search import footprints_of
from urtrace.kernels.kernel import read_kernel, read_module

SWAPPING_LOOP = """
    Branch head; Label head; Phi global from a entry to head; Phi global to b entry from head
    Load int x from; Store to x; IEqual bool done x n; BranchConditional done end head; Label end
"""
SWITCH = """
    Switch n end 1 first 2 other; Label first; Store a n; Branch end
    Label other; Store b n; Branch end; Label end
"""
HELPER = "Function void helper 0 0; FunctionParameter global p; Label top; Store p two; Return"
IMPORTED = "Function void helper 0 0; FunctionParameter global p; FunctionEnd"


def read(*binaries, constants=None):
    return read_kernel({read_module(binary): constants or {} for binary in binaries}, b"k")


def found(*binaries, n=0, items=100, group=(), constants=None):
    code = read(*binaries, constants=constants)
    launch = LaunchInputs(((2, struct.pack("<i", n)),), (items,), group, (), code.subgroup_size)
    return {
        "ab"[slot.argument]: footprints_of(launch, uses) for slot, uses in code.accesses.items()
    }


def footprints(*binaries, **launch):
    """For each pointer that is used, what is known of a launch of 100 work-items."""

    def words(footprint):
        region = footprint.region
        rows = "".join(f" {count}x{pitch}" for pitch, count in region.repeats)
        place = f"{region.start}+{region.row_size}{rows}" if region.row_size else "?"
        return "rw"[footprint.writes] + place

    return {
        name: [
            words(each)
            for each in all_
            if each.certainty in (Certainty.EXACT, Certainty.LIKELY, Certainty.SOMEWHERE)
        ]
        for name, all_ in found(*binaries, **launch).items()
    }


def regions(found, certainty):
    return [each.region for each in found if each.certainty is certainty]


def loop(body, limit="n", name="pass"):
    """Runs the body with the counter from 0 up to the limit, as unoptimised code would."""
    return f"""Branch {name}_in; Label {name}_in; Branch {name}_head; Label {name}_head
        Phi long {name} zero {name}_in {name}_next {name}_latch
        ULessThan bool {name}_more {name} {limit}
        BranchConditional {name}_more {name}_body {name}_end; Label {name}_body; {body}
        Branch {name}_latch; Label {name}_latch; IAdd long {name}_next {name} one
        Branch {name}_head; Label {name}_end"""


def when(condition, body):
    return f"BranchConditional {condition} yes no; Label yes; {body}; Branch no; Label no"


def store(index, pointer="a"):
    return f"PtrAccessChain global at_{index} {pointer} {index}; Store at_{index} two"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("IEqual bool same a b", {}),
        ("PtrAccessChain global p a i; Load int x p", {"a": ["r0+400"]}),
        ("UntypedPtrAccessChainKHR global p int a i; Store p two", {"a": ["w0+400"]}),
        ("Load int x a; PtrAccessChain global p b x; Store p x", {"a": ["r0+4"], "b": ["w?"]}),
        (
            "ConvertPtrToU long u a; IAdd long v u eight; ConvertUToPtr global p v; Store p n",
            {"a": ["w8+4"]},
        ),
        ("IEqual bool c n zero; Select global p c a b; Store p n", {"a": ["w0+4"], "b": []}),
        ("CopyMemorySized a b eight", {"a": ["w0+8"], "b": ["r0+8"]}),
        (
            "AtomicIAdd int x a two zero n; AtomicLoad int y b two zero",
            {"a": ["w0+4"], "b": ["r0+4"]},
        ),
        ("GroupAsyncCopy int e two a b n n zero", {"a": ["w0+1"], "b": ["r0+1"]}),
        (
            "JointMatrixLoadINTEL int m a n; JointMatrixStoreINTEL b m n",
            {"a": ["r0+1"], "b": ["w0+1"]},
        ),
        (
            "CooperativeMatrixLoadKHR int m a n; CooperativeMatrixStoreKHR b m n",
            {"a": ["r0+1"], "b": ["w0+1"]},
        ),
        (
            "ExtInst int x cl 173 two a; ExtInst void y cl 175 x two b",
            {"a": ["r8+4"], "b": ["w8+4"]},
        ),
        ("Unheard int x a; Store b x", {"a": ["r?"], "b": ["w0+4"]}),
        ("GroupBroadcast global p two a zero; Store p n", {"a": ["w0+4"]}),
        (
            "PtrAccessChain global p a i; SubgroupShuffleINTEL global q p n; Store q n",
            {"a": ["w?"]},
        ),
        ("Subgroup2DBlockLoadINTEL n n n n a n n n n b", {"a": ["r?"], "b": ["w?"]}),
        ("IMul long k i two; PtrAccessChain global p a k; Store p n", {"a": ["w0+4 100x8"]}),
        (SWITCH, {"a": [], "b": []}),
    ],
)
def test_direction_and_place(body, expected):
    assert footprints(kernel(body)) == expected


def test_switch_follows_the_argument():
    assert footprints(kernel(SWITCH), n=2) == {"a": [], "b": ["w0+4"]}


def test_the_last_work_item_that_passes_a_guard_is_found():
    body = """UDiv long row i eight; ULessThan bool c row eight; BranchConditional c yes end
        Label yes; PtrAccessChain global p a i; Store p two; Branch end; Label end"""
    assert footprints(kernel(body)) == {"a": ["w0+256"]}


def test_pointers_that_swap_in_a_loop_are_both_written():
    assert footprints(kernel(SWAPPING_LOOP)) == {"a": ["r0+4", "w?"], "b": ["w0+4", "r?"]}


def test_calls_are_followed_into_a_linked_module():
    caller = kernel(
        "FunctionCall void r helper b", declarations='Decorate helper 41 "h" 1', after=IMPORTED
    )
    library = assemble(f'Decorate helper 41 "h" 0; {DECLARATIONS}; {HELPER}; FunctionEnd')
    assert footprints(caller, library) == {"b": ["w0+4"]}
    assert footprints(caller) == {"b": ["r?"]}


@pytest.mark.parametrize(("packed", "size", "offset"), [("", 24, 8), ("Decorate pair 10", 13, 1)])
def test_pointers_in_a_struct_are_found_by_its_layout(packed, size, offset):
    declarations = (
        f"{packed}; Decorate s 38 2; TypeStruct pair byte global int; TypePointer own 7 pair"
    )
    code = read(kernel("", "own s", declarations))
    assert code.parameters[0][1:] == (size, (offset,))


def test_recursion_ends():
    recursive = HELPER.replace("Store p two", "Store p two; FunctionCall void again helper p")
    binary = kernel("FunctionCall void r helper a", after=f"{recursive}; FunctionEnd")
    assert footprints(binary) == {"a": ["w0+4", "r?"]}
    assert read(binary).is_partly_read


def test_damage_never_raises():
    chance, readable = random.Random(1), 0
    body = f"""{SWITCH.replace("end", "joined")}; PtrAccessChain global q a i; Store q n
        Variable own copy 7; CopyMemorySized copy s eight; AccessChain own member s zero
        Load global inner member; FunctionCall void r helper inner; {SWAPPING_LOOP}"""
    declarations = "TypeStruct pair global long3; TypePointer own 7 pair"
    whole = kernel(body, "global a; global b; int n; own s", declarations, f"{HELPER}; FunctionEnd")
    for _ in range(4000):
        module = read_module(damaged(whole, chance))
        code = module and read_kernel({module: {}}, b"k")
        if code and code.accesses:
            readable += 1
            launch = LaunchInputs(((2, b"\1\0\0\0"), (3, bytes(64))), (10, 3), (5,), (1,), 16)
            for uses in code.accesses.values():
                footprints_of(launch, uses)
    assert 500 < readable < 4000


GRID_STRIDE = f"""IMul long skipped pass hundred; IAdd long k skipped i; ULessThan bool c k n
    {when("c", store("k"))}"""
TILE = f"IMul long row pass hundred; IAdd long k row column; {store('k')}"


@pytest.mark.parametrize(
    ("body", "n", "expected"),
    [
        (loop(store("pass")), 0, []),
        (loop(store("pass")), 1_000_000, ["w0+4000000"]),
        (loop(f"IEqual bool c pass hundred; {when('c', store('i'))}"), 100, []),
        (loop(f"IEqual bool c pass hundred; {when('c', store('i'))}"), 5000, ["w0+400"]),
        (loop(f"UMod long k pass eight; {store('k')}"), 5000, ["w0+32"]),
        (loop(GRID_STRIDE), 1234, ["w0+4936"]),
        (loop(loop(TILE, "eight", "column")), 50, ["w0+32 50x400"]),
        (f"{loop('')}; {store('pass')}", 7, ["w28+4"]),
        (f"Load int x b; {loop(store('pass'), 'x')}", 0, ["w0+4"]),
    ],
)
def test_every_pass_of_a_loop_is_seen(body, n, expected):
    assert footprints(kernel(body), n=n)["a"] == expected


def test_a_counter_in_private_memory_is_followed():
    count = f"Load long k cell; {store('k')}; IAdd long more k two; Store cell more"
    body = f"Variable own cell 7; Store cell eight; {loop(count)}"
    assert footprints(kernel(body, declarations="TypePointer own 7 long"), n=500) == {
        "a": ["w32+4 500x8"]
    }


@pytest.mark.parametrize(
    ("body", "undecided"),
    [
        (loop(store("pass")), []),
        (f"Load int x b; {store('x')}", [(0, 0)]),
        (f"Load int x b; IEqual bool c x n; {when('c', store('i'))}", [(0, 400)]),
        (f"UMod long k i two; IEqual bool c k zero; {when('c', store('i'))}", []),
        ("GroupAsyncCopy int e two a b n n zero", [(0, 0)]),
    ],
)
def test_what_is_not_worked_out_is_undecided(body, undecided):
    all_ = found(kernel(body), n=9)["a"]
    assert [(each.start, each.row_size) for each in regions(all_, Certainty.UNDECIDED)] == undecided


def test_a_loop_that_is_too_long_to_work_out_is_undecided():
    square = f"Load long k cell; {store('k')}; IMul long more k k; Store cell more"
    body = f"Variable own cell 7; Store cell eight; {loop(square)}"
    (all_,) = found(kernel(body, declarations="TypePointer own 7 long"), n=10**9).values()
    assert {each.certainty for each in all_} == {Certainty.EXACT, Certainty.UNDECIDED}


def test_no_store_is_dropped():
    declarations = "".join(f"Constant long k{n} {2 * n} 0;" for n in range(300))
    body = ";".join(store(f"k{n}") for n in range(300))
    assert len(footprints(kernel(body, declarations=declarations))["a"]) == 300


def test_no_target_of_a_pointer_is_dropped():
    body = "PtrAccessChain global p0 b zero"
    for n in range(1, 20):
        body += f"""; IEqual bool c{n} n k{n}; PtrAccessChain global q{n} a k{n}
            Select global p{n} c{n} q{n} p{n - 1}"""
    declarations = "".join(f"Constant int k{n} {n};" for n in range(20))
    binary = kernel(f"{body}; Store p19 n", declarations=declarations)
    assert footprints(binary, n=0) == {"a": [], "b": ["w0+4"]}
    assert footprints(binary, n=3) == {"a": ["w12+4"], "b": []}


VECTOR_OF_ADDRESSES = """ConvertPtrToU long u a; Undef long3 none; CompositeInsert long3 v u none 0
    VectorShuffle long3 splat v none 0 0 0; IAdd long3 addresses splat all"""
SCRAMBLED = "ConvertPtrToU long u a; BitwiseXor long v u n"
IRREDUCIBLE = """IEqual bool c n zero; BranchConditional c left right
    Label left; Branch right; Label right; BranchConditional c left end; Label end"""


@pytest.mark.parametrize(
    ("body", "a", "is_partly_read", "has_stray_pointers"),
    [
        ("ConvertPtrToU long u a; AsmCallINTEL void x asm u", ["r?"], True, False),
        (f"{VECTOR_OF_ADDRESSES}; Unheard int x addresses", ["r?"], True, False),
        ("Variable own cell 7; Store cell a; Unheard int x cell", ["r?"], True, False),
        (IRREDUCIBLE, ["r?"], True, False),
        (f"{SCRAMBLED}; ConvertUToPtr global p v; Store p n", ["r?"], False, True),
        (SCRAMBLED, None, False, False),
        ("Store b a", [], False, False),
        ("Store b a; Load global p b; Store p n", ["r?"], False, True),
        ("Load global p b; IEqual bool c n two; Select global q c a p; Store q n", [], False, True),
        ("Unheard int x n i", None, False, False),
    ],
)
def test_pointers_that_cannot_be_followed(body, a, is_partly_read, has_stray_pointers):
    binary = kernel(body, declarations="TypePointer own 7 global")
    code = read(binary)
    assert footprints(binary).get("a") == a
    assert (code.is_partly_read, code.has_stray_pointers) == (is_partly_read, has_stray_pointers)


@pytest.mark.parametrize(
    ("constants", "expected"),
    [({}, ["w12+4"]), ({5: b"\0"}, None), ({5: b"\1", 6: b"\7\0\0\0"}, ["w36+4"])],
)
def test_specialization_constants(constants, expected):
    declarations = """Decorate on 1 5; Decorate k 1 6; SpecConstantTrue bool on
        SpecConstant int k 1; SpecConstantOp int sum 128 k two"""
    binary = kernel(when("on", store("sum")), declarations=declarations)
    assert footprints(binary, constants=constants).get("a") == expected


@pytest.mark.parametrize(("scale", "expected"), [(-0.5, None), (0.5, ["w8+4"])])
def test_a_float_constant_decides_a_guard(scale, expected):
    declarations = "TypeFloat real 32; Constant real nil 0; Decorate s 1 5; SpecConstant real s 0"
    body = f"FOrdLessThan bool c nil s; {when('c', store('two'))}"
    constants = {5: struct.pack("<f", scale)}
    assert (
        footprints(kernel(body, declarations=declarations), constants=constants).get("a")
        == expected
    )


@pytest.mark.parametrize(
    ("mode", "size"),
    [
        ("ExecutionMode k 17 8 4 1", (8, 4, 1)),
        ("ExecutionModeId k 38 two eight one", (2, 8, 1)),
        ("ExecutionMode k 18 8 4 1", ()),  # only a hint
    ],
)
def test_required_group_size(mode, size):
    assert read(kernel("", declarations=mode)).group_size == size


OPERATIONS = [*"+++-**/%&|^<", "u%", "<<", ">>", "u>>", "min", "umax", "u<", ">=", "==", "!="]


def formula(chance, leaves, depth):
    if not depth:
        return chance.choice([*leaves, *leaves, chance.choice([0, 1, 2, 3, 4, 7, 12, -1, -4, 255])])
    operation = chance.choice(OPERATIONS)
    a, b = formula(chance, leaves, depth - 1), formula(chance, leaves, chance.randrange(depth))
    return terms.combine(operation, a, b, chance.choice([8, 32, 64, 64]))


def worked_out(term, values):
    if not isinstance(term, terms.Node):
        return term
    if term in values:
        return values[term]
    return terms.compute(term.operation, *(worked_out(n, values) for n in term.operands), term.bits)


def bytes_in(region):
    starts = [region.start]
    for pitch, count in region.repeats:
        starts = [start + n * pitch for start in starts for n in range(count)]
    return {start + n for start in starts for n in range(region.row_size)}


def test_footprints_agree_with_running_every_work_item():
    """Exact bytes are touched, and touched bytes are exact or undecided."""
    chance, decided = random.Random(1), 0
    for _ in range(600):
        item, around = (
            terms.Node(terms.BUILT_IN, ("GlobalInvocationId", 0), varies=True),
            terms.Loop(1),
        )
        counter, step = around.carry(0, 64), chance.randint(1, 3)
        around.hand_on(counter, terms.combine("+", counter, step))
        around.repeats = terms.combine("<", counter, chance.choice([0, 5, item]))
        offset, condition = (formula(chance, [item, counter], n) for n in (2, chance.randint(1, 2)))
        use = KernelAccess(offset, 2, flow.under(condition) or (), True, loops=(around,))
        launch = LaunchInputs((), (chance.randint(1, 30),), (chance.choice([1, 4]),), (), 1)
        touched = set()
        for number in range(launch.sizes[0]):
            for count in itertools.count(0, step):
                values = {item: number, counter: count}
                if all(worked_out(guard.condition, values) for guard in use.guards):
                    touched |= {worked_out(offset, values) + n for n in range(2)}
                if not worked_out(around.repeats, values):
                    break
        all_ = footprints_of(launch, (use,))
        exact = {n for each in regions(all_, Certainty.EXACT) for n in bytes_in(each)}
        undecided = regions(all_, Certainty.UNDECIDED)
        assert exact <= touched
        for n in touched - exact:
            assert any(not each.row_size or each.start <= n < each.end for each in undecided)
        decided += not undecided
    assert decided > 150
