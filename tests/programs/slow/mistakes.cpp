// Each case is needlessly slow in its bug variant. A case without a mark only looks as if it were.
// The counts are so high that even the fastest machine takes several milliseconds.
#include "../sycl/harness.hpp"

#include <chrono>

using Clock = std::chrono::steady_clock;
constexpr int ROUNDS = 3000;
constexpr size_t LARGE = 2 << 20;
constexpr sycl::specialization_id<int> STEP(1);

sycl::event increment(sycl::queue &q, int *p) {
  return q.parallel_for(ALL, [=](Id i) { p[i]++; });
}

CASE(context_for_each_job) {
  for (int job = 0; job < 4; job++) {
    sycl::queue own = bug ? sycl::queue(sycl::context(q.get_device()), q.get_device()) : q;
    int *p = filled(own, 0);
    own.single_task([=] { p[0] = 0; }).wait(); // repeated-build
    check_and_free(own, p, 0);
  }
}

CASE(constant_for_each_step) {
  int *p = filled(q, 0);
  for (int step = 1; step <= 4; step++)
    q.submit([&](sycl::handler &h) { // repeated-build
       h.set_specialization_constant<STEP>(bug ? step : 2);
       h.single_task([=](sycl::kernel_handler k) { *p = !k.get_specialization_constant<STEP>(); });
     }).wait();
  check_and_free(q, p, 0);
}

CASE(scratch_for_each_step) {
  int *kept = sycl::malloc_device<int>(N, q);
  for (int step = 0; step < ROUNDS; step++) {
    int *p = bug ? sycl::malloc_device<int>(N, q) : kept; // allocation-in-loop
    if (bug)
      sycl::free(p, q);
  }
  sycl::free(kept, q);
}

CASE(queue_for_each_step) {
  for (int step = 0; step < ROUNDS / 4; step++) {
    sycl::queue own = bug ? sycl::queue(q.get_context(), q.get_device()) : q; // queue-in-loop
    expect(!own.is_in_order());
  }
}

CASE(element_by_element) {
  Host h(ROUNDS, 7);
  int *p = sycl::malloc_device<int>(h.size(), q);
  for (size_t i = 0, each = bug ? 1 : h.size(); i < h.size(); i += each)
    q.copy(&h[i], p + i, each); // tiny-copies
  check_and_free(q, p, 7);
}

CASE(frames_from_a_vector) {
  Host pageable(LARGE);
  int *pinned = sycl::malloc_host<int>(LARGE, q), *p = sycl::malloc_device<int>(LARGE, q);
  int *frame = bug ? pageable.data() : pinned;
  for (int number = 0; number < 40; number++) {
    std::fill_n(frame, N, number);
    q.copy(frame, p, LARGE).wait(); // pageable-copy
  }
  sycl::free(pinned, q);
  check_and_free(q, p, 39);
}

CASE(weights_for_each_step) {
  sycl::queue ordered = in_order(q);
  int *h = sycl::malloc_host<int>(LARGE, q), *weights = sycl::malloc_device<int>(LARGE, q);
  int *p = filled(ordered, 0);
  std::fill_n(h, LARGE, 1);
  for (int step = 0; step < 40; step++) {
    if (bug || !step)
      ordered.copy(h, weights, LARGE); // redundant-upload
    ordered.parallel_for(ALL, [=](Id i) { p[i] += weights[i]; });
  }
  check_and_free(ordered, p, 40);
  sycl::free(h, q), sycl::free(weights, q);
}

CASE(wait_for_each_step) {
  sycl::queue ordered = in_order(q);
  int *p = filled(ordered, 0);
  for (int step = 0; step < ROUNDS; step++) {
    increment(ordered, p);
    auto began = Clock::now();
    if (bug)
      ordered.wait(); // needless-wait
    // The host then works for as long as it has waited, however busy the machine is.
    for (auto until = Clock::now() + (Clock::now() - began); Clock::now() < until;) {
    }
  }
  check_and_free(ordered, p, ROUNDS);
}

CASE(wait_for_nothing) {
  sycl::queue ordered = in_order(q);
  int *p = filled(ordered, 0);
  for (int step = 0; bug && step < 10 * ROUNDS; step++)
    ordered.wait(); // empty-wait
  check_and_free(ordered, p, 0);
}

CASE(waits_that_give_the_order) {
  int *p = filled(q, 0);
  for (int step = 0; step < ROUNDS; step++)
    increment(q, p).wait();
  check_and_free(q, p, ROUNDS);
}

CASE(waits_before_the_host_looks) {
  sycl::queue ordered = in_order(q);
  int *p = sycl::malloc_shared<int>(N, q);
  std::fill_n(p, N, 0);
  for (int step = 1; step <= ROUNDS; step++) {
    increment(ordered, p), ordered.wait();
    expect(p[0] == step);
  }
  sycl::free(p, q);
}

CASE(upload_over_what_a_kernel_wrote) {
  sycl::queue ordered = in_order(q);
  int *h = sycl::malloc_host<int>(LARGE, q), *p = sycl::malloc_device<int>(LARGE, q);
  std::fill_n(h, LARGE, 1);
  for (int step = 0; step < 40; step++)
    ordered.copy(h, p, LARGE), increment(ordered, p);
  check_and_free(ordered, p, 2);
  sycl::free(h, q);
}

CASE(upload_that_differs_in_one_word) {
  int *h = sycl::malloc_host<int>(LARGE, q), *p = sycl::malloc_device<int>(LARGE, q);
  std::fill_n(h, LARGE, 1);
  for (int step = 0; step < 40; step++) {
    h[N + 40009 * step]++;
    q.copy(h, p, LARGE).wait();
  }
  sycl::free(h, q);
  check_and_free(q, p, 1);
}

CASE(allocations_that_all_live) {
  std::vector<int *> all;
  for (int step = 0; step < ROUNDS; step++)
    all.push_back(sycl::malloc_device<int>(N, q));
  for (int *p : all)
    sycl::free(p, q);
}
