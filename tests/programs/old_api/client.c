/* Does each of its arguments in turn, between setting up and tearing down. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <ur_api.h>

static ur_platform_handle_t platform;
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_queue_handle_t queue;

static void leak(void) {
  void *memory;
  urUSMHostAlloc(context, 100, &memory); // usm-leak
}

static void launch_with_freed_pointer(void) {
  void *memory;
  ur_kernel_handle_t kernel;
  urUSMHostAlloc(context, 100, &memory);
  urKernelCreate("_ZTSN3app5saxpyIfEE", &kernel);
  urKernelSetArgPointer(kernel, 0, &memory);
  urUSMFree(context, memory);
  urEnqueueKernelLaunch(queue, kernel); // usm-use-after-free
  urQueueFinish(queue);
  urKernelRelease(kernel);
}

static void misuse_kernel(const char *name) {
  ur_kernel_handle_t kernel;
  urKernelCreate(name, &kernel);
  urKernelRelease(kernel);
  urKernelRelease(kernel); // double-release
}

static void make_queue(const void *properties) {
  ur_queue_handle_t made;
  urQueueCreate(context, device, properties, &made);
  urQueueRelease(made);
}

static void query(void) {
  ur_queue_index_properties_t index = {UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES, NULL, 5};
  make_queue(&(ur_queue_properties_t){UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &index, 3});
  char name[32];
  const char *message;
  int32_t code;
  void *memory;
  urDeviceGetInfo(device, UR_DEVICE_INFO_NAME, sizeof name, name, NULL);
  urPlatformGetLastError(platform, &message, &code);
  urUSMHostAlloc(context, SIZE_MAX / 2, &memory);
  puts(name);
}

static void pass_wild_arguments(void) {
  ur_queue_properties_t cycle = {UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, &cycle, 0};
  make_queue(&cycle);
  make_queue((void *)8);
  make_queue(&(ur_queue_properties_t){UR_STRUCTURE_TYPE_QUEUE_PROPERTIES, (void *)-64, 0});

  size_t page = (size_t)getpagesize();
  char *text = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  memset(text, 'x', page);
  mprotect(text + page, page, PROT_NONE);
  ur_kernel_handle_t kernel;
  urKernelCreate(text + page - 10, &kernel);
  urKernelRelease(kernel);

  ur_context_handle_t crowded;
  urContextCreate(UINT32_MAX, (ur_device_handle_t *)text, &crowded);
  urContextRelease(crowded);
}

/* As when a driver's exit handler has freed its memory, and something else has taken the place. */
static char *lost_memory;
__attribute__((destructor)) static void tear_down_late(void) {
  if (lost_memory) {
    memset(lost_memory, 0, 16);
    urTearDown(NULL);
  }
}

static void wait_for_signal(void) {
  puts("waiting");
  fflush(stdout);
  pause();
}

int main(int argc, char **argv) {
  if (getenv("OUTPUT"))
    fputs("results", fopen(getenv("OUTPUT"), "w"));
  urInit(0);
  urPlatformGet(1, &platform, NULL);
  urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL);
  urContextCreate(1, &device, &context);
  urQueueCreate(context, device, NULL, &queue);
  int status = 0;
  for (int i = 1; i < argc; i++) {
#define IS(word) (strcmp(argv[i], word) == 0)
    if (IS("leak"))
      leak();
    else if (IS("freed-pointer"))
      launch_with_freed_pointer();
    else if (IS("kernel"))
      misuse_kernel(argv[++i]);
    else if (IS("query"))
      query();
    else if (IS("wild"))
      pass_wild_arguments();
    else if (IS("finish"))
      for (int n = atoi(argv[++i]); n > 0; n--)
        urQueueFinish(queue); // died-in-call
    else if (IS("tear-down"))
      urTearDown(NULL);
    else if (IS("status"))
      status = atoi(argv[++i]);
    else if (IS("pause"))
      wait_for_signal();
    else if (IS("read"))
      printf("%c\n", getchar()), fflush(stdout);
    else if (IS("no-children"))
      status = wait(NULL) != -1;
    else if (IS("outlive-driver"))
      exit(urUSMHostAlloc(context, 1, (void **)&lost_memory));
    else if (IS("stranger"))
      urQueueFinish((ur_queue_handle_t)8);
    else if (IS("say"))
      puts("here"), fflush(stdout);
    else if (IS("quick-exit"))
      quick_exit(atoi(argv[++i]));
    else if (IS("vanish"))
      _exit(0);
  }
  urQueueRelease(queue); // use-after-teardown
  urContextRelease(context);
  urTearDown(NULL);
  return status;
}
