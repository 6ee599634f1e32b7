/* The GPU that the CPU device plays, as the checker has worked it out. urtrace/run/playing.py is
   the other side. */
#include "track.h"

const struct played_device *played;

void played_learn(const struct record *asked) {
  struct reply reply = request(TOPIC_PLAY, asked->data, asked->size);
  struct played_device *copy = reply.data ? map_pages(reply.size) : NULL;
  if (!copy)
    refuse("the checker has not said how to play the GPU. Run the program again.");
  memcpy(copy, reply.data, reply.size);
  reply_free(reply);
  if (copy->error.size)
    refuse("%s", (const char *)copy + copy->error.offset);
  STORE(played, copy);
}
