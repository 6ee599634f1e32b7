/* Shows the checker each binary that the program saves or loads, so that it can pair the binary
   with the code that it was built from. urtrace/run/origins.py is the other side. */
#include "track.h"

#include <fcntl.h>
#include <stdio.h>

static bool write_binary(const char *path, const void *binary, size_t size) {
  if (!size || size > MAX_CODE || !readable(binary, size) || !file_may_have(size))
    return false;
  int file = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  bool is_whole = file >= 0 && write(file, binary, size) == (ssize_t)size;
  return file >= 0 && close(file) == 0 && is_whole;
}

/* With nothing to say `about` it, the request has only the file's name. True if there is a reply.
 */
static bool show(const char *topic, struct binary_request_fields *about, const void *binary,
                 size_t size) {
  uint64_t began = clock_now();
  struct reply reply = {0};
  char *path;
  if (!log_is_open() || asprintf(&path, "%s.binary%u", log_path, this_thread.number) < 0)
    return false;
  bool is_written = write_binary(path, binary, size);
  if (is_written && about) {
    struct record data;
    about->file = bytes_of(path);
    record_begin(&data), put_binary_request(&data, *about);
    if (!data.overflowed)
      reply = request(topic, data.data, data.size);
    record_free(&data);
  } else if (is_written) {
    reply = request(topic, path, strlen(path));
  }
  reply_free(reply);
  unlink(path);
  free(path);
  this_thread.overhead += clock_now() - began;
  return reply.size;
}

bool origins_show_ptx(const char *topic, const void *ptx, size_t size) {
  return show(topic, NULL, ptx, size);
}

void origins_load(const void *program, const char *driver, size_t count, const void *devices,
                  const uint8_t *const *binaries, const size_t *sizes) {
  size_t bytes = count * sizeof(void *);
  if (!readable(devices, bytes) || !readable(binaries, bytes) || !readable(sizes, bytes))
    return;
  for (size_t i = 0; i < count; i++)
    show(TOPIC_BINARY,
         &(struct binary_request_fields){.program = (uintptr_t)program,
                                         .device = ((const uintptr_t *)devices)[i],
                                         .is_first = i == 0,
                                         .driver = bytes_of(driver)},
         binaries[i], sizes[i]);
}

void origins_save(const struct api *api, bool asks_for_binaries, void *program,
                  const uint8_t *const *binaries, size_t room) {
  struct {
    uintptr_t devices[MAX_DEVICES];
    size_t sizes[MAX_DEVICES];
  } *all = asks_for_binaries && binaries && log_is_open() ? malloc(sizeof *all) : NULL;
  if (!all)
    return;
  size_t bytes = api_ask_list(api, PROGRAM_DEVICES, program, all->devices, sizeof all->devices);
  if (bytes && bytes <= room && api_ask(api, PROGRAM_BINARY_SIZES, program, all->sizes, bytes))
    for (size_t i = 0; i < bytes / sizeof *all->devices; i++)
      show(TOPIC_BINARY,
           &(struct binary_request_fields){.program = (uintptr_t)program,
                                           .device = all->devices[i],
                                           .is_saved = true,
                                           .driver = bytes_of("")},
           binaries[i], all->sizes[i]);
  free(all);
}
