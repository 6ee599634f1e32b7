/* Images and samplers, as the wrappers see them. All do nothing unless kernels are checked. */
#pragma once

#include "track/track.h"

struct launching;

/* An array's layers are its last axis, and the axes that an image lacks have size 1. */
struct image_shape {
  unsigned axes; /* 0 if the shim does not know this kind of image */
  bool is_array;
  size_t sizes[3];
};

void images_add(const void *image, struct image_shape, bool has_contents);
void images_add_sampler(const struct api *, void *sampler);
void images_count(const void *image_or_sampler, int change);
/* Both point to three numbers. */
void images_write(const void *image, const void *origin, const void *region);
/* Code that the shim does not see may write it from now on. */
void images_share(const void *image);
/* A kernel that has no probes may write all its images. A recorded one may be given others. */
void images_launched(const struct launching *, bool is_recorded);
