/* The probes for images. The rules for coordinates and samplers are those of OpenCL C. */
#include "probes.h"

enum { REPEATS = PIXEL_REPEAT | PIXEL_MIRRORED_REPEAT };
enum { ADDRESSING = REPEATS | PIXEL_CLAMP | PIXEL_CLAMP_TO_EDGE };

/* An image or a sampler of the running group, by the word that the driver uses for it. */
struct opaque {
  uint64_t bits;
  int argument;
  struct image_argument is;
};

static const struct opaque *find(const struct group *group, uint64_t bits, bool is_image) {
  for (const struct opaque *each = group->opaques; each < group->opaques + group->opaque_count;
       each++)
    if (each->bits == bits && !each->is.image == !is_image)
      return each;
  return NULL;
}

static void declare(struct group *group, struct opaque made) {
  if ((!made.is.image && !made.is.sampler) || find(group, made.bits, made.is.image))
    return;
  if (group->opaque_count == group->opaque_room &&
      !(group->opaques = realloc(group->opaques, ++group->opaque_room * sizeof made)))
    exit_out_of_memory();
  group->opaques[group->opaque_count++] = made;
}

void probe_image(struct item *item, uint64_t bits, uint64_t argument) {
  const struct launch_images *images = item->group->launch->images;
  if (images)
    declare(item->group, (struct opaque){bits, (int)argument, images->arguments[argument]});
}

void probe_constant_sampler(struct item *item, uint64_t bits, uint64_t flags) {
  declare(item->group, (struct opaque){bits, NO_ARGUMENT, {NULL, flags | PIXEL_SAMPLED}});
}

void probe_image_escape(struct item *item, uint64_t image) {
  const struct opaque *found = find(item->group, image, true);
  if (found)
    found->is.image->is_shared = true;
  launch_mark_partial(item->group->launch);
}

/* One read or write. */
struct pixel {
  struct item *item;
  uint64_t site;
  const struct opaque *image;
  unsigned flags;
  int64_t at[3];    /* the nearest pixel, before the sampler has moved it into the image */
  int64_t first[3]; /* of the two along each axis that float coordinates lie between */
};

static struct space space_of(const struct opaque *image) {
  const size_t *sizes = image->is.image->shape.sizes;
  return (struct space){0, sizes[0] * sizes[1] * sizes[2], SPACE_IMAGE, image->argument,
                        .next = NULL};
}

static void report(const struct pixel *pixel, enum fault_kind fault) {
  struct space space = space_of(pixel->image);
  space.start = (uintptr_t)pixel->image->is.image;
  struct probed_pixel_fields fields = {
      {(const uint64_t *)pixel->at, pixel->image->is.image->shape.axes}, pixel->flags};
  fault_report_pixel(pixel->item->group, fault, &space,
                     (struct access){pixel->item->number, pixel->site, 0}, &fields);
}

/* Null if the image is not known, or the coordinates are not those of its kind. */
static const struct opaque *image_for(struct item *item, uint64_t site, uint64_t bits) {
  const struct opaque *found = find(item->group, bits, true);
  unsigned axes = found ? found->is.image->shape.axes : 0;
  if (axes && size_of(site) >= axes * sizeof(int32_t))
    return found;
  probe_image_escape(item, bits);
  return NULL;
}

static int64_t rounded_down(double value) {
  value = value > INT32_MAX ? INT32_MAX : value >= INT32_MIN ? value : INT32_MIN; /* or a NaN */
  return (int64_t)value - (value < (double)(int64_t)value);
}

static int64_t clamped(int64_t at, size_t size) {
  return at < 0 ? 0 : (int64_t)smaller((size_t)at, size - 1);
}

static void locate(struct pixel *pixel, const void *coordinates) {
  const struct image_shape *shape = &pixel->image->is.image->shape;
  for (unsigned axis = 0; axis < shape->axes; axis++) {
    bool is_layer = shape->is_array && axis == shape->axes - 1;
    if (pixel->flags & PIXEL_INTEGER_COORDINATES) {
      pixel->at[axis] = pixel->first[axis] = ((const int32_t *)coordinates)[axis];
    } else {
      float at = ((const float *)coordinates)[axis];
      at *= pixel->flags & PIXEL_NORMALIZED && !is_layer ? (float)shape->sizes[axis] : 1;
      pixel->at[axis] = rounded_down(at), pixel->first[axis] = rounded_down(at - 0.5);
      /* A linear filter blends over the edge anyway, so the edge itself counts as inside. */
      pixel->at[axis] -= pixel->flags & PIXEL_LINEAR && at == (float)shape->sizes[axis];
    }
    if (is_layer && !(pixel->site & SITE_WRITES))
      pixel->at[axis] = clamped(pixel->at[axis], shape->sizes[axis]);
  }
}

