/* Work that runs on a stack of the shim's own. The program has sized its stacks for its own calls
   and handlers, and not for the unwinder or for the calls that the shim adds. */
#include "shim.h"

#include <setjmp.h>

enum { STACK_SIZE = 8 << 20, ENOUGH_STACK = 1 << 20 }; /* a driver may compile a kernel on it */

static void *spare;
static __thread bool is_aside;
static __thread sigjmp_buf *escape;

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

struct job {
  void (*work)(void *);
  void *argument;
};

/* A fault in this work would begin the alternate stack afresh, over the handler's frames. */
static void run(void *given) {
  struct job *job = given;
  stack_t alternate;
  sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, &alternate);
  is_aside = true;
  job->work(job->argument);
  is_aside = false;
  alternate.ss_flags &= ~SS_ONSTACK;
  sigaltstack(&alternate, NULL);
}

void aside_run(void (*work)(void *), void *argument) {
  if (is_aside)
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

/* Valgrind would take the change of stacks for a frame, and forget what lies between them. */
void aside_run_if_short(void (*work)(void *), void *argument) {
  if (is_aside || is_on_valgrind || stack_unused() >= ENOUGH_STACK)
    return work(argument);
  aside_run(work, argument);
}

bool aside_is_running(void) { return is_aside; }

void aside_try(void (*work)(void *), void *argument) {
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

void aside_escape(void) {
  if (escape)
    siglongjmp(*escape, 1);
}
