// Addresses that depend on data.
#include "harness.hpp"

CASE(gather) {
  int *index = counting(q), *in = filled(q, 3), *out = filled(q, 0);
  index[500] = N - !bug;
  q.parallel_for(ALL, [=](Id i) { // the launch
    out[i] = in[index[i]]; // kernel-out-of-bounds
  });
  check_and_free(q, out, 3);
  wait_and_free(q, {index, in});
}

CASE(atomic_in_a_wild_bin) {
  int *bin = counting(q), *counts = filled(q, 0);
  bin[9] += bug << 30;
  q.parallel_for(ALL, [=](Id i) {
    Atomic<>(counts[bin[i]]) += 1; // kernel-out-of-bounds
  });
  check_and_free(q, counts, 1);
  wait_and_free(q, {bin});
}

CASE(accessor_reaches_another_allocation) {
  int *other = filled(q, 0), *d = filled(q, 0);
  long *distance = sycl::malloc_shared<long>(1, q);
  *distance = bug ? other - d : 0;
  sycl::span<int> view(d, N);
  q.parallel_for(ALL, [=](Id i) {
    view.data()[*distance + long(i)] = 4; // kernel-out-of-bounds
  });
  check_and_free(q, d, 4);
  wait_and_free(q, {other, distance});
}

CASE(past_a_buffer) {
  int *index = counting(q);
  Host h(N);
  index[3] -= 4 * bug;
  {
    sycl::buffer buffer(h);
    q.submit([&](sycl::handler &group) {
      sycl::accessor out(buffer, group);
      group.parallel_for(ALL, [=](Id i) {
        out[index[i]] = 6; // kernel-out-of-bounds
      });
    });
  }
  expect_all(h, 6);
  wait_and_free(q, {index});
}

CASE(from_one_local_array_into_the_next) {
  int *out = filled(q, 0);
  const size_t shift = bug * GROUP;
  q.submit([&](sycl::handler &h) {
    Tile first(GROUP, h), second(GROUP, h);
    h.parallel_for(GROUPS, [=](Item it) {
      const size_t me = it.get_local_id(0);
      first[me] = second[me] = 1;
      first[me + shift] = 2; // kernel-out-of-bounds
      out[it.get_global_id(0)] = first[me] + second[me];
    });
  });
  check_and_free(q, out, 3);
}

CASE(past_a_static_local_array) {
  int *out = filled(q, 0);
  const size_t shift = bug;
  q.parallel_for(GROUPS, [=](Item it) {
    auto &tile = *sycl::ext::oneapi::group_local_memory_for_overwrite<int[GROUP]>(it.get_group());
    tile[it.get_local_id(0) + shift] = 7; // kernel-out-of-bounds
    sycl::group_barrier(it.get_group());
    out[it.get_global_id(0)] = tile[5];
  });
  check_and_free(q, out, 7);
}

CASE(past_a_private_array) {
  int *index = counting(q), *out = filled(q, 0);
  const int last = 7 + bug;
  q.parallel_for(ALL, [=](Id i) {
    int window[8] = {};
    window[index[last]] = 5; // kernel-out-of-bounds
    out[i] = window[index[7]];
  });
  check_and_free(q, out, 5);
  wait_and_free(q, {index});
}

constexpr int PRIMES[] = {2, 3, 5, 7, 11};

CASE(past_a_constant_table) {
  int *index = counting(q), *out = filled(q, 0);
  const int last = 4 + bug;
  q.parallel_for(ALL, [=](Id i) {
    out[i] = PRIMES[index[last]]; // kernel-out-of-bounds
  });
  check_and_free(q, out, 11);
  wait_and_free(q, {index});
}

CASE(null_in_a_table) {
  int **table = sycl::malloc_shared<int *>(1, q), *d = filled(q, 0);
  *table = bug ? nullptr : d;
  q.parallel_for(ALL, [=](Id i) {
    (*table)[i] = 8; // kernel-out-of-bounds
  });
  check_and_free(q, d, 8);
  wait_and_free(q, {table});
}

CASE(vector_load_hangs_over) {
  int *start = counting(q), *in = filled(q, 1), *out = filled(q, 0);
  start[0] = N - 4 + bug;
  q.parallel_for(ALL, [=](Id i) {
    sycl::int4 four;
    four.load(0, in + *start); // kernel-out-of-bounds
    out[i] = four.x() + four.w();
  });
  check_and_free(q, out, 2);
  wait_and_free(q, {start, in});
}

CASE(freed_behind_a_table) {
  int **table = sycl::malloc_shared<int *>(1, q), *out = filled(q, 0);
  *table = filled(q, 2);
  if (bug)
    sycl::free(*table, q);
  q.parallel_for(ALL, [=](Id i) {
    out[i] = (*table)[i]; // usm-use-after-free
  });
  check_and_free(q, out, 2);
  wait_and_free(q, {bug ? nullptr : *table, table});
}

CASE(host_memory_behind_a_table) {
  Host h(N, 2);
  int **table = sycl::malloc_shared<int *>(1, q), *d = filled(q, 2), *out = filled(q, 0);
  *table = bug ? h.data() : d;
  q.parallel_for(ALL, [=](Id i) {
    out[i] = (*table)[i]; // unreachable-memory
  });
  check_and_free(q, out, 2);
  wait_and_free(q, {table, d});
}

CASE(copy_races_with_a_scatter) {
  int *index = counting(q), *d = filled(q, 0), one;
  for (size_t i = 0; i < N / 2; i++)
    index[i] *= 2;
  q.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { d[index[i]] = 1; });
  q.memcpy(&one, d + 601 - bug, sizeof one).wait(); // data-race
  wait_and_free(q, {index, d});
}

struct Node {
  const int *value;
  const Node *next;
};
constexpr int LOW[] = {1, 2}, HIGH[] = {3, 4};
constexpr const int *TABLES[] = {LOW, HIGH};

CASE(private_and_constant_memory_behind_pointers) {
  int *index = counting(q), *out = filled(q, 0);
  q.parallel_for(GROUPS, [=](Item it) {
    const size_t i = it.get_global_id(0);
    int own[4000];
    own[index[i]] = 5;
    Node nodes[2] = {{&own[index[i]], &nodes[1]}, {TABLES[index[1]] + index[0], nullptr}};
    sycl::group_barrier(it.get_group());
    for (const Node *node = &nodes[index[0]]; node; node = node->next)
      out[i] += *node->value;
  });
  check_and_free(q, out, 8);
  wait_and_free(q, {index});
}

CASE(buffer_and_its_parts) {
  Host h(N, 1);
  {
    sycl::buffer whole(h);
    sycl::buffer<int> front(whole, 0, N / 2);
    q.submit([&](sycl::handler &group) {
      sycl::accessor part(front, group);
      group.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { part[i] += 1; });
    });
    q.submit([&](sycl::handler &group) {
      sycl::accessor back(whole, group, sycl::range<1>{N / 2}, Id{N / 2});
      group.parallel_for(sycl::range<1>{N / 2}, [=](Id i) { back[i] += 1; });
    });
  }
  expect_all(h, 2);
}

constexpr sycl::specialization_id<int> FACTOR{1};

CASE(specialization_constant) {
  int *d = filled(q, 2);
  q.submit([&](sycl::handler &h) {
    h.set_specialization_constant<FACTOR>(7);
    h.parallel_for(ALL, [=](Id i, sycl::kernel_handler k) {
      d[i] *= k.get_specialization_constant<FACTOR>();
    });
  });
  check_and_free(q, d, 14);
}
