/* The GPU that the CPU device plays, as the checker has worked it out. urtrace/run/playing.py is
   the other side. */
#include "track.h"

const struct played_device *played;

/* By default, SYCL lists only those OpenCL devices whose vendor is Intel. Unlike setenv, this frees
   nothing that another thread may be reading. Of two entries, the first counts. */
static void allow_any_vendor(void) {
  size_t count = 0;
  while (environ && environ[count])
    count++;
  char **entries = map_pages((count + 2) * sizeof *entries);
  if (!entries)
    return;
  entries[0] = "SYCL_DEVICE_ALLOWLIST=BackendName:opencl";
  if (count)
    memcpy(entries + 1, environ, count * sizeof *entries);
  STORE(environ, entries);
}

void played_learn(const struct record *asked) {
  struct reply reply = request(TOPIC_PLAY, asked->data, asked->size);
  struct played_device *copy = reply.data ? map_pages(reply.size) : NULL;
  if (!copy)
    refuse("the checker has not said how to play the GPU. Run the program again.");
  memcpy(copy, reply.data, reply.size);
  reply_free(reply);
  if (copy->error.size)
    refuse("%s", (const char *)copy + copy->error.offset);
  if (plays_gpu() && modules_have_sycl())
    allow_any_vendor();
  STORE(played, copy);
}
