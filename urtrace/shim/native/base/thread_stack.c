/* A thread's stack, and the alternate stack that the shim changes to. The program's stacks may
   be too small for the unwinder, or for the calls that the shim adds. */
#include "base.h"

#include <setjmp.h>

enum { STACK_SIZE = 8 << 20, ENOUGH_STACK = 1 << 20 }; /* a driver may compile a kernel on it */

static void *spare;
__thread bool is_on_alternate_stack;
static __thread sigjmp_buf *escape;
static __thread uintptr_t stack_low, stack_high;

static void find_stack(void) {
  pthread_attr_t attributes;
  void *low;
  size_t size;
  stack_low = stack_high = 1; /* an empty range, should the query fail */
  if (pthread_getattr_np(pthread_self(), &attributes) != 0)
    return;
  if (pthread_attr_getstack(&attributes, &low, &size) == 0) {
    stack_low = (uintptr_t)low;
    stack_high = stack_low + size;
  }
  pthread_attr_destroy(&attributes);
}

/* Asking for the stack allocates memory, which a signal handler must not. */
static void know_stack(void) {
  if (!stack_high && !is_on_alternate_stack) {
    signals_defer();
    find_stack();
    signals_resume();
  }
}

size_t stack_size(void) { return know_stack(), stack_high - stack_low; }

size_t stack_room(const void *address) {
  know_stack();
  uintptr_t here = (uintptr_t)__builtin_frame_address(0), start = (uintptr_t)address;
  return stack_low <= here && here <= start && start < stack_high ? stack_high - start : 0;
}

#ifdef __x86_64__
/* The frame pointer leads the unwinder back to the interrupted code. */
void call_on_stack(void *argument, void (*work)(void *), void *top);
__asm__(".pushsection .text; .hidden call_on_stack; .type call_on_stack, @function\n"
        "call_on_stack: .cfi_startproc\n"
        "push %rbp; .cfi_def_cfa_offset 16; .cfi_offset %rbp, -16\n"
        "mov %rsp, %rbp; .cfi_def_cfa_register %rbp\n"
        "mov %rdx, %rsp; call *%rsi\n"
        "leave; .cfi_def_cfa %rsp, 8\n"
        "ret; .cfi_endproc; .popsection");
#else
#define call_on_stack(argument, work, top) work(argument)
#endif

/* The signal stack is disabled meanwhile. If a handler has come here from it, a second signal would
   start at its top again, and overwrite that handler's frames. */
static void run(void *given) {
  struct job *job = given;
  stack_t signal_stack;
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &signal_stack);
  is_on_alternate_stack = true;
  job->work(job->argument);
  is_on_alternate_stack = false;
  signal_stack.ss_flags &= ~SS_ONSTACK;
  sigaltstack(&signal_stack, NULL);
}

void alternate_stack_run(void (*work)(void *), void *argument) {
  if (is_on_alternate_stack)
    return work(argument);
  char *stack = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQUIRE) ?: map_stack(STACK_SIZE);
  if (!stack)
    return work(argument);
  signals_defer();
  call_on_stack(&((struct job){work, argument}), run, stack + STACK_SIZE);
  signals_resume();
  if ((stack = __atomic_exchange_n(&spare, stack, __ATOMIC_ACQ_REL)))
    unmap_stack(stack, STACK_SIZE);
}

/* Valgrind would mistake the change of stacks for a huge frame, and mark all of it undefined. */
void alternate_stack_run_if_short(void (*work)(void *), void *argument) {
  size_t used = stack_room(__builtin_frame_address(0)); /* 0 on any stack but the thread's own */
  if (is_on_alternate_stack || is_on_valgrind || (used && stack_size() - used >= ENOUGH_STACK))
    return work(argument);
  alternate_stack_run(work, argument);
}

void run_until_fault(void (*work)(void *), void *argument) {
  sigjmp_buf here, *outer = escape;
  unsigned deferrals = signals_deferrals();
  if (!sigsetjmp(here, false)) {
    escape = &here;
    work(argument);
  }
  escape = outer;
  while (signals_deferrals() > deferrals)
    signals_resume();
}

void escape_from_fault(void) {
  if (escape)
    siglongjmp(*escape, 1);
}
