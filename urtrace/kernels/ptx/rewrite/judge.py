"""The device functions that inline checks call: to look up an address, and to judge an access.

gpu_protocol.py says what they do. `known` is the local address of the limits of the kernel's own
arguments and variables, after their number; or else it is -1.
"""

from string import Template

from urtrace.kernels import gpu_protocol, probes
from urtrace.kernels.gpu_protocol import AddressRow, GpuFault, MailboxHead, offset_in, size_of
from urtrace.kernels.probes import PointerLimits

LOOK_UP, JUDGE = "urtrace_look_up", "urtrace_judge"
# Each function has these four, and hands them on to those that it calls.
CONTEXT = "%ut_mailbox", "%ut_table", "%ut_serial", "%ut_known"
CONTEXT_PARAMETERS = [f".reg .b64 {each}" for each in CONTEXT]

_FUNCTIONS = Template("""
.global .align 8 .u64 urtrace_reported[$lines];

.func (.param .align 8 .b8 found[$PointerLimits]) $LOOK_UP($parameters, .reg .b64 %address)
{
  .reg .pred %p;
  .reg .b64 %at, %rest, %half, %word, %start, %size, %space;
  setp.eq.s64 %p, %ut_known, -1;
  @%p bra SEARCH;
  ld.local.u64 %rest, [%ut_known];
  add.s64 %at, %ut_known, 8;
KNOWN:
  .pragma "nounroll";
  setp.eq.u64 %p, %rest, 0;
  @%p bra SEARCH;
  ld.local.u64 %start, [%at+$PointerLimits_start];
  ld.local.u64 %size, [%at+$PointerLimits_size];
  ld.local.u64 %space, [%at+$PointerLimits_space];
  add.s64 %at, %at, $PointerLimits;
  sub.s64 %rest, %rest, 1;
  sub.s64 %word, %address, %start;
  setp.lt.u64 %p, %word, %size;
  setp.ne.and.u64 %p, %size, $NO_LIMIT, %p;
  @%p bra DONE;
  bra KNOWN;
SEARCH:
  mov.u64 %start, 1;
  mov.u64 %size, $NO_LIMIT;
  mov.u64 %space, 0;
  isspacep.global %p, %address;
  @!%p bra DONE;
  and.b64 %at, %ut_table, 0xffffffff;
  add.s64 %at, %at, %ut_mailbox;
  shr.u64 %rest, %ut_table, $TABLE_ROWS_SHIFT;
HALVE:
  .pragma "nounroll";
  shr.u64 %half, %rest, 1;
  sub.s64 %rest, %rest, %half;
  mad.lo.s64 %half, %half, $AddressRow, %at;
  ld.global.nc.u64 %word, [%half+$AddressRow_first];
  setp.le.u64 %p, %word, %address;
  selp.b64 %at, %half, %at, %p;
  setp.gt.u64 %p, %rest, 1;
  @%p bra HALVE;
  ld.global.nc.u64 %start, [%at+$AddressRow_start];
  ld.global.nc.u64 %size, [%at+$AddressRow_size];
  ld.global.nc.u64 %space, [%at+$AddressRow_space];
DONE:
  st.param.u64 [found+$PointerLimits_start], %start;
  st.param.u64 [found+$PointerLimits_size], %size;
  st.param.u64 [found+$PointerLimits_space], %space;
  ret;
}

.func (.reg .b32 %goes_on) $JUDGE($parameters, .reg .b64 %site, .reg .b64 %address,
  .reg .b64 %start, .reg .b64 %size, .reg .b64 %space)
{
  .reg .pred %p;
  .reg .b32 %group, %span, %index;
  .reg .b64 %at, %line, %word, %bytes, %is_out_of_date;
  .reg .b64 %landed_start, %landed_size, %landed_space;
  mov.u32 %goes_on, 0;
  mov.u64 %is_out_of_date, 0;
  mov.u64 %landed_start, 0;
  mov.u64 %landed_space, 0;
  and.b64 %word, %space, $SPACE_IS_CERTAIN;
  setp.ne.u64 %p, %word, 0;
  @%p bra REPORT;
  {
    .param .align 8 .b8 row[$PointerLimits];
    call (row), $LOOK_UP, ($context, %address);
    ld.param.u64 %landed_start, [row+$PointerLimits_start];
    ld.param.u64 %landed_size, [row+$PointerLimits_size];
    ld.param.u64 %landed_space, [row+$PointerLimits_space];
  }
  and.b64 %word, %space, $SPACE_IS_AT_START;
  setp.eq.u64 %p, %word, 0;
  add.s64 %word, %landed_start, %landed_size;
  setp.eq.or.u64 %p, %word, %start, %p;
  setp.ne.and.u64 %p, %landed_size, $NO_LIMIT, %p;
  setp.eq.or.u64 %p, %size, 0, %p;
  shr.u64 %bytes, %site, $SITE_SIZE_SHIFT;
  setp.le.and.u64 %p, %bytes, %landed_size, %p;
  sub.s64 %bytes, %landed_size, %bytes;
  sub.s64 %word, %address, %landed_start;
  setp.le.and.u64 %p, %word, %bytes, %p;
  selp.b32 %goes_on, 1, 0, %p;
  @%p bra DONE;
  ld.volatile.global.u64 %word, [%ut_mailbox+$MailboxHead_out_of_date];
  setp.le.u64 %p, %ut_serial, %word;
  selp.b64 %is_out_of_date, 1, 0, %p;
  and.b64 %word, %landed_space, $SPACE_IS_NEVER_VALID;
  setp.eq.and.u64 %p, %word, 0, %p;
  and.b64 %word, %landed_space, $SPACE_MAY_BE_REACHED;
  setp.ne.or.u64 %p, %word, 0, %p;
  selp.b32 %goes_on, 1, 0, %p;
REPORT:
  and.b64 %line, %site, $MAX_LINES - 1;
  mov.u64 %at, urtrace_reported;
  mad.lo.s64 %at, %line, 8, %at;
  ld.volatile.global.u64 %word, [%at];
  setp.ge.u64 %p, %word, %ut_serial;
  @%p bra DONE;
  atom.global.max.u64 %word, [%at], %ut_serial;
  setp.ge.u64 %p, %word, %ut_serial;
  @%p bra DONE;
  mad.lo.s64 %at, %ut_serial, $FAULT_STRIDE, %line;
  and.b64 %at, %at, $GPU_FAULTS - 1;
  mad.lo.s64 %at, %at, $GpuFault, %ut_mailbox;
  add.s64 %at, %at, $MailboxHead;
  ld.volatile.global.u64 %word, [%at+$GpuFault_serial];
  setp.ne.u64 %p, %word, 0;
  @%p st.volatile.global.u64 [%ut_mailbox+$MailboxHead_has_lost_faults], %word;
  @%p bra TELL;
$stores
  membar.sys;
  st.volatile.global.u64 [%at+$GpuFault_serial], %ut_serial;
TELL:
  membar.sys;
  st.volatile.global.u64 [%ut_mailbox+$MailboxHead_has_faults], %ut_serial;
  membar.sys;
DONE:
  ret;
}
""")
_ITEM = """\
  mov.u32 %group, %ctaid.{0};
  mov.u32 %span, %ntid.{0};
  mov.u32 %index, %tid.{0};
  cvt.u64.u32 %word, %index;
  mad.wide.u32 %word, %group, %span, %word;
"""


def device_functions(lines: int) -> str:
    """For a kernel whose sites have this many line numbers."""
    values: dict[str, object] = vars(probes) | vars(gpu_protocol)
    for struct in (PointerLimits, AddressRow, MailboxHead, GpuFault):
        values[struct.__name__] = size_of(struct)
        values |= {f"{struct.__name__}_{name}": offset_in(struct, name) for name in struct._fields}
    values |= {"NO_LIMIT": -1, "LOOK_UP": LOOK_UP, "JUDGE": JUDGE, "lines": lines}
    values |= {"context": ", ".join(CONTEXT), "parameters": ", ".join(CONTEXT_PARAMETERS)}
    return _FUNCTIONS.substitute(values, stores="\n".join(map(_store, GpuFault._fields[:-1])))


def _store(field: str) -> str:
    store = f"  st.volatile.global.u64 [%at+{offset_in(GpuFault, field)}]"
    return _ITEM.format(field) + f"{store}, %word;" if len(field) == 1 else f"{store}, %{field};"
