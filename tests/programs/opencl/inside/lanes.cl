// Functions of groups and sub-groups. With WRONG, each marked line breaks its rule.
// OPTIONS: -cl-std=CL3.0
#define ME get_global_id(0)
#define LANE get_sub_group_local_id()
#define LANES get_sub_group_size()

kernel void sources(global const int *in, global int *out) {
  int x = in[ME];
  out[ME] = sub_group_shuffle(x, LANES - !WRONG); // missing-lane
  int right = sub_group_shuffle_down(x, 1u); // missing-lane
  if ((WRONG || LANE + 1 < LANES) && right != -7)
    out[16 + ME] = 1;
  int left = sub_group_shuffle_up(x, 1u); // missing-lane
  int passed_on = sub_group_broadcast(left, !WRONG);
  out[32 + ME] = passed_on;
  out[48 + ME] = work_group_broadcast(x, 7 + WRONG); // missing-lane
}

kernel void upper_lanes_are_thrown_away(global const int *in, global int *out) {
  int sum = in[ME], most = sum, where = LANE;
  for (uint step = LANES / 2; step; step /= 2) {
    sum += sub_group_shuffle_down(sum, step);
    int other = sub_group_shuffle_down(most, step), there = sub_group_shuffle_down(where, step);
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

kernel void lanes_skip_a_reduction(global const int *in, global int *out) {
  if (WRONG ? LANE != 1 : in[1])
    out[ME] = sub_group_reduce_add(in[ME]); // divergent-group-function
}

kernel void lanes_skip_a_barrier(global const int *in, global int *out) {
  if (WRONG ? LANE != 1 : in[1]) {
    out[ME] = 1;
    sub_group_barrier(CLK_GLOBAL_MEM_FENCE); // divergent-barrier
    out[ME]++;
  }
}

kernel void items_skip_a_scan(global const int *in, global int *out) {
  if (WRONG ? ME % 8 < 5 : in[1])
    out[ME] = work_group_scan_inclusive_add(in[ME]); // divergent-group-function
}
