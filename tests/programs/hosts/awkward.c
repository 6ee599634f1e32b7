/* Correct programs with unusual host code. Each must run as it does without urtrace. */
#define _GNU_SOURCE
#include "../opencl/harness.h"

#include <aio.h>
#include <errno.h>
#include <fcntl.h>
#include <immintrin.h>
#include <semaphore.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <ucontext.h>
#include <unistd.h>

enum { PAGE = 4096, DEVICES_BYTES = 64, BIG_FRAME = 600 << 10 };

static char *own; /* the host's part of a page, whose first bytes a pending fill writes */
static volatile int signals;

static void share_a_page(void) {
  char *page = clSVMAlloc(context, CL_MEM_READ_WRITE | CL_MEM_SVM_FINE_GRAIN_BUFFER, 4 * PAGE, 0);
  memset(page, 'x', 4 * PAGE);
  TRY(clEnqueueSVMMemFill(queue, page, threes, sizeof(int), DEVICES_BYTES, NO_DEPS, NULL));
  own = page + PAGE / 4;
}

static void end_sharing(void) {
  TRY(clFinish(queue));
  clSVMFree(context, own - PAGE / 4);
}

static void *pages(int access) {
  return mmap(0, SIZE, access, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

static void upload(const void *source) {
  TRY(clEnqueueWriteBuffer(queue, new_buffer(), CL_FALSE, 0, SIZE, source, NO_DEPS, NULL));
}

static void handle(int number, void (*handler)(int), int flags) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigfillset(&action.sa_mask);
  sigaction(number, &action, NULL);
}

/* ---- Signals ---- */

static char *locked;
static uintptr_t handlers_frame;

static void unlock_with_a_big_frame(int number) {
  volatile char frame[BIG_FRAME];
  for (size_t at = sizeof frame; at--;)
    frame[at] = 1;
  handlers_frame = (uintptr_t)frame;
  mprotect(locked, PAGE, PROT_READ | PROT_WRITE);
}

/* This runs before the shim is loaded. */
__attribute__((constructor)) static void prepare(int count, char **words) {
  if (count > 1 && strncmp(words[1], "early_handler", 13) == 0)
    handle(SIGSEGV, unlock_with_a_big_frame, strstr(words[1], "alternate") ? SA_ONSTACK : 0);
}

static void fault_once(void) {
  *(volatile char *)(locked = pages(PROT_NONE)) = 1;
  EXPECT(handlers_frame);
}

CASE(early_handler_keeps_the_threads_stack) {
  fault_once();
  EXPECT((uintptr_t)__builtin_frame_address(0) - handlers_frame < 2 * BIG_FRAME);
}

CASE(early_handler_asks_for_an_alternate_stack_and_has_none) {
  fault_once();
}

CASE(late_handler_keeps_the_threads_stack) {
  handle(SIGSEGV, unlock_with_a_big_frame, 0);
  early_handler_keeps_the_threads_stack();
}

static sem_t ticked;
static void tick(union sigval unused) {
  *own = 1, sem_post(&ticked);
}

CASE(timer_beside_a_command) {
  timer_t timer;
  share_a_page();
  sem_init(&ticked, 0, 0);
  timer_create(CLOCK_MONOTONIC,
               &(struct sigevent){.sigev_notify = SIGEV_THREAD, .sigev_notify_function = tick},
               &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 1}, NULL);
  EXPECT(sem_wait(&ticked) == 0);
  end_sharing();
}

static void touch(int number) {
  *own = 1, signals++;
}

CASE(sigsuspend_beside_a_command) {
  sigset_t all, seen;
  sigfillset(&all);
  handle(SIGUSR1, touch, 0);
  errno = ENOENT;
  sigprocmask(SIG_BLOCK, &all, NULL);
  EXPECT(errno == ENOENT);
  share_a_page();
  sigprocmask(SIG_BLOCK, NULL, &seen);
  EXPECT(sigismember(&seen, SIGSEGV) && sigismember(&seen, SIGTRAP));
  raise(SIGUSR1);
  sigdelset(&all, SIGUSR1);
  sigsuspend(&all);
  EXPECT(signals == 1);
  end_sharing();
}

static sigjmp_buf resume;
static void jump(int number) {
  signals++, siglongjmp(resume, 1);
}

static void *query(void *unused) {
  cl_uint count;
  clGetPlatformIDs(0, NULL, &count); /* which takes no lock of the loader's or the driver's */
  return NULL;
}

/* After each jump another thread makes a call, which a lock that was left taken would hold up. */
CASE(handler_jumps_out_of_calls) {
  timer_t timer;
  struct sigevent to_this_thread = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, ._sigev_un._tid = gettid()};
  timer_create(CLOCK_MONOTONIC, &to_this_thread, &timer);
  handle(SIGALRM, jump, 0);
  for (query(NULL); signals < 300;) {
    pthread_t other;
    if (!sigsetjmp(resume, true))
      for (timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 50000}, NULL);;)
        query(NULL);
    pthread_create(&other, NULL, query, NULL);
    pthread_join(other, NULL);
  }
}

