/* The times of calls. Reading the system's clock twice would be a third of a call's cost. So a
   thread that has read it very lately goes by the processor's cycle counter instead. A counter that
   jumps, or changes its rate, can make a time wrong by some microseconds at most. */
#include "record.h"

#ifdef __x86_64__

enum { SHORT_WHILE = 1 << 16, LONG_WHILE = 1 << 30 }; /* in cycles */
enum { RATE_BITS = 24 };

static __thread struct {
  uint64_t cycles, time; /* at the last reading of the clock */
  uint64_t rate;         /* nanoseconds for each cycle, in fixed point. 0 until it is known. */
  uint64_t latest;
} seen;

static __attribute__((noinline)) uint64_t read_clock(void) {
  uint64_t cycles = __builtin_ia32_rdtsc(), time = clock_now(), since = cycles - seen.cycles;
  bool shows_rate = SHORT_WHILE <= since && since < LONG_WHILE;
  if (shows_rate) /* a counter that has stood still for some of that time must not make it high */
    seen.rate = smaller(((time - seen.time) << RATE_BITS) / since, 1 << RATE_BITS);
  if (shows_rate || since >= LONG_WHILE)
    seen.cycles = cycles, seen.time = time;
  return time;
}

uint64_t call_clock(void) {
  if (settings.deep || settings.device_times) /* those compare times from different threads */
    return clock_now();
  uint64_t since = __builtin_ia32_rdtsc() - seen.cycles;
  bool is_recent = since < SHORT_WHILE && seen.rate;
  uint64_t time = is_recent ? seen.time + (since * seen.rate >> RATE_BITS) : read_clock();
  return seen.latest = larger(time, seen.latest + 1); /* later records name a call by its time */
}

#else

uint64_t call_clock(void) { return clock_now(); }

#endif
