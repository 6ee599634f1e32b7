// Kernels that must draw the same findings, in whichever form they reach the runtime.
#include "../sycl/harness.hpp"

CASE(copy_beside_a_kernel) {
  int *d = filled(q, 0);
  Host h(N);
  sycl::event written = q.parallel_for(ALL, [=](Id i) { d[i] = 1; });
  q.memcpy(h.data(), d, BYTES, only_if_ok(written)).wait(); // data-race
  check_and_free(q, d, 1);
}

struct View {
  int rows, *data;
};

CASE(overrun_behind_a_struct) {
  View view{8 + bug, filled(q, 0)};
  q.parallel_for(sycl::nd_range<1>{N / 8, 32}, [=](sycl::nd_item<1> item) {
    for (int row = 0; row < view.rows; row++)
      view.data[row * N / 8 + item.get_global_id(0)] = 1; // kernel-out-of-bounds
  });
  check_and_free(q, view.data, 1);
}

constexpr sycl::specialization_id<bool> writes_back{true};

CASE(constant_turns_a_write_on) {
  int *in = filled(q, 1), *out = filled(q, 0);
  Host h(N);
  q.submit([&](sycl::handler &cgh) {
    cgh.set_specialization_constant<writes_back>(bug);
    cgh.parallel_for(ALL, [=](Id i, sycl::kernel_handler handler) {
      out[i] = in[i];
      if (handler.get_specialization_constant<writes_back>())
        in[i] = 0;
    });
  });
  q.memcpy(h.data(), in, BYTES).wait(); // data-race
  check_and_free(q, out, 1), sycl::free(in, q);
}
