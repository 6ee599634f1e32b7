/* Does each of its arguments in turn, on a real device. With WITH_MPI, it is an MPI program. */
#include <stdbool.h> /* ur_api.h needs this first */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <ur_api.h>
#ifdef WITH_MPI
#include <mpi.h>
#endif

static ur_adapter_handle_t adapter;
static ur_device_handle_t device;
static ur_context_handle_t context;

static void set_up(void) {
  ur_platform_handle_t platform;
  if (urLoaderInit(0, NULL) || urAdapterGet(1, &adapter, NULL) ||
      urPlatformGet(adapter, 1, &platform, NULL) ||
      urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL) ||
      urContextCreate(1, &device, NULL, &context))
    exit(3);
}

static void leak(void) {
  void *memory;
  urUSMHostAlloc(context, NULL, NULL, 100, &memory); // the leak
}

static void overflow(void) {
  ur_queue_handle_t queue;
  void *memory;
  char copy[64];
  urQueueCreate(context, device, NULL, &queue);
  urUSMHostAlloc(context, NULL, NULL, 60, &memory); // the allocation
  urEnqueueUSMMemcpy(queue, true, copy, memory, sizeof copy, 0, NULL, NULL); // the overflow
  urUSMFree(context, memory);
  urQueueRelease(queue);
}

static void descend(int levels) {
  if (levels)
    descend(levels - 1);
  else
    leak();
}

/* The child goes on with the arguments, before the runtime has started. The parent leaves. */
static void detach(void) {
  if (fork())
    exit(0);
  setsid();
  usleep(300000);
}

int main(int argc, char **argv) {
  int rank = 0;
#ifdef WITH_MPI
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
#endif
#define IS(word) (i < argc && strcmp(argv[i], word) == 0)
  int i = 1;
  if (IS("detach"))
    detach();
  set_up();
  for (; i < argc; i++) {
    if (IS("leak"))
      leak();
    else if (IS("overflow") || (IS("overflow-on-odd-ranks") && rank % 2))
      overflow();
    else if (IS("deep-leak"))
      descend(70);
    else if (IS("exec"))
      execv(argv[0], argv + i);
    else if (IS("fork") && fork() == 0)
      urContextRetain(context), _exit(0);
    else if (IS("vanish"))
      _exit(0);
    else if (IS("abort"))
      abort();
    else if (IS("echo") && rank == 0)
      putchar(getchar());
  }
  while (wait(NULL) > 0) {
  }
  urContextRelease(context);
  urAdapterRelease(adapter);
  urLoaderTearDown();
#ifdef WITH_MPI
  MPI_Finalize();
#endif
  return 0;
}
