/* The shim's one signal handler. A signal that is not the shim's own goes on to the action that the
   program has asked for, as if the kernel had delivered it there. */
#include "record.h"

enum { SMALLEST_STACK = 256 << 10, LARGEST_STACK = 64 << 20 };

/* `wanted` is the program's action. If the program has installed that over the shim's handler, it
   may chain to the shim's or restore it. It then means the action that it replaced: `earlier`. */
static struct disposition {
  bool is_taken;
  struct sigaction wanted, earlier;
} dispositions[NSIG];

static pthread_key_t stack_key;
static bool has_stack_key;

static bool is_function(const struct sigaction *action) {
  return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

/* A fault happens again when its handler returns. Any other signal has to be sent again. */
static void die_of(int number, const siginfo_t *info) {
  sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
  if (!info || info->si_code <= 0 || number == SIGTRAP || info->si_code == SI_KERNEL)
    raise(number);
}

static void pass_on(int number, siginfo_t *info, ucontext_t *context, struct sigaction *wanted) {
  struct sigaction action = *wanted;
  bool is_fault = info && info->si_code > 0;
  if (!is_function(&action)) {
    if (action.sa_handler == SIG_DFL || is_fault)
      die_of(number, info);
    return;
  }
  if (action.sa_flags & SA_RESETHAND)
    wanted->sa_handler = SIG_DFL;
  if (!(action.sa_flags & SA_NODEFER))
    sigaddset(&action.sa_mask, number);
  pthread_sigmask(SIG_BLOCK, &action.sa_mask, NULL);
  if (context)
    context->uc_link = context; /* marks a chained call. Linux sets it to null, and ignores it. */
  action.sa_sigaction(number, info, context);
}

static bool is_own(int number, siginfo_t *info, ucontext_t *context) {
  if (crash_is_timeout(info))
    return escape_from_fault(), true;
  if (ASK_ANY(signal_is_own, info, context))
    return true;
  if (number != SIGTRAP)
    escape_from_fault();
  return false;
}

static void on_signal(int number, siginfo_t *info, void *given) {
  struct disposition *disposition = &dispositions[number];
  /* A program that chains handlers may pass the number alone. */
  ucontext_t *context = (char *)info - (char *)given == INFO_AFTER_CONTEXT ? given : NULL;
  if (context && context->uc_link)
    return pass_on(number, info, context, &disposition->earlier);
  int error = errno;
  struct sigaction current = {0};
  /* signal() restores a handler without SA_SIGINFO, and Linux then does not fill in `info`. */
  if (context && sigaction(number, NULL, &current) == 0 && current.sa_sigaction == on_signal &&
      !(current.sa_flags & SA_SIGINFO))
    *info = (siginfo_t){.si_signo = number};
  bool is_done = context && is_own(number, info, context);
  if (!is_done && context && number != SIGTRAP)
    crash_log(info, context, disposition->wanted.sa_handler != SIG_DFL,
              current.sa_sigaction == on_signal);
  errno = error;
  if (!is_done)
    pass_on(number, context ? info : NULL, context, &disposition->wanted);
}

/* The program's handler is called from the shim's, which must therefore run on the stack that the
   program has asked for. */
static void install(int number, const struct sigaction *found) {
  const struct sigaction *wanted = &dispositions[number].wanted;
  const int chosen = SA_ONSTACK | SA_RESTART, compared = chosen | SA_SIGINFO;
  struct sigaction own = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_NODEFER};
  own.sa_flags |= is_function(wanted) ? wanted->sa_flags & chosen : chosen;
  if (!found || found->sa_sigaction != on_signal || (found->sa_flags ^ own.sa_flags) & compared)
    sigaction(number, &own, NULL);
}

void signals_take(int number) {
  struct disposition *disposition = &dispositions[number];
  struct sigaction found;
  if (sigaction(number, NULL, &found) != 0)
    return;
  /* An ignored signal stays so, since the program's children inherit that. */
  if (found.sa_handler == SIG_IGN && number != SIGSEGV && number != SIGTRAP)
    return;
  if (found.sa_sigaction != on_signal)
    *disposition = (struct disposition){true, found, disposition->wanted};
  install(number, &found);
}

bool signals_exchange(int number, const struct sigaction *new, struct sigaction *old) {
  struct disposition *disposition = &dispositions[number];
  if ((number != SIGSEGV && number != SIGTRAP) || !disposition->is_taken)
    return false;
  struct sigaction before = disposition->wanted;
  if (new) {
    disposition->wanted = new->sa_sigaction == on_signal ? disposition->earlier : *new;
    install(number, NULL);
  }
  if (old)
    *old = before;
  return true;
}

/* Without the shim, a handler of the program's would run on the thread's own stack if the thread
   has no signal stack. So the signal stack that the shim gives it is as large. */
static size_t signal_stack_size(void) {
  return larger(SMALLEST_STACK, smaller(stack_size(), LARGEST_STACK));
}

static void free_stack(void *pages) {
  stack_t current;
  if (sigaltstack(NULL, &current) == 0 && current.ss_sp == pages &&
      sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) != 0)
    return;
  unmap_stack(pages, signal_stack_size());
}

static void set_up(void) {
  static const int numbers[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
  for (size_t i = 0; i < COUNT(numbers); i++)
    signals_take(numbers[i]);
  sampling_start();
  python_find(); /* which allocates, and so must not be left to a handler */
  has_stack_key = pthread_key_create(&stack_key, free_stack) == 0;
}

/* A handler needs another stack where the thread's own has overflowed, or is protected. */
void signals_prepare_thread(void) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, set_up);
  stack_t stack;
  if (!has_stack_key || sigaltstack(NULL, &stack) != 0 || !(stack.ss_flags & SS_DISABLE))
    return;
  stack = (stack_t){.ss_sp = map_stack(signal_stack_size()), .ss_size = signal_stack_size()};
  if (stack.ss_sp && pthread_setspecific(stack_key, stack.ss_sp) == 0)
    sigaltstack(&stack, NULL);
}
