// The work-items of one launch, and what orders them.
#include "harness.hpp"

using sycl::memory_order;

CASE(second_barrier_is_missing) {
  int *out = filled(q, 0);
  const bool waits = !bug;
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    const size_t me = it.get_local_id(0);
    for (int pass = 1; pass < 3; pass++) {
      tile[me] = pass;
      sycl::group_barrier(it.get_group());
      out[it.get_global_id(0)] += tile[GROUP - 1 - me]; // work-item-race
      if (waits)
        sycl::group_barrier(it.get_group());
    }
  });
  check_and_free(q, out, 3);
}

CASE(tile_is_read_before_its_copy_is_waited_for) {
  int *in = filled(q, 5), *out = filled(q, 0);
  const bool waits_first = !bug;
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    using sycl::access::decorated;
    auto source =
        sycl::address_space_cast<sycl::access::address_space::global_space, decorated::yes>(in);
    auto copied = it.async_work_group_copy(tile.get_multi_ptr<decorated::yes>(), source, GROUP, 2);
    if (waits_first)
      it.wait_for(copied);
    out[it.get_global_id(0)] = tile[it.get_local_id(0)]; // unwaited-group-copy
    if (!waits_first)
      copied.wait();
  });
  check_and_free(q, out, 5);
  wait_and_free(q, {in});
}

CASE(plain_sum) {
  int *sum = counting(q);
  const bool is_atomic = !bug;
  q.parallel_for(ALL, [=](Id) {
     if (is_atomic)
       Atomic<>(sum[0]) += 1;
     else
       sum[0] += 1; // work-item-race
   }).wait();
  expect(sum[0] == N);
  wait_and_free(q, {sum});
}

CASE(barrier_between_groups) {
  int *d = filled(q, 0), *out = filled(q, 0);
  const size_t partner = bug ? GROUP : 1;
  q.parallel_for(GROUPS, [=](Item it) {
    const size_t i = it.get_global_id(0);
    d[i] = 1;
    sycl::group_barrier(it.get_group());
    out[i] = d[i ^ partner]; // work-item-race
  });
  check_and_free(q, out, 1);
  wait_and_free(q, {d});
}

CASE(sub_group_barrier_between_sub_groups) {
  int *out = filled(q, 0);
  const size_t partner = bug ? GROUP / 2 : 1;
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    tile[it.get_local_id(0)] = 1;
    sycl::group_barrier(it.get_sub_group());
    out[it.get_global_id(0)] = tile[it.get_local_id(0) ^ partner]; // work-item-race
  });
  check_and_free(q, out, 1);
}

CASE(bytes_of_one_word) {
  char *bytes = sycl::malloc_device<char>(N, q);
  const int shift = bug;
  q.parallel_for(sycl::range<3>{4, 8, 32}, [=](sycl::item<3> it) {
    bytes[it.get_linear_id() >> shift] = it.get_linear_id(); // work-item-race
  });
  wait_and_free(q, {bytes});
}

CASE(last_group_sums) {
  int *parts = filled(q, 0), *done = counting(q);
  const auto order = bug ? memory_order::relaxed : memory_order::acq_rel;
  q.parallel_for(GROUPS, [=](Item it) {
     if (!it.get_group().leader())
       return;
     parts[it.get_group(0)] = 2;
     if (Atomic<>(done[0]).fetch_add(1, order) == N / GROUP - 1)
       done[1] = parts[0] + parts[N / GROUP - 1]; // work-item-race
   }).wait();
  expect(done[1] == 4);
  wait_and_free(q, {parts, done});
}

CASE(return_ahead_of_a_barrier) {
  int *out = filled(q, 1);
  const size_t count = bug ? N - 5 : N;
  q.parallel_for(GROUPS, [=](Item it) {
    if (it.get_global_id(0) >= count)
      return;
    sycl::group_barrier(it.get_group()); // divergent-barrier
    out[it.get_global_id(0)] = 1;
  });
  check_and_free(q, out, 1);
}

CASE(all_store_one_value_and_read_it_back) {
  int *flag = filled(q, 0), *out = filled(q, 0);
  with_tile(q, 1, [=](Item it, Tile shared) {
    *flag = 2, shared[0] = 3;
    out[it.get_global_id(0)] = *static_cast<volatile int *>(flag) + shared[0];
  });
  check_and_free(q, out, 5);
  wait_and_free(q, {flag});
}

CASE(swap_loop_begins_with_a_plain_read) {
  int *sum = counting(q);
  q.parallel_for(ALL, [=](Id) {
     for (int old = *sum; !Atomic<>(*sum).compare_exchange_strong(old, old + 2);) {
     }
   }).wait();
  expect(*sum == 2 * N);
  wait_and_free(q, {sum});
}

CASE(sycls_own_algorithms) {
  int *in = counting(q), *out = filled(q, 0), *sums = counting(q);
  q.parallel_for(ALL, sycl::reduction(sums, sycl::plus<>()), [=](Id i, auto &sum) {
     sum += in[i];
   }).wait();
  auto larger = [](int a, int b) { return a < b ? b : a; };
  q.parallel_for(GROUPS, sycl::reduction(sums + 1, 0, larger), [=](Item it, auto &most) {
     most.combine(in[it.get_global_id(0)]);
   }).wait();
  with_tile(q, GROUP, [=](Item it, Tile tile) {
    auto group = it.get_group();
    auto lanes = it.get_sub_group();
    int *first = tile.get_multi_ptr<sycl::access::decorated::no>().get();
    sycl::joint_inclusive_scan(group, in, in + GROUP, first, sycl::plus<>());
    sycl::group_barrier(group);
    const int whole =
        sycl::reduce_over_group(lanes, 1, sycl::plus<>()) == lanes.get_local_range()[0];
    out[it.get_global_id(0)] = tile[3] + sycl::group_broadcast(group, whole);
  });
  check_and_free(q, out, 7);
  expect(sums[0] == N * (N - 1) / 2 && sums[1] == N - 1);
  wait_and_free(q, {in, sums});
}

CASE(hierarchy) {
  int *out = filled(q, 0);
  q.submit([&](sycl::handler &h) {
    h.parallel_for_work_group(
        sycl::range<1>{N / GROUP}, sycl::range<1>{GROUP}, [=](sycl::group<1> group) {
          int tile[GROUP];
          group.parallel_for_work_item([&](sycl::h_item<1> it) { tile[it.get_local_id(0)] = 2; });
          const int first = tile[0];
          group.parallel_for_work_item([&](sycl::h_item<1> it) {
            out[it.get_global_id(0)] = first + tile[it.get_local_id(0) ^ 1];
          });
        });
  });
  check_and_free(q, out, 4);
}
