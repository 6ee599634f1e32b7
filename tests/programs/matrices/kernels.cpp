// Kernels with joint matrices. Only their SPIR-V is used, since SYCL launches none without AMX.
#include <sycl/sycl.hpp>

using namespace sycl::ext::oneapi::experimental::matrix;
using sycl::sub_group;

template <class T> auto global(T *pointer) {
  using namespace sycl::access;
  return sycl::address_space_cast<address_space::global_space, decorated::no>(pointer);
}

template <class Name, class Kernel> void launch(sycl::queue &q, Kernel kernel) {
  q.parallel_for<Name>(sycl::nd_range<1>(32, 16),
                       [=](sycl::nd_item<1> it) [[sycl::reqd_sub_group_size(16)]] { kernel(it); });
}

void launch_all(sycl::queue &q, int *in, int *out, int stride, int step) {
  launch<class moves>(q, [=](sycl::nd_item<1> it) {
    const auto group = it.get_sub_group();
    joint_matrix<sub_group, int, use::accumulator, 8, 16> sums;
    joint_matrix_load(group, sums, global(in), stride, layout::row_major);
    int *to = out + step * it.get_group(0);
    joint_matrix_store(group, sums, global(to), stride, layout::row_major);
  });
  launch<class multiplies>(q, [=](sycl::nd_item<1> it) {
    const auto group = it.get_sub_group();
    const auto bytes = global(reinterpret_cast<int8_t *>(in));
    joint_matrix<sub_group, int8_t, use::a, 8, 32, layout::col_major> a;
    joint_matrix<sub_group, int8_t, use::b, 32, 16, layout::ext_intel_packed> b;
    joint_matrix<sub_group, int, use::accumulator, 8, 16> sums;
    joint_matrix_fill(group, sums, 0);
    joint_matrix_load(group, a, bytes, stride);
    joint_matrix_load(group, b, bytes, 4 * stride);
    joint_matrix_mad(group, sums, a, b, sums);
    joint_matrix_store(group, sums, global(out + step), stride, layout::row_major);
  });
}

int main() {}
