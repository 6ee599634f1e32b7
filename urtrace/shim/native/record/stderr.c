/* The shim's own messages. A program that was started with stderr closed may have one of its own
   files on descriptor 2, and nothing must be written there. */
#include "shim.h"

#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { EXIT_BAD_INPUT = 2 };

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

void refuse(const char *format, ...) {
  va_list arguments;
  char message[4 * PATH_MAX], marker[PATH_MAX];
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  for (char *letter = message; *letter; letter++)
    if ((unsigned char)*letter < ' ')
      *letter = '?';
  fflush(NULL);
  say(message);

  const char *spool = getenv("URTRACE_SPOOL");
  if (spool && snprintf(marker, sizeof marker, "%s/refused", spool) > 0)
    close(open(marker, O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  _exit(EXIT_BAD_INPUT);
}
