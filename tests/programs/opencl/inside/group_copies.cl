// Group copies. With WRONG, each marked line breaks its rule.
#define ME get_global_id(0)
#define LANE get_local_id(0)
#define FIRST (8 * get_group_id(0))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

kernel void never_waited_for(global const int *in, global int *out) {
  local int tile[8];
  tile[LANE] = in[ME] + 1;
  BARRIER;
  event_t done = async_work_group_copy(out + FIRST, tile, 8, 0); // unwaited-group-copy
  if (!WRONG)
    wait_group_events(1, &done);
}

kernel void used_too_soon(global const int *in, global int *out) {
  local int a[8], b[8];
  event_t done[2] = {async_work_group_copy(a, in, 8, 0), async_work_group_copy(b, in + 8, 8, 0)};
  wait_group_events(2 - WRONG, done);
  BARRIER;
  out[ME] = a[7 - LANE];
  out[ME] += b[7 - LANE]; // unwaited-group-copy
  if (WRONG)
    wait_group_events(1, done + 1);
}

kernel void source_changed_too_soon(global int *out) {
  local int tile[8];
  tile[LANE] = ME;
  BARRIER;
  event_t done = async_work_group_strided_copy(out + get_group_id(0), tile, 8, 2, 0);
  out[32 + ME] = tile[LANE];
  if (WRONG)
    tile[LANE] = ME; // unwaited-group-copy
  wait_group_events(1, &done);
}

kernel void no_barrier_ahead(global int *out) {
  local int tile[8];
  tile[LANE] = ME;
  if (!WRONG)
    BARRIER;
  event_t done = async_work_group_copy(out + FIRST, tile, 8, 0); // work-item-race
  wait_group_events(1, &done);
}

kernel void groups_overlap(global int *out) {
  local int tile[8];
  tile[LANE] = ME;
  BARRIER;
  event_t done = async_work_group_copy(out + FIRST / (1 + WRONG), tile, 8, 0); // work-item-race
  wait_group_events(1, &done);
}

kernel void out_of_bounds(global const int *in, global int *out) {
  local int a[8], b[8], c[8];
  event_t done = async_work_group_copy(a, in, WRONG ? -1 : 8, 0); // kernel-out-of-bounds
  async_work_group_strided_copy(b, in, 8, 9 + WRONG, done); // kernel-out-of-bounds
  async_work_group_copy(c, in, 8, done);
  wait_group_events(1, &done);
  out[ME] = a[LANE] + b[LANE % 7] + c[LANE];
  global int *to = out + 40 + (2 + WRONG) * FIRST;
  done = async_work_group_copy(to, c, 8, 0); // kernel-out-of-bounds
  wait_group_events(1, &done);
}

kernel void unwritten_is_carried(global int *fresh, global int *spare, global int *out) {
  local int a[8], b[8];
  if (!WRONG)
    fresh[ME] = b[LANE] = 1;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  event_t done = async_work_group_copy(a, fresh + FIRST, 8, 0); // unwritten-value
  done = async_work_group_copy(spare + FIRST, b, 8, done);
  wait_group_events(1, &done);
  out[ME] = a[LANE] + 1;
  out[16 + ME] = spare[ME] + 1; // unwritten-value
}

kernel void one_event_for_many(global const int *in, global int *out) {
  local int rows[4][8];
  event_t done = 0, others[2];
  others[0] = done;
  for (int row = 0; row < in[3]; row++)
    done = async_work_group_copy(rows[row], in + 8 * row, 8, done);
  others[in[1]] = async_work_group_copy(rows[3], in + 32, 8, others[0]);
  wait_group_events(1, &done);
  wait_group_events(1, others + 1);
  out[ME] = rows[LANE % 4][LANE];
}

kernel void double_buffering(global const int4 *in, global int *out) {
  local int4 tiles[2][2];
  local float3 triples[2];
  int sum = 0;
  event_t done = async_work_group_copy(tiles[0], in, 2, 0), next = 0;
  for (int pass = 0; pass < 8; pass++) {
    if (pass < 7)
      next = async_work_group_copy(tiles[1 - pass % 2], in + 2 * pass + 2, 2, 0);
    wait_group_events(1, &done);
    sum = 3 * sum + tiles[pass % 2][LANE % 2].w;
    BARRIER;
    done = next;
  }
  done = async_work_group_copy(triples, (global const float3 *)in, 2, 0);
  async_work_group_copy(tiles[0], in, 0, done);
  wait_group_events(1, &done);
  out[ME] = sum + as_int(triples[1].z);
}
