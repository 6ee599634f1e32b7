// A header library, whose work lies many frames below its caller.
#include <sycl/sycl.hpp>

namespace library {
template <int depth> void copy(sycl::queue &queue, const int *from, int *to) {
  if constexpr (depth)
    copy<depth - 1>(queue, from, to);
  else
    queue.parallel_for(1024, [=](auto i) { to[i] = from[i]; });
}
} // namespace library