static bool is_inside(const struct pixel *pixel) {
  for (unsigned axis = 0; axis < 3; axis++)
    if ((uint64_t)pixel->at[axis] >= pixel->image->is.image->shape.sizes[axis])
      return false;
  return true;
}

static bool sampler_fits(unsigned flags) {
  if (flags & PIXEL_INTEGER_COORDINATES)
    return !(flags & (PIXEL_NORMALIZED | PIXEL_LINEAR | REPEATS));
  return !(flags & PIXEL_INTEGER_VALUES && flags & PIXEL_LINEAR) &&
         (flags & PIXEL_NORMALIZED || !(flags & REPEATS));
}

/* The index of the pixel that the sampler takes for this one. */
static size_t index_of(const struct pixel *pixel, const int64_t at[3]) {
  const struct image_shape *shape = &pixel->image->is.image->shape;
  size_t index = 0;
  for (unsigned axis = 3; axis--;) {
    int64_t size = (int64_t)shape->sizes[axis], place = at[axis];
    if (pixel->flags & REPEATS && !(shape->is_array && axis == shape->axes - 1)) {
      int64_t period = pixel->flags & PIXEL_REPEAT ? size : 2 * size;
      place = (place % period + period) % period;
      place = place < size ? place : period - 1 - place;
    }
    index = index * (size_t)size + (size_t)clamped(place, (size_t)size);
  }
  return index;
}

/* Drivers round float coordinates differently, so all the pixels around them must be unwritten. */
static bool is_unwritten(const struct pixel *pixel) {
  const struct image *image = pixel->image->is.image;
  if (!image->written || image->is_shared || LOAD(are_all_images_written))
    return false;
  unsigned corners = pixel->flags & PIXEL_INTEGER_COORDINATES ? 1 : 1u << image->shape.axes;
  for (unsigned corner = 0; corner < corners; corner++) {
    int64_t at[3];
    for (unsigned axis = 0; axis < 3; axis++)
      at[axis] = pixel->first[axis] + (corner >> axis & 1);
    if (LOAD(image->written[index_of(pixel, at)]))
      return false;
  }
  return is_inside(pixel) || !(pixel->flags & PIXEL_CLAMP); /* which gives the border's colour */
}

uint64_t probe_read_pixel(struct item *item, uint64_t site, uint64_t image, void *coordinates,
                          uint64_t sampler, uint64_t flags) {
  struct group *group = item->group;
  struct pixel pixel = {item, site, image_for(item, site, image), .flags = (unsigned)flags};
  const struct opaque *modes = flags & PIXEL_SAMPLED ? find(group, sampler, false) : NULL;
  if (!pixel.image || (flags & PIXEL_SAMPLED && !modes))
    return launch_mark_partial(group->launch), 0;
  pixel.flags |= modes ? modes->is.sampler : 0;
  locate(&pixel, coordinates);
  bool is_outside = !(pixel.flags & ADDRESSING) && !is_inside(&pixel);
  if (is_outside || !sampler_fits(pixel.flags)) {
    if (!(group->checks & DEEP_CHECK_BOUNDS))
      return 0;
    report(&pixel, sampler_fits(pixel.flags) ? FAULT_OUTSIDE_IMAGE : FAULT_SAMPLER);
    if (is_outside)
      memset(coordinates, 0, size_of(site));
    return 0;
  }
  if (!(group->checks & DEEP_CHECK_UNWRITTEN) || !is_unwritten(&pixel))
    return 0;
  struct space space = space_of(pixel.image);
  return unwritten_note(item, site, index_of(&pixel, pixel.at), &space);
}

uint64_t probe_write_pixel(struct item *item, uint64_t site, uint64_t image, void *coordinates,
                           uint64_t taint) {
  struct pixel pixel = {item, site, image_for(item, site, image),
                        .flags = PIXEL_INTEGER_COORDINATES};
  note_progress();
  bool may_write = !item->group->launch->sample.is_dry;
  if (!pixel.image)
    return may_write;
  locate(&pixel, coordinates);
  if (!is_inside(&pixel)) {
    if (!(item->group->checks & DEEP_CHECK_BOUNDS))
      return may_write;
    return report(&pixel, FAULT_OUTSIDE_IMAGE), false;
  }
  if (taint & TAINT_COMPUTED)
    probe_use(item, site, taint);
  bool *written = pixel.image->is.image->written;
  if (written && (!is_taint(taint) || taint & TAINT_COMPUTED)) /* a mere copy stays unwritten */
    STORE(written[index_of(&pixel, pixel.at)], true);
  return may_write;
}
