/* Builds an instrumented kernel's program, and keeps its binary in a file for later runs. */
#include "probes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

/* A file has a checksum, since the driver trusts what it is given. */
struct saved {
  uint64_t checksum;
  uint8_t binary[];
};

static uint64_t checksum_of(const struct saved *saved, size_t size) {
  uint64_t sum = size;
  for (size_t i = 0; i < size; i++)
    sum = (sum ^ saved->binary[i]) * UINT64_C(0x100000001b3);
  return sum;
}

static void *built(const struct api *api, void *context, void *program, const char *options) {
  if (program && !api->build(context, program, options))
    return api_release(api, PROGRAM, program), NULL;
  return program;
}

static void *load(const struct api *api, void *context, void *device, const char *path) {
  struct stat file;
  size_t whole = stat(path, &file) == 0 ? (size_t)file.st_size : 0;
  struct saved *saved = whole > sizeof *saved ? malloc(whole + 1) : NULL;
  size_t size = whole - sizeof *saved;
  bool is_good = saved && read_file((char *)saved, whole + 1, "%s", path) == whole &&
                 saved->checksum == checksum_of(saved, size);
  void *program = is_good ? api->from_binary(context, device, saved->binary, size) : NULL;
  free(saved);
  return program;
}

static void save(const struct api *api, void *program, const char *path) {
  size_t size;
  char unfinished[PATH_MAX + 32];
  if (!api_ask(api, PROGRAM_BINARY_SIZES, program, &size, sizeof size) ||
      !file_may_have(sizeof(struct saved) + size))
    return;
  struct saved *saved = malloc(sizeof *saved + size);
  uint8_t *binary = saved ? saved->binary : NULL;
  snprintf(unfinished, sizeof unfinished, "%s.%d", path, getpid());
  if (saved && api_ask(api, PROGRAM_BINARIES, program, &binary, sizeof binary)) {
    saved->checksum = checksum_of(saved, size);
    int file = open(unfinished, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    bool is_whole = write(file, saved, sizeof *saved + size) == (ssize_t)(sizeof *saved + size);
    if (close(file) == 0 && (!is_whole || rename(unfinished, path) != 0))
      unlink(unfinished);
  }
  free(saved);
}

/* These variables change what a driver compiles, and the file's name does not cover them. */
static bool is_driver_configured(void) {
  for (char **entry = environ; entry && *entry; entry++)
    if (STARTS_WITH_ANY(*entry, COMPILER_VARIABLES))
      return true;
  return false;
}

void *binaries_build(const struct api *api, void *context, const void *code, size_t size,
                     const char *options, const char *path) {
  void *device = api_ask_handle(api, CONTEXT_DEVICES, context), *program;
  bool is_kept = *path && device && !is_driver_configured();
  if (is_kept && (program = built(api, context, load(api, context, device, path), options)))
    return program;
  if ((program = built(api, context, api->from_code(context, code, size), options)) && is_kept)
    save(api, program, path);
  return program;
}
