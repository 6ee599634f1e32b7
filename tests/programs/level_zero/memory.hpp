// Allocations and virtual memory.
#pragma once

#include "devices.hpp"

#include <map>
#include <sys/mman.h>
#include <unistd.h>

constexpr size_t PAGE = 64 << 10;

struct Allocation {
  char *start;
  size_t size;
  ze_memory_type_t type;
  ze_device_handle_t device;
  uint64_t id;
};

// The engine's mutex guards both. Pending commands may still use what is retired.
inline auto &allocations = *new std::map<const void *, Allocation>;
inline auto &retired = *new std::vector<Allocation>;

// A spare page at each end keeps a test's overrun off its neighbours.
inline char *reserve(size_t size, size_t alignment, int protection) {
  int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
  char *mapped = (char *)mmap(nullptr, size + alignment + 2 * PAGE, protection, flags, -1, 0);
  return mapped == MAP_FAILED ? nullptr : mapped + PAGE + -uintptr_t(mapped + PAGE) % alignment;
}

inline ze_result_t allocate(ze_memory_type_t type, size_t size, size_t alignment,
                            ze_device_handle_t device, void **made) {
  static uint64_t count;
  if (!size || size > MAX_ALLOCATION)
    return ZE_RESULT_ERROR_UNSUPPORTED_SIZE;
  if (!(*made = reserve(size, std::max(alignment, PAGE), PROT_READ | PROT_WRITE)))
    return ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;
  LOCK_ENGINE;
  return allocations[*made] = {(char *)*made, size, type, device, ++count}, OK;
}

inline ze_result_t free_memory(ze_context_handle_t, void *pointer) {
  LOCK_ENGINE;
  auto freed = allocations.extract(pointer);
  if (!freed)
    return ZE_RESULT_ERROR_INVALID_ARGUMENT;
  retired.push_back(freed.mapped());
  for (; engine().is_idle() && !retired.empty(); retired.pop_back())
    madvise(retired.back().start, retired.back().size, MADV_DONTNEED);
  return OK;
}

inline Allocation allocation_at(const void *pointer) {
  LOCK_ENGINE;
  auto after = allocations.upper_bound(pointer);
  Allocation found = after == allocations.begin() ? Allocation{} : std::prev(after)->second;
  return pointer < found.start + found.size ? found : Allocation{};
}

TABLE(Mem, mem) {
  table.pfnAllocHost = [](auto, auto, size_t size, size_t alignment, void **made) {
    return allocate(ZE_MEMORY_TYPE_HOST, size, alignment, nullptr, made);
  };
  table.pfnAllocDevice = [](auto, auto, auto... rest) {
    return allocate(ZE_MEMORY_TYPE_DEVICE, rest...);
  };
  table.pfnAllocShared = [](auto, auto, auto, auto... rest) {
    return allocate(ZE_MEMORY_TYPE_SHARED, rest...);
  };
  table.pfnFree = free_memory;
  table.pfnFreeExt = [](auto context, auto, void *pointer) {
    return free_memory(context, pointer);
  };
  table.pfnGetAllocProperties = [](auto, const void *pointer, auto *properties, auto *device) {
    Allocation found = allocation_at(pointer);
    properties->type = found.type, properties->id = found.id, properties->pageSize = PAGE;
    return device ? (*device = found.device, OK) : OK;
  };
  table.pfnGetAddressRange = [](auto, const void *pointer, void **start, size_t *size) {
    Allocation found = allocation_at(pointer);
    if (start)
      *start = found.start;
    if (size)
      *size = found.size;
    return found.start ? OK : ZE_RESULT_ERROR_INVALID_ARGUMENT;
  };
}

struct _ze_physical_mem_handle_t {
  int file;
  ~_ze_physical_mem_handle_t() { close(file); }
};

TABLE(PhysicalMem, physical_mem) {
  table.pfnCreate = [](auto, auto, auto *description, auto *made) {
    *made = new _ze_physical_mem_handle_t{memfd_create("physical", MFD_CLOEXEC)};
    return ftruncate((*made)->file, description->size) ? ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY : OK;
  };
  table.pfnDestroy = [](auto, auto memory) { return destroy(memory); };
}

// Every page can be read and written, so that a test's bug does not end it.
inline ze_result_t place(const void *start, size_t size, int flags, int file, size_t offset) {
  void *placed = mmap((void *)start, size, PROT_READ | PROT_WRITE, MAP_FIXED | flags, file, offset);
  return placed == start ? OK : ZE_RESULT_ERROR_INVALID_ARGUMENT;
}

TABLE(VirtualMem, virtual_mem) {
  table.pfnQueryPageSize = [](auto, auto, size_t, size_t *size) { return *size = PAGE, OK; };
  table.pfnReserve = [](auto, auto, size_t size, void **start) {
    return allocate(ZE_MEMORY_TYPE_DEVICE, size, PAGE, &devices[0], start);
  };
  table.pfnFree = [](auto context, auto *start, size_t) {
    return free_memory(context, (void *)start);
  };
  table.pfnMap = [](auto, auto *start, size_t size, auto memory, size_t offset, auto) {
    return place(start, size, MAP_SHARED, memory->file, offset);
  };
  table.pfnUnmap = [](auto, auto *start, size_t size) {
    return place(start, size, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  };
  table.pfnSetAccessAttribute = succeed;
}
