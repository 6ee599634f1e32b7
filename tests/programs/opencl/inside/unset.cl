// Private variables that nothing has set. With WRONG, each marked line breaks its rule.
#define ME get_global_id(0)
typedef struct {
  char tag;
  int low, high;
} Pair;

void set_if(int *to, bool is_wanted) {
  if (is_wanted)
    *to = 4;
}

int last_of(const int *all, int count) {
  return all[count - 1]; // kernel-out-of-bounds
}

int high_of(const Pair *pair) {
  return 2 * pair->high; // unwritten-value
}

kernel void scalars(global const int *in, global int *out) {
  int lane, sum, step, sums[4];
  float scale;
  global const int *from;
  if (!WRONG)
    lane = sum = step = 0, scale = 2, from = in;
  for (; lane < 4; lane++) // unwritten-value
    sums[lane] = lane; // unwritten-value
  for (int k = 0; k < 4; k++)
    sum += in[k]; // unwritten-value
  int copy = sum;
  out[ME] = copy;
  out[16 + ME] = sums[step]; // unwritten-value
  out[32 + ME] = scale * in[ME]; // unwritten-value
  out[48 + ME] = from[ME]; // unwritten-value
}

kernel void on_some_paths(global const int *in, global int *out) {
  int chosen, given;
  if (in[ME] != 11 || !WRONG)
    chosen = in[ME];
  out[ME] = chosen + 1; // unwritten-value
  set_if(&given, ME != 5 || !WRONG);
  out[16 + ME] = given + 1; // unwritten-value
  for (int pass = 0; pass < 2; pass++) {
    int anew;
    if (pass == 0 || !WRONG)
      anew = 1;
    out[32 + ME] += anew; // unwritten-value
  }
}

kernel void arrays_and_structs(global const int *in, global int *out) {
  int counts[4];
  Pair pair;
  for (int k = 0; k < 4 - WRONG; k++)
    counts[k] = 0;
  for (int k = 0; k < 8; k++)
    counts[in[k] % 4]++; // unwritten-value
  pair.low = 1;
  if (!WRONG)
    pair.high = 2;
  barrier(CLK_LOCAL_MEM_FENCE);
  out[ME] = counts[ME % 4];
  out[16 + ME] = high_of(&pair) + pair.low;
  out[32 + ME] = last_of(counts, 4 * (1 + WRONG));
}

kernel void carried_through_memory(global const int *in, global int *out, global int *spare) {
  local int tile[8];
  int first, second;
  if (!WRONG)
    first = second = 1;
  tile[get_local_id(0)] = first; // unwritten-value
  spare[ME] = second;
  barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
  out[ME] = tile[7 - get_local_id(0)] + 1;
  out[16 + ME] = spare[ME ^ 1] + 1; // unwritten-value
}

kernel void harmless(global const int *in, global int *out, global Pair *spare) {
  int value, halves[4], other, *either[2] = {&value, &other}, through_a_table, exponent, swapped = 0;
  float4 parts;
  float cosine, unused;
  Pair pair, copy;
  union {
    int whole;
    uchar bytes[4];
  } mixed;
  bool is_valid = in[ME] % 2;
  int maybe;
  if (is_valid)
    maybe = in[ME];
  int twice = 2 * maybe;
  out[ME] = is_valid && maybe > 4 ? twice : 0;
  *either[is_valid] = 3;
  *(int *)(uintptr_t)&through_a_table = 5;
  parts.x = 1, parts.y = unused;
  pair.low = 6, copy = pair;
  if (ME == 0)
    *spare = copy;
  for (int k = 0; k < 4; k++)
    mixed.bytes[k] = k;
  vstore2((int2)(7, 8), 1, halves);
  sincos(0.f, &cosine), frexp(8.f, &exponent);
  out[16 + ME] = (is_valid ? other : value) + through_a_table + parts.x + copy.low + mixed.whole;
  out[32 + ME] = halves[2 + is_valid] + cosine + exponent + swapped * halves[0];
}

kernel void each_work_item_keeps_its_own(global const int *in, global int *out) {
  local int tile[8];
  int own, several[3];
  if (in[ME] >= 0)
    own = 7 * ME;
  for (int k = 0; k < 3; k++) {
    several[k] = ME + k;
    barrier(CLK_LOCAL_MEM_FENCE);
    tile[get_local_id(0)] = own++;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[ME] = 5 * out[ME] + tile[k] + several[k / 2];
  }
  out[16 + ME] = own + several[ME % 3];
}
