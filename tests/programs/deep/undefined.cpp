// What SYCL leaves undefined in a kernel, and a CPU forgives.
#include "harness.hpp"

using sycl::memory_order, sycl::memory_scope;

CASE(vector_at_an_odd_element) {
  int *in = filled(q, 2), *out = filled(q, 0);
  const int start = bug ? 1 : 4;
  q.parallel_for(ALL, [=](Id i) {
    const sycl::int4 four = *reinterpret_cast<sycl::int4 *>(in + start); // misaligned-access
    out[i] = four[0] + four[1] + four[2] + four[3];
  });
  check_and_free(q, out, 8);
  wait_and_free(q, {in});
}

CASE(mean_of_no_values) {
  int *counts = counting(q), *out = filled(q, 0);
  const bool tests = !bug;
  q.parallel_for(ALL, [=](Id i) {
    out[i] = tests && !counts[i] ? 1 : i[0] / counts[i] & 1; // division-by-zero
  });
  check_and_free(q, out, 1);
  wait_and_free(q, {counts});
}

CASE(index_by_mad24) {
  int *out = filled(q, 0);
  const int row = bug ? 1 << 23 : 1 << 22;
  q.parallel_for(ALL, [=](Id i) {
    out[i] = sycl::mad24(row, 2, 5) - 2 * row; // mul24-out-of-range
  });
  check_and_free(q, out, 5);
}

CASE(bright_pixel) {
  int *in = filled(q, 200), *out = filled(q, 0);
  const float most = bug ? 1000 : 255;
  q.parallel_for(ALL, [=](Id i) {
    const float value = 1.5f * in[i];
    out[i] = value > most ? 255 : static_cast<unsigned char>(value); // conversion-out-of-range
  });
  check_and_free(q, out, 255);
  wait_and_free(q, {in});
}

CASE(reduction_for_a_wider_sub_group) {
  int *out = filled(q, 0);
  const unsigned parts = bug ? 1 : 2;
  q.parallel_for(GROUPS, [=](Item it) {
    const sycl::sub_group lanes = it.get_sub_group();
    int sum = 1, width = lanes.get_local_linear_range();
    for (unsigned step = width / parts; step; step /= 2)
      sum += sycl::shift_group_left(lanes, sum, step); // missing-lane
    out[it.get_global_id(0)] = sycl::group_broadcast(lanes, sum) / width;
  });
  check_and_free(q, out, 1);
}

CASE(return_ahead_of_a_shuffle) {
  int *out = filled(q, 1);
  const size_t count = bug ? N - 1 : N;
  q.parallel_for(GROUPS, [=](Item it) {
    const size_t i = it.get_global_id(0);
    if (i < count)
      out[i] = sycl::select_from_group(it.get_sub_group(), out[i], 0); // divergent-group-function
  });
  check_and_free(q, out, 1);
}

CASE(mask_of_each_lanes_own) {
  int *out = filled(q, 3);
  const size_t spread = bug ? 2 : 1;
  q.parallel_for(GROUPS, [=](Item it) {
    const size_t i = it.get_global_id(0), mask = i % spread;
    out[i] = sycl::permute_group_by_xor(it.get_sub_group(), out[i], mask); // non-uniform-argument
  });
  check_and_free(q, out, 3);
}

CASE(one_counter_for_all_groups) {
  int *sum = counting(q);
  const auto scope = bug ? memory_scope::work_group : memory_scope::device;
  q.parallel_for(GROUPS, [=](Item) {
     Atomic<>(*sum).fetch_add(1, memory_order::relaxed, scope); // narrow-scope
   }).wait();
  expect(*sum == N);
  wait_and_free(q, {sum});
}

CASE(local_counter_of_sub_group_scope) {
  int *out = filled(q, 0);
  const auto scope = bug ? memory_scope::sub_group : memory_scope::work_group;
  with_tile(q, 1, [=](Item it, Tile count) {
    count[0] = 0;
    sycl::group_barrier(it.get_group());
    if (it.get_sub_group().leader())
      Atomic<>(count[0]).fetch_or(1, memory_order::relaxed, scope); // narrow-scope
    sycl::group_barrier(it.get_group());
    out[it.get_global_id(0)] = count[0];
  });
  check_and_free(q, out, 1);
}

