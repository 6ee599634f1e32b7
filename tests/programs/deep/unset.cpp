// Private variables that nothing has set.
#include "harness.hpp"

// Runs the kernel with a constant that says whether this is the bug variant.
template <class Kernel> void run_variant(sycl::queue &q, Kernel kernel) {
  if (bug)
    q.parallel_for(GROUPS, [=](Item it) { kernel(it.get_global_id(0), std::true_type()); });
  else
    q.parallel_for(GROUPS, [=](Item it) { kernel(it.get_global_id(0), std::false_type()); });
}

CASE(sum_has_no_first_value) {
  int *in = filled(q, 2), *out = filled(q, 0);
  run_variant(q, [=](size_t i, auto is_wrong) {
    int sum;
    if (!is_wrong)
      sum = 0;
    for (int k = 0; k < in[i]; k++)
      sum += in[k]; // unwritten-value
    out[i] = sum;
  });
  check_and_free(q, out, 4);
  wait_and_free(q, {in});
}

CASE(counter_has_no_first_value) {
  int *in = filled(q, 2), *out = filled(q, 0);
  run_variant(q, [=](size_t i, auto is_wrong) {
    int k;
    if (!is_wrong)
      k = 0;
    for (; k < in[i]; k++) // unwritten-value
      Atomic<>(out[i]) += 1;
  });
  check_and_free(q, out, 2);
  wait_and_free(q, {in});
}

struct Counts {
  int all[8];
  int &operator[](int at) { return all[at]; }
};

CASE(private_counts_are_not_cleared) {
  int *in = filled(q, 2), *out = filled(q, 0);
  run_variant(q, [=](size_t i, auto is_wrong) {
    Counts counts;
    if (!is_wrong)
      counts = {};
    for (int k = 0; k < in[i]; k++)
      counts[in[k]] += 3; // unwritten-value
    out[i] = counts[in[i]];
  });
  check_and_free(q, out, 6);
  wait_and_free(q, {in});
}

// An optimiser moves these tests out of their loops, and ahead of those that guard them.
CASE(unset_values_behind_a_flag) {
  int *in = counting(q), *out = filled(q, 0);
  q.parallel_for(GROUPS, [=](Item it) {
    const int i = it.get_global_id(0), kind = in[i] % 8;
    const bool has_limit = in[i] % 2;
    int limit, mode, best, sum = 0;
    bool is_odd, is_found = false;
    struct {
      bool has_value = false;
      int value;
    } seen;
    if (has_limit)
      limit = in[i / 2], mode = in[i / 4] % 8, is_odd = in[i / 8] % 2;
    for (int k = 0; k < in[4]; k++) {
      if (has_limit && limit > 3)
        out[i] += in[k];
      if (in[k] > kind && (!is_found || in[k] > best))
        best = in[k], is_found = true, seen.has_value = true, seen.value = k;
    }
    for (int k = 0; k < in[4] && has_limit && limit > 5; k++)
      out[i] += in[k + 1];
    if (has_limit && (mode == 1 || mode == 3 || mode == 6))
      sum += in[mode];
    if (kind == 0 || kind == 2 || kind == 4 || kind == 6 || is_odd)
      sum += in[kind];
    sum += (is_found ? best : 0) + (seen.has_value ? seen.value : 0);
    auto add = [&] { sum += has_limit ? limit : 0; };
    add();
    out[i] = sum + out[i] >= 0;
  });
  check_and_free(q, out, 1);
  wait_and_free(q, {in});
}
