// Loops around an atomic. With WRONG, each marked line breaks its rule.
#define ME get_global_id(0)
#define READ(p) atomic_add(p, 0)
// This keeps Intel's driver from running work-items in lockstep, in which these would never end.
#define ONE_BY_ONE __attribute__((vec_type_hint(int4)))

ONE_BY_ONE
kernel void lock(global int *out) {
  if (WRONG || get_local_id(0) == 0) {
    while (atomic_cmpxchg(out, 0, 1)) {} // spin-wait
    atomic_inc(out + 1);
    atomic_xchg(out, 0);
  }
}

ONE_BY_ONE
kernel void chain_of_groups(global int *out) {
  if (get_local_id(0))
    return;
#if WRONG
  int turn = get_group_id(0);
#else
  int turn = atomic_inc(out);
#endif
  for (bool is_due = turn == 0; !is_due;)
    is_due = READ(out + 7 + turn) == -1; // spin-wait
  atomic_xchg(out + 8 + turn, -1);
}

kernel void retries(global int *out) {
  int old = READ(out), seen;
  while ((seen = atomic_cmpxchg(out, old, old + 2)) != old)
    old = seen;
  do
    old = out[1];
  while (atomic_cmpxchg(out + 1, old, old + 3) != old);
}

kernel void loops_that_end_by_themselves(global int *out) {
  for (int slot = 16; atomic_cmpxchg(out + slot, slot, -1) != slot;)
    slot++;
  for (int tries = 0; tries < 3 && atomic_xchg(out + 1, 1);)
    tries++;
  while (atomic_inc(out) < 20) {}
}
