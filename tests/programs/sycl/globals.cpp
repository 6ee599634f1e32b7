// A device_global has a program to itself. SYCL 2025.3 can release the wrong event if a program
// that holds one launches a second kernel while its set-up is half done.
#include "harness.hpp"

sycl::ext::oneapi::experimental::device_global<int[4]> counters;

CASE(device_globals) {
  int in[4] = {1, 2, 3, 4}, back[4] = {};
  q.copy(in, counters).wait();
  q.single_task([] { counters[3] += 1; }).wait();
  q.copy(counters, back).wait();
  expect(back[3] == 5);
}
