/* The toy's driver, and its way into the shim. This is the end of the shim's generated C. */
#include <string.h>

static toy_result open_queue(toy_queue *opened) { return *opened = (toy_queue)0x1000, 0; }
static toy_result do_nothing(void) { return 0; }

/* Asks about the text, and puts the checker's reply in its place. */
static void ask(const char *topic, char *text, size_t room) {
  struct reply reply = request_if_checked(topic, text, strlen(text));
  if (reply.data && reply.size < room)
    ((char *)memcpy(text, reply.data, reply.size))[reply.size] = 0;
  reply_free(reply);
}

static toy_result echo(char *text, size_t room) { return ask("before", text, room), 0; }

static toy_result echo_twice(char *text, size_t room) {
  toy_result result = wrap_toyEcho(text, room);
  return ask("after", text, room), result;
}

__attribute__((visibility("default"))) void urtraceToyFunctions(void **table) {
  void *real[] = {open_queue, do_nothing, do_nothing, do_nothing, echo};
  void *wrapped[] = {wrap_toyOpen, wrap_toyClose, wrap_toyCopy, wrap_toyDrain, echo_twice};
  memcpy(real_functions + ID_toyOpen, real, sizeof real);
  memcpy(table, wrapped, sizeof wrapped);
}
