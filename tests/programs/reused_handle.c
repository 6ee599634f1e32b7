/* Drives the shim's table of pending commands, with a handle's address reused as a driver may. */
#include "base/lock.c"
#include "track/commands.c"

struct settings settings;
_Atomic enum log_status log_status = LOG_OPEN;
bool readable(const void *address, size_t size) { return address || !size; }
void copies_check(void) {}

static void submit(void *queue, void *event) {
  commands_submitted(&(struct submission){.queue = queue}, &event, false);
}

int main(void) {
  char first[1], second[1], queue[1];
  submit(first, second); /* Its queue and its event are both released, and it is not waited for. */
  submit(queue, first);
  submit(queue, second);
  commands_waited(2, (void *[]){first, second});
  return !commands_none_since(1) ? 1 : commands_none_since(0) ? 2 : 0;
}
