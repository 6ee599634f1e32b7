/* What Linux says of the process's mappings. Asking touches none of their pages. */
#include "base.h"

#include <fcntl.h>
#include <sys/ioctl.h>

/* PROCMAP_QUERY is from Linux 6.11, and so newer than most compilers' headers. */
struct query {
  uint64_t size, options, address, start, end, access, rest[7];
};
#define QUERY _IOWR('f', 17, struct query)
enum { MAY_READ = 1, MAY_WRITE = 2, MAY_EXECUTE = 4, LINE_START = 128 };

/* A line reads "7f00-7f80 rw-p 00000000 00:00 0", and then has any name. */
static struct mapping mapping_in(char *line) {
  struct mapping mapping = {.start = strtoul(line, &line, 16)};
  mapping.end = strtoul(line + 1, &line, 16);
  mapping.is_writable = strncmp(line, " rw", 3) == 0;
  mapping.is_executable = line[3] == 'x';
  mapping.is_anonymous = strstr(line, "p 00000000 00:00 ") == line + 4;
  mapping.is_main_heap = mapping.is_anonymous && strstr(line, "[heap]");
  mapping.is_main_stack = mapping.is_anonymous && strstr(line, "[stack]");
  return mapping;
}

bool mappings_each(bool (*visit)(struct mapping, void *), void *argument) {
  int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  char text[2048], line[LINE_START];
  size_t length = 0;
  bool goes_on = maps >= 0;
  for (ssize_t size; goes_on && (size = read(maps, text, sizeof text)) > 0;)
    for (ssize_t i = 0; goes_on && i < size; i++)
      if (text[i] != '\n')
        line[length] = text[i], length += length < sizeof line - 1;
      else
        line[length] = 0, length = 0, goes_on = visit(mapping_in(line), argument);
  return maps >= 0 && close(maps) == 0;
}

/* The two `skip` functions advance the start of `rest`, while the memory there is plain data. */
static void skip_by_query(struct span *rest) {
  int maps = open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  while (rest->start < rest->end) {
    struct query query = {sizeof query, .address = rest->start};
    if (ioctl(maps, QUERY, &query) != 0 ||
        (query.access & (MAY_READ | MAY_WRITE | MAY_EXECUTE)) != (MAY_READ | MAY_WRITE))
      break;
    rest->start = query.end;
  }
  if (maps >= 0)
    close(maps);
}

static bool skip_by_text(struct mapping mapping, void *given) {
  struct span *rest = given;
  if (mapping.start <= rest->start && rest->start < mapping.end && mapping.is_writable &&
      !mapping.is_executable)
    rest->start = mapping.end;
  return mapping.end <= rest->start && rest->start < rest->end;
}

bool mappings_are_plain_data(uintptr_t start, uintptr_t end) {
  struct span rest = {start, end};
  skip_by_query(&rest);
  if (rest.start < end)
    mappings_each(skip_by_text, &rest);
  return rest.start >= end;
}
