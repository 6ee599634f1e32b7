/* The shim's own messages. A program that was started with stderr closed may have one of its own
   files on descriptor 2, and nothing must be written there. */
#include "base.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

/* glibc's list of open streams. */
extern FILE *_IO_list_all;
extern void _IO_list_lock(void), _IO_list_unlock(void);

bool stderr_is_open(void) {
  struct stat file;
  if (fstat(STDERR_FILENO, &file) != 0 || !S_ISREG(file.st_mode))
    return fcntl(STDERR_FILENO, F_GETFD) >= 0;
  bool is_open = fcntl(STDERR_FILENO, F_GETFD) == 0; /* what was inherited is not close-on-exec */
  _IO_list_lock();
  for (FILE *stream = _IO_list_all; stream; stream = stream->_chain)
    is_open &= stream == stderr || stream->_fileno != STDERR_FILENO;
  _IO_list_unlock();
  return is_open;
}

void say(const char *text) {
  if (stderr_is_open())
    dprintf(STDERR_FILENO, "urtrace: %s\n", text);
}
