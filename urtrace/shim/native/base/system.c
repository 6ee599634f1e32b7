/* Small files, and child processes. */
#include "base.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>

size_t read_file(char *text, size_t room, const char *format, ...) {
  va_list arguments, again;
  va_start(arguments, format), va_copy(again, arguments);
  char path[vsnprintf(NULL, 0, format, arguments) + 1];
  vsprintf(path, format, again);
  va_end(again), va_end(arguments);
  int file = open(path, O_RDONLY | O_CLOEXEC);
  ssize_t size = file < 0 ? 0 : read(file, text, room - 1);
  if (file >= 0)
    close(file);
  text[size > 0 ? size : 0] = 0;
  return size > 0 ? (size_t)size : 0;
}

bool file_may_have(size_t size) {
  struct rlimit limit;
  return getrlimit(RLIMIT_FSIZE, &limit) != 0 || size <= limit.rlim_cur;
}

bool run_in_child(void (*work)(void *), void *argument) {
  pid_t child = (pid_t)syscall(SYS_clone, 0, 0, 0, 0, 0);
  if (child == 0)
    work(argument), syscall(SYS_exit_group, 0);
  int status = 0;
  return child > 0 && TEMP_FAILURE_RETRY(waitpid(child, &status, __WALL)) == child && !status;
}
