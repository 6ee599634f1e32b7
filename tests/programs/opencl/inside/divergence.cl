// Functions that some work-items skip. With WRONG, each marked line breaks its rule.
// OPTIONS: -cl-std=CL3.0
#define ME get_global_id(0)
#define LANE get_sub_group_local_id()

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

kernel void lanes_may_skip_a_shuffle(global const int *in, global int *out) {
  if (LANE < 2)
    out[ME] = intel_sub_group_shuffle(in[ME], 1 - LANE);
}

kernel void intels_shift_goes_on_into_a_second_value(global const int *in, global int *out) {
  int x = in[ME];
  out[ME] = intel_sub_group_shuffle_down(x, x, get_max_sub_group_size());
}