CASE(barrier_that_fences_only_the_sub_group) {
  int *out = filled(q, 0);
  const auto scope = bug ? memory_scope::sub_group : memory_scope::work_group;
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    tile[it.get_local_id(0)] = it.get_sub_group().get_local_linear_range() > 0;
    sycl::group_barrier(it.get_group(), scope);
    out[it.get_global_id(0)] = tile[GROUP - 1 - it.get_local_id(0)]; // work-item-race
  });
  check_and_free(q, out, 1);
}

CASE(lock_is_freed_without_a_release) {
  int *lock = filled(q, 0), *sum = counting(q);
  const auto order = bug ? memory_order::relaxed : memory_order::release;
  q.parallel_for(GROUPS, [=](Item it) {
     if (!it.get_group().leader())
       return;
     while (Atomic<>(*lock).exchange(1, memory_order::acq_rel)) {
     }
     *sum += 1; // work-item-race
     Atomic<>(*lock).store(0, order);
   }).wait();
  expect(*sum == N / GROUP);
  wait_and_free(q, {lock, sum});
}

// Sub-groups of any width, of which the last is not full, in a group of two axes.
template <int width> void use_each_function(sycl::queue &q) {
  int *out = filled(q, 1);
  const sycl::nd_range<2> range{{6, 2 * (width + 3)}, {3, width + 3}};
  q.parallel_for(range, [=](sycl::nd_item<2> it) [[sycl::reqd_sub_group_size(width)]] {
    const sycl::sub_group lanes = it.get_sub_group();
    const unsigned lane = lanes.get_local_linear_id(), count = lanes.get_local_linear_range();
    const size_t i = it.get_global_linear_id();
    int scan = out[i], most = lane;
    for (unsigned step = 1; step < count; step *= 2) {
      const int left = sycl::shift_group_right(lanes, scan, step);
      scan += lane >= step ? left : 0;
      most = std::max(most, sycl::select_from_group(lanes, most, (lane + step) % count));
    }
    if (lanes.get_group_linear_id() % 2)
      sycl::group_barrier(lanes);
    sycl::any_of_group(lanes, scan > 2);
    const int last = sycl::group_broadcast(it.get_group(), scan, sycl::id<2>{2, 1});
    out[i] = last > 0 && sycl::all_of_group(it.get_group(), scan == lane + 1 && most == count - 1);
  });
  check_and_free(q, out, 1);
}

CASE(sub_groups_that_are_not_full) {
  use_each_function<8>(q);
  use_each_function<32>(q);
}

CASE(some_lanes_form_a_group_of_their_own) {
  int *out = filled(q, 0);
  q.parallel_for(GROUPS, [=](Item it) {
    const size_t i = it.get_global_id(0);
    auto half = sycl::ext::oneapi::experimental::get_ballot_group(it.get_sub_group(), i % 2);
    out[i] = i % 2 ? sycl::reduce_over_group(half, 1, sycl::maximum<>())
                   : sycl::select_from_group(half, 1, 0);
  });
  check_and_free(q, out, 1);
}

CASE(groups_wait_for_the_one_before) {
  int *ticket = filled(q, 0), *is_done = filled(q, 0);
  auto chain = [=](int turn) {
    while (turn && !Atomic<>(is_done[turn - 1]).load()) { // spin-wait
    }
    Atomic<>(is_done[turn]).store(1);
  };
  const sycl::nd_range<1> two{2, 1};
  if (bug)
    q.parallel_for(two, [=](Item it) { chain(it.get_group(0)); });
  else
    q.parallel_for(two, [=](Item) { chain(Atomic<>(*ticket)++); });
  wait_and_free(q, {ticket, is_done});
}
