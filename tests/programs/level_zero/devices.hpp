// The driver, its devices and their contexts.
#pragma once

#include "events.hpp"

struct _ze_driver_handle_t {};
struct _ze_device_handle_t {};
struct _ze_context_handle_t {};

inline _ze_driver_handle_t driver;
inline _ze_device_handle_t devices[8];
constexpr uint64_t MAX_ALLOCATION = 4ull << 30;
constexpr uint32_t MAX_GROUP = 1024;

inline ze_result_t list_drivers(uint32_t *count, ze_driver_handle_t *drivers) {
  return give_list(count, drivers, 1, [](auto &each, int) { each = &driver; });
}

TABLE(Global, global) {
  enum { INIT_DRIVERS = 1 };
  table.pfnInit = succeed;
  set_slot(&table, INIT_DRIVERS, list_drivers);
}

TABLE(Driver, driver) {
  table.pfnGet = list_drivers;
  table.pfnGetApiVersion = [](auto, auto *version) {
    return *version = ze_api_version_t(ZE_MAKE_VERSION(1, 6)), OK;
  };
  table.pfnGetProperties = [](auto, auto *properties) {
    return properties->driverVersion = 1 << 24 | 6 << 16 | 35000, OK;
  };
  table.pfnGetExtensionProperties = [](auto, auto *count, auto *extensions) {
    static const char *names[] = {ZE_GLOBAL_OFFSET_EXP_NAME, ZE_MODULE_PROGRAM_EXP_NAME,
                                  "ZE_experimental_event_pool_counter_based",
                                  "ZE_experimental_immediate_command_list_append"};
    return give_list(count, extensions, std::size(names), [](auto &each, int i) {
      std::strcpy(each.name, names[i]);
      each.version = ZE_MAKE_VERSION(1, 0);
    });
  };
  table.pfnGetExtensionFunctionAddress = [](auto, const char *name, void **function) {
    *function = nullptr;
    if (name == std::string("zexCounterBasedEventCreate"))
      *function = (void *)+[](void *, void *, void *, void *, uint64_t, void *, Event **made) {
        return *made = new_event(true), OK;
      };
    if (name == std::string("zexCounterBasedEventCreate2"))
      *function =
          (void *)+[](void *, void *, void *, Event **made) { return *made = new_event(true), OK; };
    return *function ? OK : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
}

inline ze_result_t describe_device(ze_device_handle_t device, ze_device_properties_t *properties) {
  enum { IP_VERSION = 0x1000f, PONTE_VECCHIO = 0x030f0007, BATTLEMAGE = 0x05004000 };
  struct IpVersion : ze_base_properties_t {
    uint32_t version;
  };
  bool is_new = setting("MOCK_IS_NEW");
  if (auto *ip = static_cast<IpVersion *>(chained(properties, IP_VERSION)))
    ip->version = is_new ? BATTLEMAGE : PONTE_VECCHIO;
  auto &p = *properties = {properties->stype, properties->pNext, ZE_DEVICE_TYPE_GPU};
  p.vendorId = 0x8086, p.deviceId = is_new ? 0xe20b : 0x0bd5;
  p.uuid.id[0] = 1 + (device - devices);
  p.maxMemAllocSize = MAX_ALLOCATION;
  p.coreClockRate = 1000;
  p.numSlices = p.numSubslicesPerSlice = 1, p.numEUsPerSubslice = p.numThreadsPerEU = 8;
  p.physicalEUSimdWidth = 16;
  // The resolution is in nanoseconds per tick before version 1.2, and then in ticks per second.
  p.timerResolution = p.stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES ? 1 : 1'000'000'000;
  p.timestampValidBits = p.kernelTimestampValidBits = 64;
  return std::strcpy(p.name, "Mock GPU"), OK;
}

TABLE(Device, device) {
  enum { GET_ROOT_DEVICE = 18 };
  table.pfnGet = [](auto, auto *count, auto *found) {
    int total = std::clamp<int>(setting("MOCK_DEVICES"), 1, std::size(devices));
    return give_list(count, found, total, [](auto &each, int i) { each = &devices[i]; });
  };
  table.pfnGetSubDevices = [](auto, auto *count, auto *) { return *count = 0, OK; };
  set_slot(&table, GET_ROOT_DEVICE, +[](void *, void **root) { return *root = nullptr, OK; });
  table.pfnGetProperties = describe_device;
  table.pfnGetComputeProperties = [](auto, auto *p) {
    p->maxTotalGroupSize = p->maxGroupSizeX = p->maxGroupSizeY = p->maxGroupSizeZ = MAX_GROUP;
    p->maxGroupCountX = p->maxGroupCountY = p->maxGroupCountZ = UINT32_MAX;
    p->maxSharedLocalMemory = 32 << 10;
    p->numSubGroupSizes = 2, p->subGroupSizes[0] = 16, p->subGroupSizes[1] = 32;
    return OK;
  };
  table.pfnGetModuleProperties = [](auto, auto *p) {
    p->spirvVersionSupported = ZE_MAKE_VERSION(1, 4);
    p->flags = ZE_DEVICE_MODULE_FLAG_FP16 | ZE_DEVICE_MODULE_FLAG_FP64 |
               ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS;
    p->fp16flags = p->fp32flags = p->fp64flags = 2 * ZE_DEVICE_FP_FLAG_FMA - 1;
    return p->maxArgumentsSize = 2048, OK;
  };
  // One engine does everything, and a second only copies.
  table.pfnGetCommandQueueGroupProperties = [](auto, auto *count, auto *groups) {
    return give_list(count, groups, 2, [](auto &group, bool only_copies) {
      group.flags = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY |
                    (only_copies ? 0 : ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE);
      group.maxMemoryFillPatternSize = only_copies ? 4 : 128;
      group.numQueues = 1;
    });
  };
  table.pfnGetMemoryProperties = [](auto, auto *count, auto *memories) {
    return give_list(count, memories, 1, [](auto &memory, int) {
      memory.totalSize = 2 * MAX_ALLOCATION;
      memory.maxBusWidth = 64, memory.maxClockRate = 1000;
    });
  };
  table.pfnGetMemoryAccessProperties = [](auto, auto *p) {
    p->hostAllocCapabilities = p->deviceAllocCapabilities = p->sharedSingleDeviceAllocCapabilities =
        ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    return OK;
  };
  table.pfnGetCacheProperties = [](auto, auto *count, auto *caches) {
    return give_list(count, caches, 1, [](auto &cache, int) { cache.cacheSize = 1 << 20; });
  };
  table.pfnCanAccessPeer = [](auto device, auto peer, auto *can) {
    return *can = device == peer || std::max(device, peer) == &devices[1], OK;
  };
  table.pfnGetP2PProperties = [](auto device, auto peer, auto *p) {
    bool can = std::max(device, peer) == &devices[1];
    return p->flags = can ? ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS : 0, OK;
  };
  table.pfnGetGlobalTimestamps = [](auto, auto *host, auto *device) {
    return *host = *device = now(), OK;
  };
  table.pfnGetImageProperties = succeed;
  table.pfnPciGetPropertiesExt = succeed;
  table.pfnGetStatus = succeed;
}

TABLE(Context, context) {
  table.pfnCreate = [](auto, auto, auto *made) { return *made = new _ze_context_handle_t, OK; };
  table.pfnDestroy = destroy;
  table.pfnGetStatus = succeed;
  table.pfnMakeMemoryResident = succeed;
  table.pfnEvictMemory = succeed;
}
