// Correct programs that take SYCL objects to OpenCL and back.
#include "harness.hpp"

#include <sycl/backend/opencl.hpp>

constexpr auto CL = sycl::backend::opencl;
class Nothing;

static void use(sycl::queue q) { check_and_free(q, filled(q, 4), 4); }

CASE(context_and_device) {
  auto device = sycl::make_device<CL>(sycl::get_native<CL>(q.get_device()));
  use({sycl::make_context<CL>(sycl::get_native<CL>(q.get_context())), device});
}

CASE(wrapped_queue) {
  use(sycl::make_queue<CL>(sycl::get_native<CL>(q), q.get_context()));
}

CASE(wrapped_event) {
  int *d = sycl::malloc_device<int>(N, q);
  auto natives = sycl::get_native<CL>(q.fill(d, 1, N));
  q.fill(d, 2, N, sycl::make_event<CL>(natives, q.get_context()));
  check_and_free(q, d, 2);
}

CASE(kernel_and_bundle) {
  constexpr auto READY = sycl::bundle_state::executable;
  q.single_task<Nothing>([] {}).wait();
  auto id = sycl::get_kernel_id<Nothing>();
  auto bundle = sycl::get_kernel_bundle<READY>(q.get_context(), {id});
  sycl::make_kernel_bundle<CL, READY>(sycl::get_native<CL>(bundle)[0], q.get_context());
  auto kernel = sycl::make_kernel<CL>(sycl::get_native<CL>(bundle.get_kernel(id)), q.get_context());
  q.submit([&](sycl::handler &cgh) { cgh.single_task(kernel); }).wait();
}

CASE(buffer_in_a_host_task) {
  Host h(N, 6);
  sycl::buffer<int> buffer{h.data(), ALL};
  cl_mem native = nullptr;
  q.submit([&](sycl::handler &cgh) {
     sycl::accessor a{buffer, cgh, sycl::read_only};
     cgh.host_task([&, a](sycl::interop_handle handle) { native = handle.get_native_mem<CL>(a)[0]; });
   }).wait();
  auto again = sycl::make_buffer<CL, int>(native, q.get_context());
  expect(sycl::host_accessor{again, sycl::read_only}[0] == 6);
}
