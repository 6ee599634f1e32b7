import random
import struct

import pytest
from assembler import DECLARATIONS, assemble, kernel

from urtrace.spirv.extents import Launch
from urtrace.spirv.kernel import read_kernel, read_module

SWAPPING_LOOP = """
    Branch head; Label head; Phi global from a entry to head; Phi global to b entry from head
    Load int x from; Store to x; IEqual bool done x n; BranchConditional done end head; Label end
"""
SWITCH = """
    Switch n end 1 one 2 other; Label one; Store a n; Branch end
    Label other; Store b n; Branch end; Label end
"""
HELPER = "Function void helper 0 0; FunctionParameter global p; Label top; Store p two; Return"
IMPORTED = "Function void helper 0 0; FunctionParameter global p; FunctionEnd"


def extents(*binaries, n=0):
    """For each pointer that is used, its extents in a launch of 100 work-items."""
    code = read_kernel([read_module(binary) for binary in binaries], b"k")
    launch = Launch({2: struct.pack("<i", n)}, [100], [], [], code.subgroup_size)
    return {
        "ab"[slot.argument]: [
            f"{'w' if e.writes else 'r'}{'?' if e.is_somewhere else f'{e.offset}+{e.size}'}"
            for e in launch.extents(uses)
            if not e.is_guess
        ]
        for slot, uses in code.uses.items()
    }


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
        ("Unheard int x a; Store b x", {"a": [], "b": ["w0+4"]}),
        (SWITCH, {"a": [], "b": []}),
    ],
)
def test_direction_and_place(body, expected):
    assert extents(kernel(body)) == expected


def test_switch_follows_the_argument():
    assert extents(kernel(SWITCH), n=2) == {"a": [], "b": ["w0+4"]}


def test_the_last_work_item_that_passes_a_guard_is_found():
    body = """UDiv long row i eight; ULessThan bool c row eight; BranchConditional c yes end
        Label yes; PtrAccessChain global p a i; Store p two; Branch end; Label end"""
    assert extents(kernel(body)) == {"a": ["w0+4", "w4+4", "w200+4", "w252+4"]}


def test_pointers_that_swap_in_a_loop_are_both_written():
    assert all(
        "w?" in found or "w0+4" in found for found in extents(kernel(SWAPPING_LOOP)).values()
    )


def test_calls_are_followed_into_a_linked_module():
    caller = kernel(
        "FunctionCall void r helper b", declarations='Decorate helper 41 "h" 1', after=IMPORTED
    )
    library = assemble(f'Decorate helper 41 "h" 0; {DECLARATIONS}; {HELPER}; FunctionEnd')
    assert extents(caller, library) == {"b": ["w0+4"]}
    assert extents(caller) == {"b": []}


@pytest.mark.parametrize(("packed", "size", "offset"), [("", 24, 8), ("Decorate pair 10", 13, 1)])
def test_pointers_in_a_struct_are_found_by_its_layout(packed, size, offset):
    declarations = (
        f"{packed}; Decorate s 38 2; TypeStruct pair byte global int; TypePointer own 7 pair"
    )
    code = read_kernel([read_module(kernel("", "own s", declarations))], b"k")
    assert code.parameters[0][1:] == (size, (offset,))


def test_recursion_ends():
    recursive = HELPER.replace("Store p two", "Store p two; FunctionCall void again helper p")
    binary = kernel("FunctionCall void r helper a", after=f"{recursive}; FunctionEnd")
    assert extents(binary) == {"a": ["w0+4"]}


def damaged(binary, chance):
    words = list(struct.unpack(f"<{len(binary) // 4}I", binary))
    for _ in range(chance.randint(1, 4)):
        choices = [chance.choice(words), chance.randrange(8), chance.getrandbits(32)]
        at = chance.randrange(len(words))
        words[at] = chance.choice([*choices, words[at] & 0xFFFF0000 | chance.randrange(260)])
    data = struct.pack(f"<{len(words)}I", *words)
    return data[: chance.randrange(len(data))] if chance.random() < 0.1 else data


def test_damage_never_raises():
    chance, read = random.Random(1), 0
    body = f"""{SWITCH.replace("end", "joined")}; PtrAccessChain global q a i; Store q n
        Variable own copy 7; CopyMemorySized copy s eight; AccessChain own member s zero
        Load global inner member; FunctionCall void r helper inner; {SWAPPING_LOOP}"""
    declarations = "TypeStruct pair global long3; TypePointer own 7 pair"
    whole = kernel(body, "global a; global b; int n; own s", declarations, f"{HELPER}; FunctionEnd")
    for _ in range(4000):
        module = read_module(damaged(whole, chance))
        code = module and read_kernel([module], b"k")
        if code and code.uses:
            read += 1
            launch = Launch({2: b"\1\0\0\0", 3: bytes(64)}, [10, 3], [5], [1], code.subgroup_size)
            for uses in code.uses.values():
                launch.extents(uses)
    assert 500 < read < 4000


def test_a_store_that_only_a_later_pass_makes_is_not_lost():
    body = """Branch head; Label head; Phi int pass zero entry next latch; IEqual bool late pass two
        BranchConditional late store latch; Label store; Store a n; Branch latch
        Label latch; IAdd int next pass two; BranchConditional late end head; Label end"""
    (uses,) = read_kernel([read_module(kernel(body))], b"k").uses.values()
    assert [(e.writes, e.is_guess) for e in Launch({}, [4], [], [], 1).extents(uses)] == [(1, 1)]
