// Operations that are not defined for all operands. With WRONG, each marked line breaks its rule.
#define ME get_global_id(0)
typedef struct __attribute__((packed)) {
  char tag;
  int value;
} Packed;
typedef struct {
  long low, high;
} Pair;

kernel void alignment(global const int *in, global int *out) {
  local int2 tile[16], *mine;
  int odd = WRONG * in[1];
  global const char *bytes = (global const char *)in;
  out[ME] = ((global const int4 *)(in + odd))[1].y; // misaligned-access
  out[ME] += vload2(1, (global const int *)(bytes + odd)).x; // misaligned-access
  Pair pair = *(global const Pair *)(in + odd); // misaligned-access
  mine = (local int2 *)((local int *)tile + 4 * get_local_id(0) + odd);
  *mine = 1; // misaligned-access
  atomic_inc((global int *)((global char *)(out + 32) + 2 * odd)); // misaligned-access
  out[16 + ME] = pair.high + vload4(0, in + 1).x + ((global const Packed *)in)[ME].value;
}

kernel void division(global const int *in, global int *out) {
  int divisor = in[ME] + !WRONG;
  out[ME] = 100 / divisor; // division-by-zero
  uint rest = 7u % (uint)divisor; // division-by-zero
  if (rest == 3)
    out[ME] = 0;
  vstore2((int2)9 / (int2)(1, divisor), 8 + ME, out); // division-by-zero
}

kernel void products(global const int *in, global int *out) {
  int one = in[1], past = WRONG * one;
  out[ME] = mul24(0x7fffff + past, one); // mul24-out-of-range
  out[ME] += mad24(one, -0x800000 - past, 1 << 30); // mul24-out-of-range
  out[16 + ME] = mul24(0xffffffu + past, (uint)one); // mul24-out-of-range
  out[32 + ME] = mul24((int2)(1, past << 25), 3).y; // mul24-out-of-range
}

kernel void conversions(global const int *in, global int *out) {
  local int tile[8];
  float past = WRONG * in[1];
  out[ME] = (uchar)(255.9f + past); // conversion-out-of-range
  out[ME] += (uint)(-0.9f - past); // conversion-out-of-range
  out[ME] += convert_char_rte(127.25f + past / 4); // conversion-out-of-range
  out[ME] += convert_char_rtn(-128 - past / 4); // conversion-out-of-range
  out[ME] += (long)(-0x1p63f * (1 + past)) >> 60; // conversion-out-of-range
  int kept = (1 - past) / (1 - past); // conversion-out-of-range
  if (kept > 0)
    out[16 + ME] = 1;
  tile[get_local_id(0)] = 3e9f * past; // conversion-out-of-range
  barrier(CLK_LOCAL_MEM_FENCE);
  out[16 + ME] += tile[7 - get_local_id(0)];
  vstore2(convert_int2((float2)(1, 3e9f * past)), 16 + ME, out); // conversion-out-of-range
}

kernel void results_that_are_thrown_away(global const int *in, global int *out) {
  float huge = 1e20f * in[ME];
  int whole = huge, quotient = 100 / in[ME], unset;
  int product = mul24(unset - (1 << 30), 2);
  out[ME] = huge < 1e9f ? whole : convert_int_sat(huge);
  out[16 + ME] = in[ME] ? quotient : 0;
  out[32 + ME] = convert_int2((float2)(in[ME], huge)).x;
  out[48 + ME] = in[ME] < 0 ? product : 0;
}