/* ---- System calls ---- */

CASE(input_and_output_beside_a_command) {
  int ends[2];
  share_a_page();
  EXPECT(socketpair(AF_UNIX, SOCK_DGRAM, 0, ends) == 0);
  struct mmsghdr message = {{.msg_iov = &(struct iovec){own, 512}, .msg_iovlen = 1}};
  EXPECT(sendmmsg(ends[0], &message, 1, 0) == 1 && recvmmsg(ends[1], &message, 1, 0, NULL) == 1);
  int file = fileno(tmpfile());
  EXPECT(dprintf(file, "%.*s", 9000, own) == 9000);
  struct aiocb request = {.aio_fildes = file, .aio_buf = own, .aio_nbytes = 512};
  aio_read(&request);
  aio_suspend((const struct aiocb *[]){&request}, 1, NULL);
  EXPECT(aio_return(&request) == 512);
  end_sharing();
}

/* ---- Memory ---- */

CASE(uploads_executable_memory) {
  char *code = pages(PROT_READ | PROT_WRITE | PROT_EXEC);
  *code = 0xc3; /* ret */
  upload(code);
  TRY(clFinish(queue));
  ((void (*)(void))code)();
}

CASE(uploads_a_mapped_file) {
  struct stat after;
  int file = fileno(tmpfile());
  EXPECT(ftruncate(file, SIZE) == 0 && futimens(file, (struct timespec[]){{1}, {1}}) == 0);
  upload(mmap(0, SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
  TRY(clFinish(queue));
  EXPECT(fstat(file, &after) == 0 && after.st_mtime == 1 && after.st_blocks == 0);
}

CASE(makes_a_source_read_only) {
  int *source = pages(PROT_READ | PROT_WRITE);
  upload(source);
  mprotect(source, SIZE, PROT_READ);
  TRY(clFinish(queue));
  EXPECT(read(open("/dev/zero", O_RDONLY), source, 1) == -1);
}

CASE(allocates_beside_copies) {
  for (int pass = 1; pass < 20; pass++) {
    int *source = calloc(2, SIZE);
    upload(source);
    free(memset(malloc(pass * 400), 'a', pass * 400));
    TRY(clFinish(queue));
    free(source);
  }
}

__attribute__((target("avx512f"))) static int use_with_a_mask(int *vector) {
  _mm512_mask_storeu_epi32(vector, 1, _mm512_set1_epi32(5));
  return _mm512_reduce_add_epi32(_mm512_maskz_loadu_epi32(1, vector));
}

/* A processor's watchpoint also fires for the bytes that a mask leaves out. */
CASE(vectors_reach_over_a_pending_copy) {
  static _Alignas(64) int fields[64];
  volatile size_t size = sizeof(int);
  cl_mem buffer = new_buffer();
  for (int way = 0; way < 4; way++) {
    (way % 2 ? clEnqueueReadBuffer : (__typeof__(&clEnqueueReadBuffer))clEnqueueWriteBuffer)(
        queue, buffer, CL_FALSE, 0, 64, fields + 4, NO_DEPS, NULL);
    if (way < 2)
      memset(fields, 0, size);
    else if (__builtin_cpu_supports("avx512f"))
      EXPECT(use_with_a_mask(fields) == 5);
    TRY(clFinish(queue));
  }
}

/* ---- Small stacks ---- */

static cl_mem target;
static cl_kernel prepared;

static void *work(void *unused) {
  TRY(clEnqueueWriteBuffer(queue, target, CL_FALSE, 0, SIZE, threes, NO_DEPS, NULL));
  RUN(queue, prepared, NO_DEPS, NULL);
  TRY(clFlush(queue));
  return NULL;
}

CASE(launches_from_a_small_thread) {
  pthread_t thread;
  pthread_attr_t attributes;
  prepared = setter(target = new_buffer(), 4);
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 24 << 10);
  pthread_create(&thread, &attributes, work, NULL);
  pthread_join(thread, NULL);
  expect_in(target, 4);
}

CASE(launches_from_a_coroutine) {
  enum { ROOM = 24 << 10 };
  ucontext_t caller, coroutine;
  char *stack = mmap(0, 16 * ROOM, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) + 15 * ROOM;
  mprotect(stack, ROOM, PROT_READ | PROT_WRITE);
  prepared = setter(target = new_buffer(), 4);
  getcontext(&coroutine);
  coroutine.uc_stack = (stack_t){stack, 0, ROOM}, coroutine.uc_link = &caller;
  makecontext(&coroutine, (void (*)(void))work, 0);
  swapcontext(&caller, &coroutine);
  expect_in(target, 4);
}
