// Queues and command lists, and the commands that go into them.
#pragma once

#include "events.hpp"
#include "kernels.hpp"

struct Command {
  std::function<void()> work;
  Event *signal;
  std::vector<Event *> waits;
  bool is_barrier;
};

// Commands that have been submitted. Unless they are in order, only barriers separate them.
struct Stream {
  bool is_in_order;
  FlagPointer barrier = std::make_shared<Flag>(Flag{true});
  std::vector<FlagPointer> since_barrier;

  void submit(const Command &command) {
    LOCK_ENGINE;
    FlagPointer end = std::make_shared<Flag>();
    Task task{command.work, {barrier}, {end}};
    for (Event *event : command.waits)
      task.waits.push_back(event->flag);
    if (command.signal && command.signal->is_counter_based)
      command.signal->flag = end;
    else if (command.signal)
      task.sets.push_back(command.signal->flag);
    if (is_in_order || command.is_barrier) {
      task.waits.insert(task.waits.end(), since_barrier.begin(), since_barrier.end());
      barrier = end, since_barrier.clear();
    } else {
      since_barrier.push_back(end);
    }
    engine().add(std::move(task));
  }

  ze_result_t finish(uint64_t timeout) {
    std::unique_lock lock(engine().mutex);
    std::vector<FlagPointer> ends = since_barrier;
    ends.push_back(barrier);
    lock.unlock();
    return engine().wait(ends, timeout);
  }
};

struct _ze_command_queue_handle_t : Stream {};
struct _ze_command_list_handle_t : Stream {
  bool is_immediate, is_synchronous;
  std::vector<Command> recorded;
};
using List = _ze_command_list_handle_t;

// The last three parameters of most commands.
#define EVENTS Event *signal, uint32_t wait_count, Event **waits
#define WORK(...)                                                                                  \
  Command { __VA_ARGS__, signal, {waits, waits + wait_count}, false }

inline Command barrier(EVENTS, std::function<void()> work = [] {}) {
  return {work, signal, {waits, waits + wait_count}, true};
}

inline ze_result_t append(List *list, const Command &command) {
  list->is_immediate ? list->submit(command) : list->recorded.push_back(command);
  return list->is_synchronous ? list->finish(UINT64_MAX) : OK;
}

inline ze_result_t replay(Stream *stream, uint32_t count, List **lists, EVENTS) {
  stream->submit(barrier(nullptr, wait_count, waits));
  for (List *list : std::vector(lists, lists + count))
    for (Command command : list->recorded)
      command.is_barrier |= list->is_in_order, stream->submit(command);
  return stream->submit(barrier(signal, 0, nullptr)), OK;
}

inline size_t place_in(const ze_copy_region_t &region, size_t y, size_t z, size_t row,
                       size_t slice) {
  return region.originX + (region.originY + y) * row + (region.originZ + z) * slice;
}

inline ze_result_t copy_region(List *list, void *target, const ze_copy_region_t *target_region,
                               uint32_t target_row, uint32_t target_slice, const void *source,
                               const ze_copy_region_t *source_region, uint32_t source_row,
                               uint32_t source_slice, EVENTS) {
  auto copy = [=, to = *target_region, from = *source_region] {
    for (size_t z = 0; z < std::max(to.depth, 1u); z++)
      for (size_t y = 0; y < to.height; y++)
        std::memmove((char *)target + place_in(to, y, z, target_row, target_slice),
                     (char *)source + place_in(from, y, z, source_row, source_slice), to.width);
  };
  return append(list, WORK(copy));
}

