// Usage: paths careless|careful. Only the careful one cleans up after a failure.
#include <sycl/sycl.hpp>

#include <cstdio>

int main(int, char **argv) {
  bool is_careful = std::string(argv[1]) == "careful";
  sycl::queue q(sycl::property::queue::in_order{});
  std::vector<int *> blocks;
  try {
    for (int i = 0; i < 4; i++) {
      int *block = sycl::malloc_device<int>(256, q); // the allocation
      if (!block)
        throw std::runtime_error("no memory for block " + std::to_string(i));
      blocks.push_back(block);
    }
    q.memset(blocks[0], 0, 1024);
    q.wait();
  } catch (const std::exception &error) {
    std::printf("%s\n", error.what());
    if (!is_careful)
      return 0;
  }
  for (int *block : blocks)
    sycl::free(block, q);
}
