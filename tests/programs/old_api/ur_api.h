/* A small API in the style of mid-2023: urInit and urTearDown, no adapter handles, comments that
   trail what they describe, and kernel pointers that are passed by address. */
#ifndef OLD_API_H
#define OLD_API_H
#include <stddef.h>
#include <stdint.h>

#define UR_APICALL
#define UR_APIEXPORT

typedef struct ur_platform_handle_t_ *ur_platform_handle_t;
typedef struct ur_device_handle_t_ *ur_device_handle_t;
typedef struct ur_context_handle_t_ *ur_context_handle_t;
typedef struct ur_queue_handle_t_ *ur_queue_handle_t;
typedef struct ur_event_handle_t_ *ur_event_handle_t;
typedef struct ur_kernel_handle_t_ *ur_kernel_handle_t;

typedef enum ur_result_t {
    UR_RESULT_SUCCESS = 0,
    UR_RESULT_ERROR_INVALID_VALUE = 4,
    UR_RESULT_ERROR_UNINITIALIZED = 37,
} ur_result_t;

typedef enum ur_api_version_t {
    UR_API_VERSION_0_6 = 6,
    UR_API_VERSION_CURRENT = 6,
} ur_api_version_t;

typedef enum ur_structure_type_t {
    UR_STRUCTURE_TYPE_CONTEXT_PROPERTIES = 0,
    UR_STRUCTURE_TYPE_QUEUE_PROPERTIES = 14,
    UR_STRUCTURE_TYPE_QUEUE_INDEX_PROPERTIES = 15,
} ur_structure_type_t;

typedef enum ur_device_type_t {
    UR_DEVICE_TYPE_DEFAULT = 1,
    UR_DEVICE_TYPE_ALL = 2,
} ur_device_type_t;

typedef enum ur_device_info_t {
    UR_DEVICE_INFO_NAME = 1,          ///< [char[]] what it is called
    UR_DEVICE_INFO_GLOBAL_MEM_FREE = 2, ///< [uint64_t] bytes to spare
    UR_DEVICE_INFO_PLATFORM = 3,      ///< [ur_platform_handle_t] whose it is
} ur_device_info_t;

typedef uint32_t ur_queue_flags_t;
typedef enum ur_queue_flag_t {
    UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE = 1,
    UR_QUEUE_FLAG_PROFILING_ENABLE = 2,
} ur_queue_flag_t;

typedef struct ur_queue_properties_t {
    ur_structure_type_t stype; ///< [in] its type
    void *pNext;               ///< [in,out][optional] an extension
    ur_queue_flags_t flags;    ///< [in] how it behaves
} ur_queue_properties_t;

typedef struct ur_queue_index_properties_t {
    ur_structure_type_t stype; ///< [in] its type
    void *pNext;               ///< [in,out][optional] an extension
    uint32_t computeIndex;     ///< [in] which engine
} ur_queue_index_properties_t;

UR_APIEXPORT ur_result_t UR_APICALL
urInit(
    uint32_t device_flags ///< [in] ignored
);

/// @returns
///     - ::UR_RESULT_ERROR_INVALID_NULL_POINTER
///         + `NULL == pParams`
UR_APIEXPORT ur_result_t UR_APICALL
urTearDown(
    void *pParams ///< [in] ignored
);

UR_APIEXPORT ur_result_t UR_APICALL
urPlatformGet(
    uint32_t NumEntries,               ///< [in] room in the array
    ur_platform_handle_t *phPlatforms, ///< [out][optional][range(0,
                                       ///< NumEntries)] the platforms
    uint32_t *pNumPlatforms            ///< [out][optional] how many there are
);

UR_APIEXPORT ur_result_t UR_APICALL
urPlatformGetLastError(
    ur_platform_handle_t hPlatform, ///< [in] whose error
    const char **ppMessage,         ///< [out] its text
    int32_t *pError                 ///< [out] its code
);

UR_APIEXPORT ur_result_t UR_APICALL
urDeviceGet(
    ur_platform_handle_t hPlatform, ///< [in] whose devices
    ur_device_type_t DeviceType,    ///< [in] which of them
    uint32_t NumEntries,            ///< [in] room in the array
    ur_device_handle_t *phDevices,  ///< [out][optional][range(0, NumEntries)] the devices
    uint32_t *pNumDevices           ///< [out][optional] how many there are
);

UR_APIEXPORT ur_result_t UR_APICALL
urDeviceGetInfo(
    ur_device_handle_t hDevice, ///< [in] whom to ask
    ur_device_info_t propName,  ///< [in] the question
    size_t propSize,            ///< [in] room for the answer
    void *pPropValue,           ///< [out][optional][typename(propName, propSize)] the answer
    size_t *pPropSizeRet        ///< [out][optional] its size
);

UR_APIEXPORT ur_result_t UR_APICALL
urContextCreate(
    uint32_t DeviceCount,                ///< [in] how many devices
    const ur_device_handle_t *phDevices, ///< [in][range(0, DeviceCount)] the devices
    ur_context_handle_t *phContext       ///< [out] the context
);

UR_APIEXPORT ur_result_t UR_APICALL
urContextRelease(
    ur_context_handle_t hContext ///< [in] the context
);

UR_APIEXPORT ur_result_t UR_APICALL
urQueueCreate(
    ur_context_handle_t hContext,             ///< [in] its context
    ur_device_handle_t hDevice,               ///< [in] its device
    const ur_queue_properties_t *pProperties, ///< [in][optional] its properties
    ur_queue_handle_t *phQueue                ///< [out] the queue
);

UR_APIEXPORT ur_result_t UR_APICALL
urQueueFinish(
    ur_queue_handle_t hQueue ///< [in] the queue
);

UR_APIEXPORT ur_result_t UR_APICALL
urQueueRelease(
    ur_queue_handle_t hQueue ///< [in] the queue
);

UR_APIEXPORT ur_result_t UR_APICALL
urUSMHostAlloc(
    ur_context_handle_t hContext, ///< [in] its context
    size_t size,                  ///< [in] its size
    void **ppMem                  ///< [out] the memory
);

UR_APIEXPORT ur_result_t UR_APICALL
urUSMFree(
    ur_context_handle_t hContext, ///< [in] its context
    void *pMem                    ///< [in] the memory
);

UR_APIEXPORT ur_result_t UR_APICALL
urKernelCreate(
    const char *pKernelName,     ///< [in] its name
    ur_kernel_handle_t *phKernel ///< [out] the kernel
);

UR_APIEXPORT ur_result_t UR_APICALL
urKernelRelease(
    ur_kernel_handle_t hKernel ///< [in] the kernel
);

UR_APIEXPORT ur_result_t UR_APICALL
urKernelSetArgPointer(
    ur_kernel_handle_t hKernel, ///< [in] the kernel
    uint32_t argIndex,          ///< [in] which argument
    const void *pArgValue       ///< [in][optional] where the pointer is
);

UR_APIEXPORT ur_result_t UR_APICALL
urEnqueueKernelLaunch(
    ur_queue_handle_t hQueue,  ///< [in] where it runs
    ur_kernel_handle_t hKernel ///< [in] the kernel
);

#endif
