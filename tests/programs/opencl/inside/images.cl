// Images. With WRONG, each marked line breaks its rule.
#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
#define ME ((int)get_global_id(0))
#define X (ME % 8)
#define Y (ME / 8)
#define LEFT (X % (4 + WRONG)) // the left half is what the host writes
#define SHOW(value) out[ME] = 3 * out[ME] + (int)(255 * (value).x)

constant sampler_t UNBOUNDED = CLK_ADDRESS_NONE | CLK_FILTER_NEAREST;
constant sampler_t SMOOTH = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_NONE | CLK_FILTER_LINEAR;
constant sampler_t BORDER = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;
constant sampler_t EDGE = CLK_ADDRESS_CLAMP_TO_EDGE | CLK_FILTER_NEAREST;
constant sampler_t TILED = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
constant sampler_t MIRRORED =
    CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_MIRRORED_REPEAT | CLK_FILTER_NEAREST;
#if WRONG
#define FOR_INTEGERS TILED
constant sampler_t WRAPPED = CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
#else
#define FOR_INTEGERS BORDER
#define WRAPPED EDGE
#endif

float4 through(read_only image2d_t image, sampler_t sampler) {
  return read_imagef(image, sampler, (int2)(X, Y)); // invalid-sampler
}

kernel void reads_outside(read_only image2d_t filled, sampler_t unbounded, global int *out) {
  SHOW(read_imagef(filled, (int2)(X + (WRONG && ME == 7), 7))); // image-out-of-bounds
  SHOW(read_imagef(filled, UNBOUNDED, (int2)(X, Y - WRONG * 9999999))); // image-out-of-bounds
  SHOW(read_imagef(filled, unbounded, (float2)(X + .5f + WRONG, Y))); // image-out-of-bounds
  SHOW(read_imagef(filled, SMOOTH, (float2)((X + .5f) / 8 + WRONG, .5625f))); // image-out-of-bounds
  SHOW(read_imagef(filled, BORDER, (int2)(X - 3, Y + 7)));
  SHOW(read_imagef(filled, EDGE, (float2)(X * 5, -Y)));
  SHOW(read_imagef(filled, TILED, (float2)(X + .3f, -Y - .3f)));
}

kernel void other_kinds(read_only image1d_t filled_row, read_only image1d_buffer_t in_a_buffer,
                        read_only image1d_array_t filled_rows, read_only image3d_t filled_cube,
                        read_only image2d_array_t filled_layers, global int *out) {
  SHOW(read_imagef(filled_row, X + WRONG)); // image-out-of-bounds
  SHOW(read_imagef(in_a_buffer, X - WRONG)); // image-out-of-bounds
  SHOW(read_imagef(filled_rows, (int2)(X + WRONG, Y))); // image-out-of-bounds
  SHOW(read_imagef(filled_cube, (int4)(0, Y, X + WRONG, 99))); // image-out-of-bounds
  SHOW(read_imagef(filled_layers, (int4)(0, X + WRONG, Y, 0))); // image-out-of-bounds
  SHOW(read_imagef(filled_layers, UNBOUNDED, (float4)(X, Y, ME, 0))); // a layer is always clamped
}

kernel void writes_outside(write_only image2d_t flat, write_only image2d_array_t layers,
                           write_only image3d_t cube) {
  write_imagef(flat, (int2)(X - WRONG, ME * !WRONG / 8), (float4)1); // image-out-of-bounds
  write_imagef(layers, (int4)(X, Y, Y + WRONG, 0), (float4)1); // image-out-of-bounds
  write_imagef(cube, (int4)(X, Y, WRONG * 9999999, 0), (float4)1); // image-out-of-bounds
}

kernel void partly_written(read_only image2d_t uploaded, read_only image2d_t cleared,
                           read_only image2d_t copied, read_only image2d_t unpacked,
                           read_only image2d_t mapped, read_only image3d_t uploaded_cube,
                           read_only image1d_array_t uploaded_rows, global int *out) {
  SHOW(read_imagef(uploaded, (int2)(LEFT, 3))); // unwritten-value
  SHOW(read_imagef(cleared, EDGE, (int2)(LEFT, ME))); // unwritten-value
  SHOW(read_imagef(copied, TILED, (float2)(.3f + WRONG * .5f - X, Y))); // unwritten-value
  SHOW(read_imagef(unpacked, MIRRORED, (float2)(1.8f - WRONG, Y))); // unwritten-value
  SHOW(read_imagef(mapped, (int2)(LEFT, Y))); // unwritten-value
  SHOW(read_imagef(uploaded_cube, (int4)(LEFT, 7, X, 0))); // unwritten-value
  SHOW(read_imagef(uploaded_rows, (int2)(LEFT, Y))); // unwritten-value
  SHOW(read_imagef(uploaded, BORDER, (int2)(8 + X, Y)));
  float4 thrown_away = read_imagef(uploaded, (int2)(X, Y));
  if (X < 4)
    SHOW(thrown_away);
}

kernel void writes_for_the_next(write_only image2d_t kept, read_only image2d_t uploaded) {
  write_imagef(kept, (int2)(X, Y), (float4)(ME / 16.f));
  write_imagef(kept, (int2)(X, 2 + Y), read_imagef(uploaded, (int2)(X, Y)));
}

kernel void reads_what_a_kernel_wrote(read_only image2d_t kept, global int *out) {
  SHOW(read_imagef(kept, (int2)(X, Y + 6 * WRONG))); // unwritten-value
  SHOW(read_imagef(kept, (int2)(LEFT, 2 + Y))); // unwritten-value
}

kernel void samplers(read_only image2d_t filled, read_only image2d_t filled_ints, sampler_t plain,
                     sampler_t normalized, sampler_t linear, global int *out) {
  SHOW(through(filled, FOR_INTEGERS));
#if WRONG
  SHOW(read_imagef(filled, normalized, (int2)(X, Y))); // invalid-sampler
  SHOW(read_imagef(filled, linear, (int2)(X, Y))); // invalid-sampler
  SHOW(read_imagei(filled_ints, linear, (float2)(X, Y))); // invalid-sampler
#endif
  SHOW(read_imagef(filled, WRAPPED, (float2)(X, Y))); // invalid-sampler
  SHOW(read_imagef(filled, plain, (int2)(X, Y)));
  SHOW(read_imagef(filled, linear, (float2)(X + .5f, Y + .5f)));
  SHOW(read_imagei(filled_ints, normalized, (float2)(X / 8.f, Y)));
}
