/* The checker process: finding it, starting it under bare injection, and waiting for it. A
   checker locks the file `checker` in its folder, and touches it every second. */
#include "record.h"

#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

enum { NAP_NANOSECONDS = 1000000, NAPS_PER_LOOK = 50, NAPS_OF_PATIENCE = 15000, LOCK_FD = 3 };

bool checker_is_own;
static char folder[PATH_MAX], lock_path[PATH_MAX + 16], bell_path[PATH_MAX + 16];

static bool is_alive(void) {
  int lock = open(lock_path, O_RDONLY | O_CLOEXEC);
  if (lock < 0)
    return access(lock_path, F_OK) == 0; /* the program may be out of descriptors */
  bool held = flock(lock, LOCK_SH | LOCK_NB) != 0;
  close(lock);
  return held;
}

bool checker_await(unsigned *naps) {
  static __thread time_t last_heartbeat;
  nap(NAP_NANOSECONDS);
  if (++*naps % NAPS_PER_LOOK)
    return true;
  struct stat lock;
  if (stat(lock_path, &lock) == 0 && lock.st_mtime != last_heartbeat) {
    last_heartbeat = lock.st_mtime;
    *naps = 0;
  }
  return *naps < NAPS_OF_PATIENCE && is_alive();
}

/* The checker sleeps on the pipe `bell`. It is opened for reading too, to avoid SIGPIPE. */
void checker_wake(void) {
  int bell = (int)syscall(SYS_openat, AT_FDCWD, bell_path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
  if (bell >= 0)
    syscall(SYS_write, bell, "", 1), syscall(SYS_close, bell);
}

void checker_dismiss(void) { unlink(lock_path); }

bool checker_clean_up_if_dead(const char *log) {
  static const char *const files[] = {"settings", "service", "bell", "checker"};
  if (access(lock_path, F_OK) != 0 || is_alive())
    return false;
  unlink(log);
  for (size_t i = 0; i < COUNT(files); i++) {
    char path[sizeof lock_path];
    snprintf(path, sizeof path, "%s/%s", folder, files[i]);
    unlink(path);
  }
  rmdir(folder);
  return true;
}

struct checker_start {
  int lock;
  bool has_stderr;
};

/* After exec, the program's wait() would see the child. So it forks again, and leaves an orphan. */
static void become_checker(void *given) {
  const struct checker_start *start = given;
  if (syscall(SYS_clone, 0, 0, 0, 0, 0) != 0)
    return;
  char *arguments[] = {(char *)build.python, "-E", "-P", "-m", "urtrace", "watch", folder, NULL};
  setsid(); /* Ctrl-C ends the program, and the checker then reports on it */
  int kept = fcntl(start->lock, F_DUPFD, LOCK_FD + 1), nothing = open("/dev/null", O_RDWR);
  dup2(nothing, STDIN_FILENO);
  dup2(nothing, STDOUT_FILENO);
  if (!start->has_stderr)
    dup2(nothing, STDERR_FILENO);
  dup2(kept, LOCK_FD);
  for (char **entry = environ; entry && *entry; entry++) /* unsetenv's lock may be held */
    if (STARTS_WITH_ANY(*entry, {"LD_PRELOAD="}))
      *entry = "LD_PRELOAD=";
  execv(build.python, arguments);
  _exit(127);
}

static bool start_checker(void) {
  bool has_stderr = stderr_is_open();
  int lock = open(lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  if (lock < 0)
    return false;
  bool is_started = flock(lock, LOCK_EX) == 0 &&
                    run_in_child(become_checker, &(struct checker_start){lock, has_stderr});
  close(lock);
  return is_started;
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
  _exit(EXIT_STATUS_BAD_INPUT);
}

static void name_files(void) {
  snprintf(lock_path, sizeof lock_path, "%s/checker", folder);
  snprintf(bell_path, sizeof bell_path, "%s/bell", folder);
}

const char *checker_folder(void) {
  const char *given = getenv("URTRACE_SPOOL"), *temporary = getenv("TMPDIR");
  /* A run's folder is not there for a rank on another machine, or once the run has ended. */
  checker_is_own = !given || access(given, F_OK) != 0;
  if (!checker_is_own) {
    snprintf(folder, sizeof folder, "%s", given);
    name_files();
    return folder;
  }
  if (access(build.python, X_OK) != 0)
    refuse("this shim's checker, %s, is gone. Get a new shim from `urtrace shim`.", build.python);
  snprintf(folder, sizeof folder, "%s/urtrace-XXXXXX",
           temporary && temporary[0] == '/' ? temporary : "/tmp");
  if (!mkdtemp(folder))
    return NULL;
  name_files();
  return start_checker() ? folder : NULL;
}
