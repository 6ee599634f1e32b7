// Usage: program CASE bug|ok
//
// The bug variant has one bug, on the line marked with the rule that must report it. The ok variant
// is correct, and exits 1 on an exception or a wrong result. A case without a mark is a correct
// program that could draw a false alarm.
#pragma once

#include <sycl/sycl.hpp>

#include <algorithm>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

constexpr size_t N = 1024;
constexpr size_t BYTES = N * sizeof(int);
const sycl::range<1> ALL{N};
using Id = sycl::id<1>;
using Host = std::vector<int>;

inline bool bug, failed;
inline std::map<std::string, void (*)(sycl::queue &)> cases;

// A case receives an out-of-order queue.
#define CASE(name)                                                                                 \
  void name(sycl::queue &);                                                                        \
  const bool name##_registered = cases.emplace(#name, name).second;                                \
  void name([[maybe_unused]] sycl::queue &q)

// Runs a statement that the runtime may refuse.
#define TRY(...)                                                                                   \
  try {                                                                                            \
    __VA_ARGS__;                                                                                   \
  } catch (const sycl::exception &e) {                                                             \
    std::fprintf(stderr, "case: %s\n", e.what());                                                  \
    failed = true;                                                                                 \
  }

inline void expect(bool good) { failed |= !good; }

inline void expect_all(const Host &h, int value) {
  expect(std::all_of(h.begin(), h.end(), [=](int x) { return x == value; }));
}

// The dependency that the bug variant forgets.
inline std::vector<sycl::event> only_if_ok(const sycl::event &e) {
  return bug ? std::vector<sycl::event>{} : std::vector<sycl::event>{e};
}

inline sycl::queue in_order(const sycl::queue &q) {
  return {q.get_context(), q.get_device(), sycl::property::queue::in_order{}};
}

// N device ints, all equal to `value` on return.
inline int *filled(sycl::queue &q, int value) {
  int *p = sycl::malloc_device<int>(N, q);
  q.fill(p, value, N).wait();
  return p;
}

inline void check_and_free(sycl::queue &q, int *p, int value) {
  Host h(N);
  q.wait();
  q.memcpy(h.data(), p, BYTES).wait();
  expect_all(h, value);
  sycl::free(p, q);
}

int main(int, char **argv) {
  bug = std::string(argv[2]) == "bug";
  TRY(sycl::queue q; cases.at(argv[1])(q); q.wait_and_throw());
  return failed && !bug;
}
