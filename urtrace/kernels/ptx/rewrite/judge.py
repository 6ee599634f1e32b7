"""The device functions that inline checks call: to look up an address, and to judge an access.

gpu_protocol.py says what they do. A kernel needs its own registers and those of any function that
it may call, and with more of them fewer work-items run at once. So these two take and keep their
values in a block of private memory, which costs nothing until a test fails.
"""

from collections.abc import Iterator
from string import Template

from urtrace.kernels import gpu_protocol, probes
from urtrace.kernels.gpu_protocol import AddressRow, GpuFault, MailboxHead, offset_in, size_of
from urtrace.kernels.probes import PointerLimits

LOOK_UP, JUDGE = "urtrace_look_up", "urtrace_judge"
# Each function has these four, and hands them on to those that it calls. `known` is the address of
# the limits of the kernel's own arguments and variables, after their number; or else it is -1.
CONTEXT = "%ut_mailbox", "%ut_table", "%ut_serial", "%ut_known"
CONTEXT_PARAMETERS = [f".reg .b64 {each}" for each in CONTEXT]
_WORDS = *GpuFault._fields, "landed_size", "mailbox", "table", "known", "goes_on"
BLOCK = f".local .align 8 .b8 ut_block[{8 * len(_WORDS)}];"

_FUNCTIONS = Template("""
.global .align 8 .u64 urtrace_reported[$lines];

.func $LOOK_UP(.reg .b64 %block)
{
  .reg .pred %p;
  .reg .b32 %rest, %half;
  .reg .b64 %address, %at, %word, %size;
  ld.local.u64 %address, $address;
  ld.local.u64 %at, $known;
  setp.eq.s64 %p, %at, -1;
  @%p bra SEARCH;
  ld.local.u32 %rest, [%at];
  add.s64 %at, %at, 8 - $PointerLimits;
KNOWN:
  .pragma "nounroll";
  setp.eq.u32 %p, %rest, 0;
  @%p bra SEARCH;
  sub.s32 %rest, %rest, 1;
  add.s64 %at, %at, $PointerLimits;
  ld.local.u64 %word, [%at+$PointerLimits_start];
  ld.local.u64 %size, [%at+$PointerLimits_size];
  st.local.u64 $landed_start, %word;
  sub.s64 %word, %address, %word;
  setp.lt.u64 %p, %word, %size;
  setp.ne.and.u64 %p, %size, $NO_LIMIT, %p;
  @!%p bra KNOWN;
  ld.local.u64 %word, [%at+$PointerLimits_space];
  bra DONE;
SEARCH:
  st.local.u64 $landed_start, 1;
  mov.u64 %size, $NO_LIMIT;
  mov.u64 %word, 0;
  isspacep.global %p, %address;
  @!%p bra DONE;
  ld.local.u64 %at, $mailbox;
  ld.local.v2.u32 {%half, %rest}, $table;
  mad.wide.u32 %at, %half, 1, %at;
HALVE:
  .pragma "nounroll";
  shr.u32 %half, %rest, 1;
  sub.s32 %rest, %rest, %half;
  mad.wide.u32 %size, %half, $AddressRow, %at;
  ld.global.nc.u64 %word, [%size+$AddressRow_first];
  setp.le.u64 %p, %word, %address;
  selp.b64 %at, %size, %at, %p;
  setp.gt.u32 %p, %rest, 1;
  @%p bra HALVE;
  ld.global.nc.u64 %word, [%at+$AddressRow_start];
  st.local.u64 $landed_start, %word;
  ld.global.nc.u64 %size, [%at+$AddressRow_size];
  ld.global.nc.u64 %word, [%at+$AddressRow_space];
DONE:
  st.local.u64 $landed_size, %size;
  st.local.u64 $landed_space, %word;
  ret;
}

.func $JUDGE(.reg .b64 %block)
{
  .reg .pred %p, %q;
  .reg .b32 %group, %span, %index;
  .reg .b64 %at, %a, %b, %c;
  st.local.u64 $goes_on, 0;
  st.local.u64 $is_out_of_date, 0;
  st.local.u64 $landed_start, 0;
  st.local.u64 $landed_space, 0;
  ld.local.u64 %a, $space;
  and.b64 %b, %a, $SPACE_IS_CERTAIN;
  setp.ne.u64 %p, %b, 0;
  @%p bra REPORT;
  call $LOOK_UP, (%block);
  ld.local.u64 %a, $space;
  and.b64 %a, %a, $SPACE_IS_AT_START;
  setp.eq.u64 %p, %a, 0;
  ld.local.u64 %a, $landed_start;
  ld.local.u64 %b, $landed_size;
  ld.local.u64 %c, $start;
  sub.s64 %c, %c, %a;
  setp.eq.or.u64 %p, %b, %c, %p;
  setp.ne.and.u64 %p, %b, $NO_LIMIT, %p;
  ld.local.u64 %c, $size;
  setp.eq.or.u64 %p, %c, 0, %p;
  @!%p bra WRONG;
  ld.local.u64 %c, $site;
  shr.u64 %c, %c, $SITE_SIZE_SHIFT;
  setp.le.u64 %p, %c, %b;
  sub.s64 %b, %b, %c;
  ld.local.u64 %c, $address;
  sub.s64 %c, %c, %a;
  setp.le.and.u64 %p, %c, %b, %p;
  @%p st.local.u64 $goes_on, 1;
  @%p bra DONE;
WRONG:
  ld.local.u64 %at, $mailbox;
  ld.volatile.global.u64 %a, [%at+$MailboxHead_out_of_date];
  ld.local.u64 %b, $serial;
  setp.le.u64 %p, %b, %a;
  @%p st.local.u64 $is_out_of_date, 1;
  ld.local.u64 %a, $landed_space;
  and.b64 %b, %a, $SPACE_IS_NEVER_VALID;
  setp.eq.and.u64 %p, %b, 0, %p;
  and.b64 %b, %a, $SPACE_MAY_BE_REACHED;
  setp.ne.or.u64 %p, %b, 0, %p;
  @%p st.local.u64 $goes_on, 1;
REPORT:
  ld.local.u32 %index, $site;
  and.b32 %index, %index, $MAX_LINES - 1;
  mov.u64 %at, urtrace_reported;
  mad.wide.u32 %at, %index, 8, %at;
  ld.local.u64 %b, $serial;
  ld.volatile.global.u64 %a, [%at];
  setp.ge.u64 %p, %a, %b;
  @%p bra DONE;
  atom.global.max.u64 %a, [%at], %b;
  setp.ge.u64 %p, %a, %b;
  @%p bra DONE;
  cvt.u32.u64 %span, %b;
  mad.lo.s32 %index, %span, $FAULT_STRIDE, %index;
  and.b32 %index, %index, $GPU_FAULTS - 1;
  ld.local.u64 %at, $mailbox;
  mad.wide.u32 %at, %index, $GpuFault, %at;
  ld.volatile.global.u64 %a, [%at+$MailboxHead+$GpuFault_serial];
  setp.ne.u64 %q, %a, 0;
  @%q bra TELL;
$item
  mov.u64 %b, 0;
COPY:
  .pragma "nounroll";
  setp.eq.u64 %p, %b, $GpuFault_serial;
  @%p membar.sys;
  add.s64 %a, %block, %b;
  ld.local.u64 %a, [%a];
  st.volatile.global.u64 [%at+$MailboxHead], %a;
  add.s64 %at, %at, 8;
  add.s64 %b, %b, 8;
  @!%p bra COPY;
TELL:
  ld.local.u64 %at, $mailbox;
  @%q st.volatile.global.u64 [%at+$MailboxHead_has_lost_faults], 1;
  membar.sys;
  st.volatile.global.u64 [%at+$MailboxHead_has_faults], 1;
  membar.sys;
DONE:
  ret;
}
""")
_ITEM = """\
  mov.u32 %group, %ctaid.{axis};
  mov.u32 %span, %ntid.{axis};
  mov.u32 %index, %tid.{axis};
  cvt.u64.u32 %a, %index;
  mad.wide.u32 %a, %group, %span, %a;
  st.local.u64 {place}, %a;"""


