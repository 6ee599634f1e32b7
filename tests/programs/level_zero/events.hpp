// Events and fences.
#pragma once

#include "engine.hpp"

// A plain event stays signalled until it is reset. A counter-based one is never reset: it stands
// for the last command that was to signal it.
struct _ze_event_handle_t {
  bool is_counter_based;
  FlagPointer flag;
};
using Event = _ze_event_handle_t;
struct _ze_fence_handle_t : Event {};
struct _ze_event_pool_handle_t {
  bool is_counter_based;
};

inline Event *new_event(bool is_counter_based) {
  return new Event{is_counter_based, std::make_shared<Flag>(Flag{is_counter_based})};
}

inline FlagPointer flag_of(Event *event) {
  LOCK_ENGINE;
  return event->flag;
}

const auto wait_for_event = [](auto event, uint64_t timeout) {
  return engine().wait({flag_of(event)}, timeout);
};
const auto poll_event = [](auto event) { return wait_for_event(event, 0); };
const auto reset_event = [](auto event) {
  LOCK_ENGINE;
  if (!event->is_counter_based)
    *event->flag = {};
  return OK;
};

inline ze_kernel_timestamp_result_t times_of(const Flag &flag) {
  return {{flag.time - 1, flag.time}, {flag.time - 1, flag.time}};
}

TABLE(EventPool, event_pool) {
  table.pfnCreate = [](auto, auto *description, auto, auto, auto *made) {
    enum { COUNTER_BASED = 0x20014 };
    return *made = new _ze_event_pool_handle_t{chained(description, COUNTER_BASED) != nullptr}, OK;
  };
  table.pfnDestroy = destroy;
}

TABLE(Event, event) {
  table.pfnCreate = [](auto pool, auto, auto *made) {
    return *made = new_event(pool->is_counter_based), OK;
  };
  table.pfnDestroy = succeed; // a recorded list may still name it
  table.pfnHostSynchronize = wait_for_event;
  table.pfnQueryStatus = poll_event;
  table.pfnHostReset = reset_event;
  table.pfnHostSignal = [](auto event) {
    LOCK_ENGINE;
    return engine().set(*event->flag), OK;
  };
  table.pfnQueryKernelTimestamp = [](auto event, auto *times) {
    LOCK_ENGINE;
    return event->flag->is_set ? (*times = times_of(*event->flag), OK) : ZE_RESULT_NOT_READY;
  };
}

TABLE(Fence, fence) {
  table.pfnCreate = [](auto, auto *description, auto *made) {
    Flag flag{bool(description->flags & ZE_FENCE_FLAG_SIGNALED)};
    return *made = new _ze_fence_handle_t{{false, std::make_shared<Flag>(flag)}}, OK;
  };
  table.pfnDestroy = destroy;
  table.pfnHostSynchronize = wait_for_event;
  table.pfnQueryStatus = poll_event;
  table.pfnReset = reset_event;
}
