// What a program keeps until it exits, and what it loses beside that.
#include "harness.hpp"

#include <memory>
#include <set>
#include <unordered_map>

class Cached;

// As in a tensor library, the allocator has a destructor and its blocks do not.
struct Block {
  int *memory;
};
struct DeviceAllocator {
  std::set<Block *> idle;
};
static std::vector<std::unique_ptr<DeviceAllocator>> allocators;

static sycl::queue &default_queue(const sycl::queue &like) {
  static auto *queue = new sycl::queue(in_order(like));
  return *queue;
}

CASE(blocks_and_kernels_cached_until_exit) {
  sycl::queue &stream = default_queue(q);
  allocators.push_back(std::make_unique<DeviceAllocator>());
  for (int i = 0; i < 20; i++)
    allocators[0]->idle.insert(new Block{filled(stream, i)});

  static auto &kernels = *new std::unordered_map<std::string, sycl::kernel>;
  auto id = sycl::get_kernel_id<Cached>();
  auto bundle = sycl::get_kernel_bundle<sycl::bundle_state::executable>(q.get_context(), {id});
  kernels.emplace("set", bundle.get_kernel(id));

  // It is small, since the kernel's build has left stale pointers into the memory that it reuses.
  int *d = sycl::malloc_device<int>(1, stream); // usm-leak
  stream.parallel_for<Cached>(sycl::range<1>(1), [=](Id i) { d[i] = 1; }).wait();
  if (!bug)
    sycl::free(d, stream);
}

// Each queue's block points into itself, and at one address in sixteen resembles a node of a map.
CASE(many_queues_cached_until_exit) {
  static auto &queues = *new std::vector<sycl::queue>;
  for (size_t i = 0; i < 200; i++) {
    queues.push_back(in_order(q));
    static void *volatile spacer;
    spacer = new char[1000 + 16 * i];
  }
}

CASE(leak_sub_devices) {
  constexpr auto EQUALLY = sycl::info::partition_property::partition_equally;
  auto *parts = new auto(q.get_device().create_sub_devices<EQUALLY>(1)); // handle-leak
  if (!bug)
    delete parts;
}
