/* Requests to the checker. One goes through the log like any record, so the checker has seen all
   that came before it. A small reply comes in the header's mailbox, and any other as a file beside
   the log. This may run in a signal handler. The other side is urtrace/run/replies.py. */
#include "record.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

static struct reply take_reply(uint64_t number) {
  char path[PATH_MAX + 96];
  struct stat found;
  snprintf(path, sizeof path, "%s.%llu", log_path, (unsigned long long)number);
  if (stat(path, &found) != 0)
    return (struct reply){0};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  void *data = mmap(NULL, (size_t)found.st_size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  unlink(path);
  if (data != MAP_FAILED)
    return (struct reply){data, (size_t)found.st_size, false};
  STORE(LOG_WORD(REPLY_LOST), 1);
  log_skipped(UNCHECKED_REPLIES_LOST);
  return (struct reply){0};
}

struct reply request_if_checked(const char *topic, const void *data, size_t size) {
  return log_is_checked() ? request(topic, data, size) : (struct reply){0};
}

struct reply request(const char *topic, const void *data, size_t size) {
  uint64_t number = COUNT_IN_LOG(REQUESTS);
  uint64_t files = LOAD(LOG_WORD(REPLY_FILES));
  bool has_mailbox = !__atomic_exchange_n(&LOG_WORD(MAILBOX_TAKEN), 1, __ATOMIC_SEQ_CST);
  LOG(request, .thread = this_thread.number, .number = number, .topic = bytes_of(topic),
      .data = {data, size}, .has_mailbox = has_mailbox);
  checker_wake();
  bool is_answered = log_await_checker();
  size_t mailed = has_mailbox && is_answered ? LOAD(LOG_WORD(MAILBOX_SIZE)) : 0;
  if (mailed)
    return LOG_WORD(MAILBOX_SIZE) = 0, (struct reply){&LOG_WORD(MAILBOX_DATA), mailed, true};
  if (has_mailbox)
    STORE(LOG_WORD(MAILBOX_TAKEN), 0);
  bool may_have_file = is_answered && LOAD(LOG_WORD(REPLY_FILES)) != files;
  return may_have_file ? take_reply(number) : (struct reply){0};
}

void reply_free(struct reply reply) {
  if (reply.is_in_mailbox)
    STORE(LOG_WORD(MAILBOX_TAKEN), 0);
  else if (reply.data)
    munmap(reply.data, reply.size);
}
