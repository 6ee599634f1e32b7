/* The table of the program's images and samplers. Poison is of no use in an image, since any bytes
   are an ordinary colour in most formats. So each image has a flag for each pixel instead.

   A command's pixels count as written once it is enqueued, which can only hide a bug. */
#include "probes.h"

struct entry {
  struct row row;
  long references;
  struct image *image; /* null for a sampler */
  enum pixel_flag sampler;
};

static struct table entries;
static _Atomic bool has_entries; /* most programs have none, and so take no lock */
bool are_all_images_written;

static void drop(struct image *image) {
  if (!image || --image->holders)
    return;
  free(image->written);
  free(image);
}

/* An entry may be left by an earlier object at this address, which native code has released. */
static void add(const void *handle, struct image *image, enum pixel_flag sampler) {
  LOCKED(KERNELS_LOCK);
  struct entry *entry = table_get(&entries, handle, sizeof *entry);
  drop(entry ? entry->image : image);
  has_entries = true;
  if (entry)
    *entry = (struct entry){entry->row, 1, image, sampler};
}

void images_add(const void *handle, struct image_shape shape, bool has_contents) {
  struct image *image = kernel_checks() ? calloc(1, sizeof *image) : NULL;
  if (!image)
    return;
  *image = (struct image){.holders = 1, .shape = shape};
  size_t pixels = shape.sizes[0] * shape.sizes[1] * shape.sizes[2];
  if (kernel_checks() & DEEP_CHECK_UNWRITTEN && shape.axes && !has_contents &&
      (pixels > shadow_limit() || !(image->written = calloc(pixels, sizeof *image->written))))
    log_skipped(UNCHECKED_ALLOCATIONS_NOT_POISONED);
  add(handle, image, 0);
}

void images_add_sampler(const struct api *api, void *sampler) {
  unsigned flags;
  if (kernel_checks() && api->sampler_flags && api->sampler_flags(sampler, &flags))
    add(sampler, NULL, flags | PIXEL_SAMPLED);
}

void images_count(const void *handle, int change) {
  if (!has_entries)
    return;
  LOCKED(KERNELS_LOCK);
  struct entry *entry = table_find(&entries, handle);
  if (entry && !(entry->references += change))
    drop(entry->image), table_delete(&entry->row);
}

/* The caller drops its image. It is all zeros for any other handle. */
static struct entry hold(const void *handle) {
  if (!has_entries || !handle)
    return (struct entry){0};
  LOCKED(KERNELS_LOCK);
  struct entry *entry = table_find(&entries, handle);
  if (entry && entry->image)
    entry->image->holders++;
  return entry ? *entry : (struct entry){0};
}

static void mark_box(struct image *image, const uint64_t *origin, const uint64_t *region) {
  const size_t *sizes = image->shape.sizes;
  size_t first[3], end[3];
  for (unsigned axis = 0; axis < 3; axis++) {
    bool is_there = axis < image->shape.axes;
    first[axis] = is_there ? smaller(origin[axis], sizes[axis]) : 0;
    end[axis] = is_there ? first[axis] + smaller(region[axis], sizes[axis] - first[axis]) : 1;
  }
  for (size_t z = first[2]; z < end[2]; z++)
    for (size_t y = first[1]; y < end[1]; y++)
      memset(image->written + (z * sizes[1] + y) * sizes[0] + first[0], true, end[0] - first[0]);
}

void images_write(const void *handle, const void *origin, const void *region) {
  struct image *image = hold(handle).image;
  if (image && image->written && readable(origin, sizeof(uint64_t[3])) &&
      readable(region, sizeof(uint64_t[3])))
    mark_box(image, origin, region);
  drop(image);
}

void images_share(const void *handle) {
  struct image *image = hold(handle).image;
  if (image)
    image->is_shared = true;
  drop(image);
}

static const void *handle_in(struct argument given) {
  if (given.kind == UNTYPED_ARGUMENT)
    return given.value && given.size == sizeof(void *) ? *(void **)given.value : NULL;
  return given.kind == MEMORY_ARGUMENT || given.kind == SAMPLER_ARGUMENT ? given.value : NULL;
}

void images_launch(const struct kernel *kernel, struct launch *launch) {
  for (size_t i = 0; i < launch->argument_count; i++) {
    struct entry found = hold(handle_in(kernel->arguments[i]));
    if (!found.references)
      continue;
    if (!launch->images) {
      size_t size = launch->argument_count * sizeof *launch->images->arguments;
      launch->images = allocate_or_exit(1, sizeof *launch->images + size);
      launch->images->holders = 1;
    }
    launch->images->arguments[i] = (struct image_argument){found.image, found.sampler};
  }
}

void images_launched(const struct launching *given, bool is_recorded) {
  if (!kernel_checks() || given->is_whole || (!has_entries && !is_recorded))
    return;
  struct kernel *kernel = kernels_find(given->original);
  if (!kernel || is_recorded)
    return (void)STORE(are_all_images_written, true);
  LOCKED_OWN(ONE_KERNEL_LOCK, &kernel->variants->lock);
  for (size_t i = 0; i < kernel->argument_count; i++)
    images_share(handle_in(kernel->arguments[i]));
}

void images_update(struct launch *copy, size_t index) {
  struct image_argument *old = copy->images ? &copy->images->arguments[index] : NULL;
  if (!old || (!old->image && !old->sampler))
    return;
  images_end_launch(copy);
  copy->images = NULL;
  STORE(are_all_images_written, true);
}

void images_end_launch(struct launch *launch) {
  if (!launch->images || --launch->images->holders)
    return;
  for (size_t i = 0; i < launch->argument_count; i++)
    drop(launch->images->arguments[i].image);
  free(launch->images);
}

IN_CHILD() { entries = (struct table){0}; }
