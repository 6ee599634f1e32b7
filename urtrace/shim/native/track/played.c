/* The GPU that the CPU device plays, as the checker has worked it out. urtrace/run/playing.py is
   the other side. */
#include "track.h"

const struct played_device *played;

/* Of two entries, the first counts. */
void put_variable(char *entry) {
  size_t count = 0;
  while (environ && environ[count])
    count++;
  char **entries = entry ? map_pages((count + 2) * sizeof *entries) : NULL;
  if (!entries)
    return;
  entries[0] = entry;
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
  if (plays_gpu() && modules_have_sycl()) /* by default, it lists only Intel's OpenCL devices */
    put_variable("SYCL_DEVICE_ALLOWLIST=BackendName:opencl");
  STORE(played, copy);
}
