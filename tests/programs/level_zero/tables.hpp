// What the tables of functions share.
#pragma once

#include <level_zero/ze_ddi.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <string>
#include <vector>

constexpr ze_result_t OK = ZE_RESULT_SUCCESS;

const auto succeed = [](auto...) { return OK; };
const auto destroy = [](auto handle) { return delete handle, OK; };
inline ze_result_t unsupported() { return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE; }

// Exports a table. The body sets its functions, and the rest are unsupported.
#define TABLE(Name, name)                                                                          \
  static void fill(ze_##name##_dditable_t &table);                                                 \
  extern "C" ze_result_t zeGet##Name##ProcAddrTable(ze_api_version_t,                              \
                                                    ze_##name##_dditable_t *table) {               \
    std::fill_n(reinterpret_cast<ze_result_t (**)()>(table), sizeof *table / sizeof(void *),       \
                unsupported);                                                                      \
    return fill(*table), OK;                                                                       \
  }                                                                                                \
  static void fill([[maybe_unused]] ze_##name##_dditable_t &table)

// Debian's headers are older than the loader, so later functions are set by their position.
template <class Function> void set_slot(void *table, int position, Function *function) {
  static_cast<Function **>(table)[position] = function;
}

inline int setting(const char *name) { return std::atoi(std::getenv(name) ?: "0"); }

// The member of a chain of structures that has this type, if any.
inline void *chained(const void *first, int type) {
  auto *each = static_cast<ze_base_properties_t *>(const_cast<void *>(first));
  while (each && each->stype != type)
    each = static_cast<ze_base_properties_t *>(each->pNext);
  return each;
}

// A list is asked for twice: for its length, and then for that many items.
template <class Item, class Fill>
ze_result_t give_list(uint32_t *count, Item *items, uint32_t length, Fill fill) {
  bool wants_items = items && *count;
  *count = wants_items ? std::min(*count, length) : length;
  for (uint32_t i = 0; wants_items && i < *count; i++)
    fill(items[i], i);
  return OK;
}

inline ze_result_t give_bytes(size_t *size, void *out, const std::string &bytes) {
  if (out)
    std::memcpy(out, bytes.data(), bytes.size());
  return *size = bytes.size(), OK;
}