def device_functions(lines: int) -> str:
    """For a kernel whose sites have this many line numbers."""
    values: dict[str, object] = vars(probes) | vars(gpu_protocol)
    for struct in (PointerLimits, AddressRow, MailboxHead, GpuFault):
        values[struct.__name__] = size_of(struct)
        values |= {f"{struct.__name__}_{name}": offset_in(struct, name) for name in struct._fields}
    values |= {name: _word(name, "%block") for name in _WORDS}
    values |= {"NO_LIMIT": -1, "LOOK_UP": LOOK_UP, "JUDGE": JUDGE, "lines": lines}
    item = (_ITEM.format(axis=each, place=values[each]) for each in "xyz")
    return _FUNCTIONS.substitute(values, item="\n".join(item))


def call(function: str, given: dict[str, object], results: dict[str, str]) -> Iterator[str]:
    """Both tables are by the words of the block. The code uses %ut_r."""
    context = {register.removeprefix("%ut_"): register for register in CONTEXT}
    yield from (f"st.local.u64 {_word(name)}, {each};" for name, each in (given | context).items())
    yield from ("mov.u64 %ut_r, ut_block;", f"call {function}, (%ut_r);")
    yield from (f"ld.local.u64 {register}, {_word(name)};" for name, register in results.items())


def _word(name: str, block: str = "ut_block") -> str:
    return f"[{block}+{8 * _WORDS.index(name)}]"
