// Computes in doubles, with no code that asks whether the device has them.
#include <sycl/sycl.hpp>

int main() {
  sycl::queue q;
  double *value = sycl::malloc_shared<double>(1, q);
  *value = 1;
  q.single_task([=] { *value /= 3; }).wait(); // needs doubles
  sycl::free(value, q);
}
