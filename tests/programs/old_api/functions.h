/* The two tables, as F(name, parameters, arguments). */
#include <ur_api.h>

#define GLOBAL(F)                                                                                  \
  F(Init, (uint32_t a), (a))                                                                       \
  F(TearDown, (void *a), (a))

#define PLATFORM(F)                                                                                \
  F(EnqueueKernelLaunch, (ur_queue_handle_t a, ur_kernel_handle_t b), (a, b))                      \
  F(PlatformGet, (uint32_t a, ur_platform_handle_t *b, uint32_t *c), (a, b, c))                    \
  F(PlatformGetLastError, (ur_platform_handle_t a, const char **b, int32_t *c), (a, b, c))         \
  F(DeviceGet,                                                                                     \
    (ur_platform_handle_t a, ur_device_type_t b, uint32_t c, ur_device_handle_t *d, uint32_t *e),  \
    (a, b, c, d, e))                                                                               \
  F(DeviceGetInfo, (ur_device_handle_t a, ur_device_info_t b, size_t c, void *d, size_t *e),       \
    (a, b, c, d, e))                                                                               \
  F(ContextCreate, (uint32_t a, const ur_device_handle_t *b, ur_context_handle_t *c), (a, b, c))   \
  F(ContextRelease, (ur_context_handle_t a), (a))                                                  \
  F(QueueCreate,                                                                                   \
    (ur_context_handle_t a, ur_device_handle_t b, const ur_queue_properties_t *c,                  \
     ur_queue_handle_t *d),                                                                        \
    (a, b, c, d))                                                                                  \
  F(QueueFinish, (ur_queue_handle_t a), (a))                                                       \
  F(QueueRelease, (ur_queue_handle_t a), (a))                                                      \
  F(USMHostAlloc, (ur_context_handle_t a, size_t b, void **c), (a, b, c))                          \
  F(USMFree, (ur_context_handle_t a, void *b), (a, b))                                             \
  F(KernelCreate, (const char *a, ur_kernel_handle_t *b), (a, b))                                  \
  F(KernelRelease, (ur_kernel_handle_t a), (a))                                                    \
  F(KernelSetArgPointer, (ur_kernel_handle_t a, uint32_t b, const void *c), (a, b, c))

#define SLOT(name, parameters, arguments) ur_result_t(*name) parameters;
struct global_table {
  GLOBAL(SLOT)
};
struct platform_table {
  PLATFORM(SLOT)
};
