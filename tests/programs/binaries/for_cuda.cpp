// Kernels whose PTX is given to a Scenario. Each takes one struct, and is never run.
#include <sycl/sycl.hpp>

struct Given {
  int *rows[2];
  int count, row;
  char name[80]; // which makes it large enough to be copied in a loop
};
using Item = sycl::nd_item<1>;

int main() {
  sycl::queue q;
  Given g{};
  const sycl::nd_range<1> range{1, 1};
  q.parallel_for<class Each>(sycl::range<1>{1}, [=](sycl::id<1> i) { g.rows[0][i] = 1; });
  q.parallel_for<class Strided>(range, [=](Item item) {
    for (int i = item.get_global_id(0); i < g.count; i += item.get_global_range(0))
      g.rows[0][i] = g.rows[1][i / 3];
  });
  q.parallel_for<class Chosen>(range, [=](Item item) { g.rows[g.row][item.get_global_id(0)] = 1; });
  q.parallel_for<class Counted>(range, [=](Item) {
    using Counter = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::device>;
    Counter{g.rows[0][g.count]} += 1;
  });
}
