// Memory and private variables that nothing has written.
#include "harness.hpp"

CASE(sum_into_fresh_memory) {
  int *sum = bug ? sycl::malloc_shared<int>(N, q) : filled(q, 0);
  q.parallel_for(ALL, [=](Id i) {
    sum[i] += 2; // unwritten-value
  });
  check_and_free(q, sum, 2);
}

CASE(last_element_decides_a_branch) {
  int *in = sycl::malloc_device<int>(N, q), *out = filled(q, 0);
  q.fill(in, 1, N - bug).wait();
  q.parallel_for(ALL, [=](Id i) {
    if (in[i] > 0) // unwritten-value
      Atomic<>(out[i]) += 1;
  });
  check_and_free(q, out, 1);
  wait_and_free(q, {in});
}

CASE(half_of_a_buffer_is_filled) {
  int *out = filled(q, 0);
  sycl::buffer<int> buffer(ALL);
  q.submit(
      [&](sycl::handler &h) { h.fill(sycl::accessor(buffer, h, sycl::range<1>{N >> bug}), 4); });
  q.submit([&](sycl::handler &h) {
    sycl::accessor in(buffer, h, sycl::read_only);
    h.parallel_for(ALL, [=](Id i) {
      out[i] = in[i] + 1; // unwritten-value
    });
  });
  check_and_free(q, out, 5);
}

CASE(fresh_index) {
  int *index = bug ? sycl::malloc_device<int>(N, q) : counting(q), *out = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) {
    out[index[i]] = 1; // unwritten-value
  });
  check_and_free(q, out, 1);
  wait_and_free(q, {index});
}

CASE(carried_by_a_copy_and_a_tile) {
  int *first = bug ? sycl::malloc_device<int>(N, q) : filled(q, 1);
  int *in = filled(q, 0), *out = filled(q, 0);
  q.copy(first, in, N).wait();
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    tile[it.get_local_id(0)] = in[it.get_global_id(0)]; // unwritten-value
    sycl::group_barrier(it.get_group());
    out[it.get_global_id(0)] = 3 * tile[it.get_local_id(0) ^ 1];
  });
  check_and_free(q, out, 3);
  wait_and_free(q, {first, in});
}

CASE(local_counter_is_not_cleared) {
  int *out = filled(q, 0);
  const bool clears = !bug;
  with_tile(q, 1, [=](Item it, Tile count) {
    if (clears && it.get_group().leader())
      count[0] = 0;
    sycl::group_barrier(it.get_group());
    Atomic<>(count[0]) += 1; // unwritten-value
    sycl::group_barrier(it.get_group());
    out[it.get_global_id(0)] = count[0];
  });
  check_and_free(q, out, GROUP);
}

CASE(kernel_filled_the_other_one) {
  int *in = filled(q, 0), *out = sycl::malloc_device<int>(N, q), *target = bug ? in : out;
  Host h(N);
  q.parallel_for(ALL, [=](Id i) { target[i] = 1; }).wait();
  q.copy(out, h.data(), N).wait(); // unwritten-download
  wait_and_free(q, {in, out});
}

CASE(garbage_that_is_thrown_away) {
  int *in = sycl::malloc_device<int>(N, q), *out = filled(q, 0), *known = counting(q);
  q.fill(in, 2, N / 2).wait();
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    const int i = it.get_global_id(0), me = it.get_local_id(0);
    tile[me] = in[i] * 3;
    const bool is_valid = known[i] < N / 2, is_large = tile[me] > 5;
    out[i] = ((is_valid & is_large) ? tile[me] : 6) + known[0] * in[i];
  });
  check_and_free(q, out, 6);
  wait_and_free(q, {in, known});
}

CASE(bit_fields_and_padding) {
  struct Flags {
    unsigned low : 3, high : 5;
    char tag;
    long value;
  };
  Flags *a = sycl::malloc_device<Flags>(N, q), *b = sycl::malloc_device<Flags>(N, q);
  int *out = filled(q, 0);
  q.parallel_for(ALL, [=](Id i) { a[i].low = 3, a[i].value = 4; }).wait();
  q.parallel_for(ALL, [=](Id i) { b[i] = a[i]; }).wait();
  q.parallel_for(ALL, [=](Id i) { out[i] = b[i].low + b[i].value; });
  check_and_free(q, out, 7);
  wait_and_free(q, {a, b});
}

CASE(every_byte_value_between_unwritten_ones) {
  auto *bytes = sycl::malloc_device<unsigned char>(16 * N, q);
  auto *from_host = sycl::malloc_shared<unsigned char>(N, q);
  int *out = filled(q, 0);
  for (size_t i = 0; i < N; i++)
    from_host[i] = i / 4;
  q.parallel_for(ALL, [=](Id i) { bytes[16 * i + i % 4] = i / 4; }).wait();
  q.parallel_for(ALL, [=](Id i) { out[i] = 1 + bytes[16 * i + i % 4] - from_host[i]; });
  check_and_free(q, out, 1);
  wait_and_free(q, {bytes, from_host});
}

CASE(written_by_a_host_task_and_an_async_copy) {
  int *in = sycl::malloc_shared<int>(N, q), *out = filled(q, 0);
  Host h(N);
  auto made =
      q.submit([&](sycl::handler &group) { group.host_task([=] { std::fill_n(in, N, 2); }); });
  q.copy(in, h.data(), N, made).wait();
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    using sycl::access::decorated;
    auto source =
        sycl::address_space_cast<sycl::access::address_space::global_space, decorated::yes>(in);
    it.wait_for(it.async_work_group_copy(tile.get_multi_ptr<decorated::yes>(), source, GROUP));
    out[it.get_global_id(0)] = tile[it.get_local_id(0)] + 1;
  });
  check_and_free(q, out, 3);
  wait_and_free(q, {in});
}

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
