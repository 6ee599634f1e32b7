/* Questions to the checker. One goes through the log like any record, so the checker has seen all
   that came before it. A small reply comes in the mailbox, and any other as a file beside the log.
   This may run in a signal handler. The other side is urtrace/run/replies.py. */
#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static struct reply take_reply(uint64_t number) {
  char path[PATH_MAX + 96];
  struct stat found;
  snprintf(path, sizeof path, "%s.%llu", log_file(), (unsigned long long)number);
  if (stat(path, &found) != 0)
    return (struct reply){0};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  void *data = mmap(NULL, (size_t)found.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  unlink(path);
  if (data == MAP_FAILED)
    return log_lose_reply(), (struct reply){0};
  return (struct reply){data, (size_t)found.st_size, NULL};
}

struct reply checker_ask(const char *topic, const void *data, size_t size) {
  return log_is_checked() ? checker_ask_anyway(topic, data, size) : (struct reply){0};
}

struct reply checker_ask_anyway(const char *topic, const void *data, size_t size) {
  static uint64_t questions;
  uint64_t number = __atomic_add_fetch(&questions, 1, __ATOMIC_RELAXED), replies = log_replies();
  struct mailbox *mailbox = log_mailbox();
  bool has_mailbox = !atomic_exchange(&mailbox->is_taken, true);
  struct record record;
  record_begin(&record, R_QUESTION, 5);
  put_unsigned(&record, call_thread_so_far());
  put_unsigned(&record, number);
  put_text(&record, topic);
  put_bytes(&record, data, size);
  put_bool(&record, has_mailbox);
  log_publish(&record);
  checker_wake();
  bool is_answered = log_await_checker();
  if (has_mailbox && is_answered && mailbox->size)
    return (struct reply){mailbox->data, atomic_exchange(&mailbox->size, 0), mailbox};
  if (has_mailbox)
    mailbox->is_taken = false;
  return is_answered && log_replies() != replies ? take_reply(number) : (struct reply){0};
}

void reply_free(struct reply reply) {
  if (reply.mailbox)
    reply.mailbox->is_taken = false;
  else if (reply.data)
    munmap(reply.data, reply.size);
}