inline void fill_with_commands(ze_command_list_dditable_t &table) {
  table.pfnAppendBarrier = [](List *list, EVENTS) {
    return append(list, barrier(signal, wait_count, waits));
  };
  table.pfnAppendSignalEvent = [](List *list, Event *event) {
    return append(list, barrier(event, 0, nullptr));
  };
  table.pfnAppendWaitOnEvents = [](List *list, uint32_t count, Event **events) {
    return append(list, barrier(nullptr, count, events));
  };
  table.pfnAppendEventReset = [](List *list, Event *event) {
    return append(list, barrier(nullptr, 0, nullptr, [=] { reset_event(event); }));
  };
  table.pfnAppendWriteGlobalTimestamp = [](List *list, uint64_t *time, EVENTS) {
    return append(list, barrier(signal, wait_count, waits, [=] { *time = now(); }));
  };
  table.pfnAppendQueryKernelTimestamps = [](List *list, uint32_t count, Event **timed, void *out,
                                            const size_t *, EVENTS) {
    auto write = [out, events = std::vector(timed, timed + count)] {
      for (size_t i = 0; i < events.size(); i++)
        static_cast<ze_kernel_timestamp_result_t *>(out)[i] = times_of(*flag_of(events[i]));
    };
    return append(list, barrier(signal, wait_count, waits, write));
  };
  table.pfnAppendMemoryCopy = [](List *list, void *to, const void *from, size_t size, EVENTS) {
    return append(list, WORK([=] { std::memmove(to, from, size); }));
  };
  table.pfnAppendMemoryCopyRegion = copy_region;
  table.pfnAppendMemoryFill = [](List *list, void *to, const void *pattern, size_t pattern_size,
                                 size_t size, EVENTS) {
    auto fill = [=, bytes = std::string((const char *)pattern, pattern_size)] {
      for (size_t at = 0; at < size; at += pattern_size)
        bytes.copy((char *)to + at, size - at);
    };
    return append(list, WORK(fill));
  };
  table.pfnAppendLaunchKernel = [](List *list, Kernel *kernel, auto *groups, EVENTS) {
    return append(list, WORK(kernel->launch(*groups)));
  };
  table.pfnAppendMemoryPrefetch = succeed;
  table.pfnAppendMemAdvise = succeed;
}

TABLE(CommandList, command_list) {
  enum { HOST_SYNCHRONIZE = 28, IS_IMMEDIATE = 33 };
  enum { QUEUE_IS_IN_ORDER = 1 << 1, LIST_IS_IN_ORDER = 1 << 3 };
  table.pfnCreate = [](auto, auto, auto *description, List **made) {
    return *made = new List{{bool(description->flags & LIST_IS_IN_ORDER)}, false, false}, OK;
  };
  table.pfnCreateImmediate = [](auto, auto, auto *description, List **made) {
    bool is_synchronous = description->mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    *made = new List{{bool(description->flags & QUEUE_IS_IN_ORDER)}, true, is_synchronous};
    return OK;
  };
  table.pfnDestroy = destroy;
  table.pfnClose = succeed;
  table.pfnReset = [](List *list) { return list->recorded.clear(), OK; };
  set_slot(
      &table, HOST_SYNCHRONIZE,
      +[](List *list, uint64_t timeout) { return list->finish(timeout); });
  set_slot(
      &table, IS_IMMEDIATE,
      +[](List *list, ze_bool_t *is) { return *is = list->is_immediate, OK; });
  fill_with_commands(table);
}

extern "C" __attribute__((visibility("default"))) ze_result_t
command_list_extensions(ze_api_version_t, void *table) asm("zeGetCommandListExpProcAddrTable");
ze_result_t command_list_extensions(ze_api_version_t, void *table) {
  enum { APPEND_COMMAND_LISTS = 1 };
  return set_slot(table, APPEND_COMMAND_LISTS, replay), OK;
}

TABLE(CommandQueue, command_queue) {
  table.pfnCreate = [](auto, auto, auto, auto *made) {
    return *made = new _ze_command_queue_handle_t{{false}}, OK;
  };
  table.pfnDestroy = destroy;
  table.pfnExecuteCommandLists = [](auto queue, uint32_t count, List **lists, auto fence) {
    return replay(queue, count, lists, fence, 0, nullptr);
  };
  table.pfnSynchronize = [](auto queue, uint64_t timeout) { return queue->finish(timeout); };
}
