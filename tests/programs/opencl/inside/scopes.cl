// The scopes and orders of atomics and fences. With WRONG, each marked line breaks its rule.
// OPTIONS: -cl-std=CL3.0
#define ME get_global_id(0)
#define GROUP get_group_id(0)
#define ATOMIC(p) ((volatile global atomic_int *)(p))
#define ADD(p, order, scope) atomic_fetch_add_explicit(ATOMIC(p), 1, memory_order_##order, scope)
#define FENCE(memory, scope) atomic_work_item_fence(memory, memory_order_acq_rel, scope)
#define DEVICE memory_scope_device
#define GLOBAL CLK_GLOBAL_MEM_FENCE
#if WRONG
#define SCOPE memory_scope_work_group
#else
#define SCOPE memory_scope_device
#endif

// out[0] starts as 0. The second group to come reads what the first has written.
#define IS_SECOND(ticket) (get_local_id(0) == 0 && (ticket) == 1)
#define OTHERS(at) out[16 + 8 * (1 - GROUP) + at]

kernel void counters(global int *out) {
  atomic_inc(out);
  ADD(out + 1, relaxed, SCOPE); // narrow-scope
  ADD(out + 2 + GROUP, relaxed, memory_scope_work_group);
}

kernel void fence_of_the_group(global int *out) {
  out[16 + ME] = 5;
  FENCE(GLOBAL, SCOPE);
  barrier(GLOBAL);
  if (IS_SECOND(atomic_inc(out)))
    out[1] = OTHERS(3); // narrow-scope
}

kernel void fence_of_local_memory(global int *out) {
  out[16 + ME] = 5;
  FENCE(WRONG ? CLK_LOCAL_MEM_FENCE : GLOBAL, DEVICE);
  if (IS_SECOND(atomic_inc(out)))
    out[1] = OTHERS(0); // work-item-race
}

kernel void fence_after_the_flag(global int *out) {
  if (get_local_id(0))
    return;
  out[16 + ME] = 5;
  if (!WRONG)
    FENCE(GLOBAL, DEVICE);
  int ticket = atomic_inc(out);
  FENCE(GLOBAL, DEVICE);
  if (ticket == 1)
    out[1] = OTHERS(0); // work-item-race
}

kernel void leader_releases_for_others(global int *out) {
  out[16 + ME] = 5;
#if !WRONG
  barrier(GLOBAL);
#endif
  if (get_local_id(0) == 7 && ADD(out, acq_rel, DEVICE) == 1)
    out[1] = OTHERS(3); // work-item-race
}

kernel void leader_acquires_for_others(global int *out) {
  out[16 + ME] = 5;
  barrier(GLOBAL);
  int ticket = get_local_id(0) ? 0 : ADD(out, acq_rel, DEVICE);
  if (work_group_broadcast(ticket, 0) == 1)
    out[32 + get_local_id(0)] = OTHERS(3);
}

kernel void release_without_acquire(global int *out) {
  out[16 + ME] = 5;
  if (IS_SECOND(WRONG ? ADD(out, release, DEVICE) : ADD(out, acq_rel, DEVICE)))
    out[1] = OTHERS(0); // work-item-race
}
