// Kernels that need more than their own code: variables, libraries and graphs.
#include "harness.hpp"

#include <cassert>

namespace extension = sycl::ext::oneapi::experimental;
using InImage = decltype(extension::properties(extension::device_image_scope));

extension::device_global<int[4]> counts;
extension::device_global<int[4], InImage> gains;

CASE(overrun_beside_an_assert) {
  int *index = counting(q), *d = filled(q, 0);
  index[N - 1] += bug;
  q.parallel_for(ALL, [=](Id i) {
    assert(index[i] >= 0);
    d[index[i]] = 1; // kernel-out-of-bounds
  });
  check_and_free(q, d, 1);
  wait_and_free(q, {index});
}

// The test of its "bug" variant expects the abort.
CASE(assert_fails) {
  int *index = counting(q);
  index[7] = bug ? -1 : 0;
  q.parallel_for(ALL, [=](Id i) { assert(index[i] >= 0); });
  wait_and_free(q, {index});
}

CASE(overrun_beside_a_stream_and_printf) {
  int *index = counting(q), *d = filled(q, 0);
  index[N - 1] += bug;
  q.submit([&](sycl::handler &h) {
    sycl::stream out(1024, 64, h);
    h.parallel_for(GROUPS, [=](Item it) {
      const size_t i = it.get_global_id(0);
      d[index[i]] = 1; // kernel-out-of-bounds
      if (i % 300 == 0)
        out << "item " << i << ' ' << 0.5f << sycl::endl;
      if (i == 1)
        extension::printf("printed %d\n", index[i]);
    });
  });
  check_and_free(q, d, 1);
  wait_and_free(q, {index});
}

CASE(index_past_a_device_global) {
  int *index = counting(q), back[4];
  index[3] += bug;
  for (int pass = 0; pass < 2; pass++) {
    q.single_task([=] {
      counts[index[3]] += 3; // kernel-out-of-bounds
    });
    q.wait();
  }
  q.copy(counts, back).wait();
  expect(back[3] == 6);
  wait_and_free(q, {index});
}

CASE(kernels_race_on_a_device_global) {
  int *result = counting(q);
  q.single_task([] { counts[0] = 1; }).wait();
  auto set = q.single_task([] { counts[1] = 7; });
  q.single_task(only_if_ok(set), [=] {
    *result = counts[1]; // data-race
  });
  q.wait();
  expect(*result == 7);
  wait_and_free(q, {result});
}

CASE(copy_races_with_a_kernel_on_a_variable_in_its_image) {
  int *result = counting(q), values[4] = {1, 2, 3, 4};
  auto copied = q.copy(values, gains);
  q.single_task(only_if_ok(copied), [=] {
    *result = gains[2]++; // data-race
  });
  q.wait();
  q.copy(gains, values).wait();
  expect(*result == 3 && values[2] == 4);
  wait_and_free(q, {result});
}

CASE(overrun_in_the_second_run_of_a_graph) {
  int *index = counting(q), *d = filled(q, 0);
  extension::command_graph graph(q);
  graph.add([&](sycl::handler &h) {
    h.parallel_for(ALL, [=](Id i) {
      d[index[i]] += 1; // kernel-out-of-bounds
    });
  });
  auto finished = graph.finalize();
  q.ext_oneapi_graph(finished).wait();
  index[N - 1] += bug;
  q.ext_oneapi_graph(finished).wait();
  check_and_free(q, d, 2);
  wait_and_free(q, {index});
}
