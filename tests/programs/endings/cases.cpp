// Programs that crash, or hang until they are ended.
#include "../sycl/harness.hpp"

#include <csetjmp>
#include <csignal>
#include <fcntl.h>
#include <future>
#include <semaphore.h>
#include <optional>
#include <sys/mman.h>
#include <thread>
#include <unistd.h>

constexpr size_t LARGE = 80 << 20; // ints: too many for their free to be quarantined
volatile int sink;

CASE(null_on_the_host) {
  int value = 0, *volatile p = bug ? nullptr : &value;
  *p = 1; // crash
}

CASE(freed_for_good) {
  int *s = sycl::malloc_shared<int>(LARGE, q);
  if (bug)
    sycl::free(s, q);
  sink = s[1000]; // crash
  sycl::free(s, q);
}

CASE(far_index_in_a_kernel) {
  int *d = filled(q, 0), *index = filled(q, 0);
  const size_t scale = bug ? 1ul << 44 : 0;
  q.parallel_for(ALL, [=](Id i) { d[(index[i] + 1) * scale + i] = 1; }); // crash
  check_and_free(q, d, 1);
  sycl::free(index, q);
}

CASE(aborted) {
  if (bug)
    std::abort(); // crash
}

CASE(null_function) {
  void (*volatile function)() = bug ? nullptr : +[] {};
  function(); // crash
  sink = 1;
}

static int descend(volatile int depth) { return depth ? sink = descend(depth - 1) : 0; } // crash

CASE(stack_overflow) {
  const int depth = bug ? -1 : 1;
  sink = descend(depth);
}

CASE(survives_a_fault) {
  static sigjmp_buf resume;
  static struct sigaction before;
  struct sigaction action = {};
  action.sa_handler = [](int) { siglongjmp(resume, 1); };
  sigaction(SIGSEGV, &action, &before);
  if (int *volatile p = nullptr; !sigsetjmp(resume, 1))
    *p = 1;
  sigaction(SIGSEGV, &before, nullptr);
  check_and_free(q, filled(q, 1), 1);
}

CASE(behind_a_host_accessor) {
  sycl::buffer<int> buffer(ALL);
  std::optional<sycl::host_accessor<int>> view(buffer);
  if (!bug)
    view.reset();
  q.submit([&](sycl::handler &h) {
    sycl::accessor data(buffer, h);
    h.single_task([=] { data[0] = 1; });
  });
  q.wait(); // hang
}

CASE(behind_a_host_task) {
  std::promise<void> go;
  const auto wait_for_go = [&] { go.get_future().wait(); }; // the host task
  sycl::event task = q.submit([&](sycl::handler &h) { h.host_task(wait_for_go); });
  if (!bug)
    go.set_value();
  task.wait(); // hang
}

CASE(behind_a_spinning_kernel) {
  using Flag = sycl::atomic_ref<int, sycl::memory_order::relaxed, sycl::memory_scope::system>;
  int *flag = sycl::malloc_host<int>(1, q);
  *flag = !bug;
  q.single_task([=] {
    while (!Flag(*flag).load()) {
    }
  });
  q.wait(); // hang
  sycl::free(flag, q);
}

static void expect_no_handler_to_run() {
  for (int number = 1; number < NSIG; number++)
    if (struct sigaction action = {}; number != SIGCHLD)
      action.sa_handler = [](int) { failed = true; }, sigaction(number, &action, nullptr);
}

CASE(sleeps_undisturbed) {
  sem_t go;
  sem_init(&go, 0, 0);
  check_and_free(q, filled(q, 1), 1);
  expect_no_handler_to_run();
  std::thread waiter([&] { expect(sem_wait(&go) == 0); });
  expect(sleep(2) == 0);
  sem_post(&go), waiter.join();
}

// Any signal would cut one of these reads short.
CASE(reads_undisturbed) {
  std::vector<char> bytes(16 << 20);
  check_and_free(q, filled(q, 1), 1);
  for (int file = open("/dev/urandom", O_RDONLY), pass = 0; pass < 50; pass++)
    expect(read(file, bytes.data(), bytes.size()) == ssize_t(bytes.size()));
}
