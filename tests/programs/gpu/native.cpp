// Memory and modules that the program makes with Level Zero itself. $KERNEL names the SPIR-V of:
// kernel void k(global int *out, int value) { out[id] = value; }
#include "../sycl/harness.hpp"

#include <level_zero/ze_api.h>
#include <sycl/ext/oneapi/backend/level_zero.hpp>

#include <fstream>

constexpr auto ZE = sycl::backend::ext_oneapi_level_zero;
constexpr auto KEEP = sycl::ext::oneapi::level_zero::ownership::keep;
constexpr auto TRANSFER = sycl::ext::oneapi::level_zero::ownership::transfer;

static int *native_memory(sycl::queue &q) {
  ze_device_mem_alloc_desc_t description{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void *made;
  expect(!zeMemAllocDevice(sycl::get_native<ZE>(q.get_context()), &description, BYTES, 0,
                           sycl::get_native<ZE>(q.get_device()), &made));
  return static_cast<int *>(made);
}

// As Triton makes one.
static sycl::kernel native_kernel(sycl::queue &q) {
  std::ifstream file(std::getenv("KERNEL"));
  std::vector<uint8_t> code(std::istreambuf_iterator<char>(file), {});
  ze_module_desc_t of_module{ZE_STRUCTURE_TYPE_MODULE_DESC, nullptr, ZE_MODULE_FORMAT_IL_SPIRV,
                             code.size(), code.data()};
  ze_kernel_desc_t of_kernel{ZE_STRUCTURE_TYPE_KERNEL_DESC, nullptr, 0, "k"};
  ze_module_handle_t module;
  ze_kernel_handle_t kernel;
  expect(!zeModuleCreate(sycl::get_native<ZE>(q.get_context()),
                         sycl::get_native<ZE>(q.get_device()), &of_module, &module, nullptr));
  expect(!zeKernelCreate(module, &of_kernel, &kernel));
  auto bundle = sycl::make_kernel_bundle<ZE, sycl::bundle_state::executable>({module, TRANSFER},
                                                                             q.get_context());
  return sycl::make_kernel<ZE>({bundle, kernel, TRANSFER}, q.get_context());
}

CASE(imported_kernel_races) {
  int *d = filled(q, 0);
  Host h(N);
  sycl::kernel kernel = native_kernel(q);
  sycl::event written = q.submit([&](sycl::handler &cgh) {
    cgh.set_args(d, 7);
    cgh.parallel_for(sycl::nd_range<1>{N, 64}, kernel);
  });
  q.memcpy(h.data(), d, BYTES, only_if_ok(written)).wait(); // data-race
  check_and_free(q, d, 7);
}

CASE(native_memory_races) {
  int *d = native_memory(q);
  Host h(N);
  sycl::event written = q.parallel_for(ALL, [=](Id i) { d[i] = 3; });
  q.memcpy(h.data(), d, BYTES, only_if_ok(written)).wait(); // data-race
  q.wait();
  expect_all(h, 3);
  expect(!zeMemFree(sycl::get_native<ZE>(q.get_context()), d));
}

CASE(native_memory_as_a_buffer) {
  int *d = native_memory(q);
  {
    auto buffer = sycl::make_buffer<ZE, int>({d, KEEP}, q.get_context());
    q.submit([&](sycl::handler &cgh) {
      sycl::accessor a{buffer, cgh};
      cgh.parallel_for(ALL, [=](Id i) { a[i] = 5; });
    });
    expect(sycl::host_accessor{buffer}[N - 1] == 5);
  }
  expect(!zeMemFree(sycl::get_native<ZE>(q.get_context()), d));
}
