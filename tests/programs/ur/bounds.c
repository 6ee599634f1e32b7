#include "harness.h"

CASE(usm_copy_past_end) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  size_t size = bug ? N + 1 : N;
  TRY(urEnqueueUSMMemcpy(q, true, p, ones, size, NO_DEPS, NULL)); // usm-out-of-bounds
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

// The size fits the allocation, but not what is left of it.
CASE(usm_fill_interior) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  size_t size = bug ? HALF + 4 : HALF;
  TRY(urEnqueueUSMFill(q, p + HALF, 4, ones, size, NO_DEPS, NULL)); // usm-out-of-bounds
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

// Some releases answer every prefetch with UNSUPPORTED_FEATURE.
CASE(usm_prefetch_past_end) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  void *p = NULL;
  TRY(urUSMSharedAlloc(ctx, dev, NULL, NULL, N, &p));
  urEnqueueUSMPrefetch(q, p, bug ? 2 * N : N, 0, NO_DEPS, NULL); // usm-out-of-bounds
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

// width * height fits; the pitch pushes the last row out.
CASE(usm_copy2d_pitch) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  size_t pitch = bug ? 272 : 256;
  TRY(urEnqueueUSMMemcpy2D(q, true, p, pitch, ones, 64, 64, 16, NO_DEPS, NULL)); // usm-out-of-bounds
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(buffer_read_past_end) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  size_t size = bug ? N + 4 : N;
  TRY(urEnqueueMemBufferRead(q, m, true, 0, size, out, NO_DEPS, NULL)); // buffer-out-of-bounds
  end_queue(q);
  TRY(urMemRelease(m));
}

// A negative offset: offset + size wraps around to a value in range.
CASE(buffer_write_wraps) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer();
  int offset = bug ? -16 : 16;
  TRY(urEnqueueMemBufferWrite(q, m, true, offset, 64, twos, NO_DEPS, NULL)); // buffer-out-of-bounds
  end_queue(q);
  TRY(urMemRelease(m));
}

CASE(buffer_rect_past_end) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_mem_handle_t m = new_buffer(); // 64 rows of 64 bytes
  ur_rect_offset_t at = {0, bug ? 57 : 56, 0}, zero = {0, 0, 0};
  ur_rect_region_t box = {64, 8, 1};
  TRY(urEnqueueMemBufferReadRect(q, m, true, at, zero, box, 64, N, 64, N, out, NO_DEPS, NULL)); // buffer-out-of-bounds
  end_queue(q);
  TRY(urMemRelease(m));
}

CASE(sub_buffer_past_end) {
  ur_mem_handle_t m = new_buffer(), sub = NULL;
  ur_buffer_region_t r = region(HALF, bug ? N : HALF);
  if (TRY(urMemBufferPartition(m, UR_MEM_FLAG_READ_WRITE, UR_BUFFER_CREATE_TYPE_REGION, &r, &sub))) // buffer-out-of-bounds
    TRY(urMemRelease(sub));
  TRY(urMemRelease(m));
}

CASE(usm_range_wraps) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  char *p = new_usm();
  urEnqueueUSMPrefetch(q, p + 64, bug ? (size_t)-32 : 32, 0, NO_DEPS, NULL); // usm-out-of-bounds
  end_queue(q);
  TRY(urUSMFree(ctx, p));
}

CASE(image_read_past_end) {
  ur_queue_handle_t q = new_queue(ctx, IN_ORDER);
  ur_image_format_t format = {UR_IMAGE_CHANNEL_ORDER_RGBA, UR_IMAGE_CHANNEL_TYPE_UNSIGNED_INT8};
  ur_image_desc_t shape = {.stype = UR_STRUCTURE_TYPE_IMAGE_DESC, .type = UR_MEM_TYPE_IMAGE2D,
                           .width = 16, .height = 16, .depth = 1};
  ur_mem_handle_t image = NULL;
  TRY(urMemImageCreate(ctx, UR_MEM_FLAG_READ_WRITE, &format, &shape, NULL, &image));
  ur_rect_offset_t at = {0, bug ? 9 : 8, 0};
  ur_rect_region_t box = {16, 8, 1};
  TRY(urEnqueueMemImageRead(q, image, true, at, box, 0, 0, out, NO_DEPS, NULL)); // image-out-of-bounds
  end_queue(q);
  TRY(urMemRelease(image));
}
