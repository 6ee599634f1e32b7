// Bugs whose findings tests/e2e/test_findings.py reads. The first argument chooses one.
#include "include/deep/library.hpp"

#include <string>
#include <sycl/sycl.hpp>

using Item = sycl::nd_item<1>;
struct View {
  int length, *data;
};

int main(int, char **words) {
  std::string bug = words[1];
  sycl::queue queue;
  int *first = sycl::malloc_shared<int>(1024, queue), *second = sycl::malloc_shared<int>(1024, queue);
  std::fill_n(first, 1024, 0), std::fill_n(second, 1024, 0);
  sycl::nd_range<1> groups(64, 16);

  if (bug == "two_stores")
    queue.parallel_for(groups, [=, total = reinterpret_cast<float *>(first)](Item item) {
      if (item.get_global_id(0) == 1)
        total[0] = 0.5f; // one store
      if (item.get_global_id(0) == 2)
        total[item.get_group(0)] = -2; // the other store
    });
  if (bug == "member")
    queue.parallel_for(groups, [first, view = View{1000, second}](Item item) {
      first[item.get_global_id(0)] = view.data[view.length + item.get_global_id(0)];
    });
  if (bug == "own_arrays")
    queue.submit([&](sycl::handler &handler) {
      sycl::local_accessor<int> tile(16, handler);
      handler.parallel_for(groups, [=](Item item) {
        int me = item.get_local_id(0), weights[4] = {me, 1, 2, me};
        tile[me] = weights[me];
        item.barrier();
        first[item.get_global_id(0)] = tile[me + 1];
      });
    });
  if (bug == "relaxed_flag")
    queue.parallel_for(groups, [=](Item item) {
      sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device> ready(*second);
      if (item.get_global_id(0) == 0) {
        first[0] = 42;
        ready.store(1);
      }
      item.barrier(sycl::access::fence_space::local_space);
      if (item.get_global_id(0) == 15 && ready.load())
        first[1] = first[0];
    });
  if (bug == "early_return" || bug == "short_loop")
    queue.parallel_for(groups, [=, count = bug == "early_return" ? 60 : 64](Item item) {
      int me = item.get_global_id(0);
      if (me >= count) // the early return
        return;
      for (int round = first[0]; round < 2 + me % 16 / 8 * (count / 64); round++) { // the loop
        second[me] += round;
        sycl::group_barrier(item.get_group()); // the barrier
      }
    });
  if (bug == "host_task") {
    queue.parallel_for(1024, [=](auto i) { first[i] = 3; });
    queue.submit([&](sycl::handler &handler) { handler.host_task([=] { first[5]++; }); });
  }
  if (bug == "two_arguments") {
    queue.parallel_for(groups, [=](Item item) {
      first[item.get_global_id(0)] = 1;
      second[item.get_global_id(0)] = 2;
    });
    queue.parallel_for(groups, [=](Item item) {
      first[item.get_global_id(0)] += 1;
      second[item.get_global_id(0)] += 1;
    });
  }
  if (bug == "header_library")
    library::copy<14>(queue, first + 1, second); // the user's line
  if (bug == "host_read") {
    queue.parallel_for(1024, [=](auto i) { first[i] = 2; });
    printf("%d\n", first[600]); // the early read
  }
  queue.wait();
  sycl::free(first, queue), sycl::free(second, queue);
}
