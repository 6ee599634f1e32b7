/* The registers of the code that a signal has interrupted. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

enum { FAULT_WRITES = 2, FAULT_FETCHES = 16 }; /* the bits of `fault_traits` */

#ifdef __x86_64__

enum { CAN_PROTECT = true };
enum { SYSTEM_CALL = 0x050f, SYSTEM_CALL_SIZE = 2, INFO_AFTER_CONTEXT = 304 };

#define PC_OF(context) ((context)->uc_mcontext.gregs[REG_RIP])
#define SP_OF(context) ((context)->uc_mcontext.gregs[REG_RSP])

static inline unsigned fault_traits(const ucontext_t *context) {
  return (unsigned)context->uc_mcontext.gregs[REG_ERR];
}

/* Whether a function that has just begun was given this as its first or second argument. */
static inline bool is_argument(const ucontext_t *context, uintptr_t value) {
  const greg_t *registers = context->uc_mcontext.gregs;
  return (uintptr_t)registers[REG_RDI] == value || (uintptr_t)registers[REG_RSI] == value;
}

/* Puts the registers back in the caller, after a call to an address that holds no code. */
static inline void undo_call(ucontext_t *context) {
  PC_OF(context) = *(const greg_t *)SP_OF(context) - 1;
  SP_OF(context) += sizeof(greg_t);
}

/* Without a flag for the processor, the compiler's own would fetch the bytes only for reading. */
static inline void prefetch_for_write(const void *address) {
  __asm__("prefetchw (%0)" : : "r"(address));
}

#else

enum { CAN_PROTECT = false };
enum { SYSTEM_CALL = (int)0xd4000001, SYSTEM_CALL_SIZE = 4, INFO_AFTER_CONTEXT = -128 };

#define PC_OF(context) ((context)->uc_mcontext.pc)
#define SP_OF(context) ((context)->uc_mcontext.sp)

static inline unsigned fault_traits(const ucontext_t *context) { return (void)context, 0; }
static inline bool is_argument(const ucontext_t *context, uintptr_t value) {
  return context->uc_mcontext.regs[0] == value || context->uc_mcontext.regs[1] == value;
}
static inline void undo_call(ucontext_t *context) {
  PC_OF(context) = context->uc_mcontext.regs[30] - 4;
}
static inline void prefetch_for_write(const void *address) { __builtin_prefetch(address, 1); }

#endif
