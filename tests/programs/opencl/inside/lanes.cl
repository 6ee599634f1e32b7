// Functions of groups and sub-groups. With WRONG, each marked line breaks its rule.
// OPTIONS: -cl-std=CL3.0
#define ME get_global_id(0)
#define LANE get_sub_group_local_id()
#define LANES get_sub_group_size()
#ifdef cl_khr_subgroup_shuffle_relative
#define DOWN(x, step) sub_group_shuffle_down(x, (uint)step)
#define UP(x, step) sub_group_shuffle_up(x, (uint)step)
#else
#define DOWN(x, step) sub_group_shuffle(x, LANE + step)
#define UP(x, step) sub_group_shuffle(x, LANE - step)
#endif

kernel void sources(global const int *in, global int *out) {
  int x = in[ME];
  out[ME] = sub_group_shuffle(x, LANES - !WRONG); // missing-lane
  int right = DOWN(x, 1); // missing-lane
  if ((WRONG || LANE + 1 < LANES) && right != -7)
    out[16 + ME] = 1;
  int left = UP(x, 1); // missing-lane
  int passed_on = sub_group_broadcast(left, !WRONG);
  out[32 + ME] = passed_on;
  out[48 + ME] = work_group_broadcast(x, 7 + WRONG); // missing-lane
}

kernel void upper_lanes_are_thrown_away(global const int *in, global int *out) {
  int sum = in[ME], most = sum, where = LANE;
  for (uint step = LANES / 2; step; step /= 2) {
    sum += DOWN(sum, step);
    int other = DOWN(most, step), there = DOWN(where, step);
    if (other > most)
      most = other, where = there;
  }
  out[ME] = sub_group_broadcast(sum + most + where, 0);
  sub_group_reduce_add(sum);
  work_group_reduce_add(most);
}

kernel void arguments(global const int *in, global int *out) {
  local int tile[16];
  out[ME] = sub_group_broadcast(in[ME], WRONG * LANE); // non-uniform-argument
  out[16 + ME] = work_group_broadcast(in[ME], WRONG * ME % 2); // non-uniform-argument
  event_t copied = async_work_group_copy(tile, in + WRONG * ME, 8, 0); // non-uniform-argument
  wait_group_events(1, &copied);
}
