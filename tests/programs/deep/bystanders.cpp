// Correct programs that must not notice that memory is protected, or that polls say "running".
#include "harness.hpp"

#include <atomic>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <dlfcn.h>
#include <future>
#include <mutex>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>

constexpr size_t HALF = N / 2, MANY = 64 * N;
template <sycl::memory_order order>
using Flag = sycl::atomic_ref<int, order, sycl::memory_scope::system>;

// Returns the second half of a page whose first half a pending kernel writes.
static int *beside_a_kernel(sycl::queue &q) {
  int *s = counting(q);
  q.parallel_for(HALF, [=](Id i) { s[i] = 1; });
  return s + HALF;
}

static void finish(sycl::queue &q, int *half) {
  q.wait();
  expect(half[-1] == 1);
  sycl::free(half - HALF, q);
}

CASE(system_calls_on_the_same_page) {
  int *own = beside_a_kernel(q), *ends = own + 100;
  expect(pipe(ends) == 0 && write(ends[1], own, 32) == 32);
  iovec parts[] = {{own + 20, 4}, {own + 22, 4}};
  auto found = reinterpret_cast<decltype(&read)>(dlsym(RTLD_DEFAULT, "read"));
  expect(read(ends[0], own + 10, 8) == 8 && readv(ends[0], parts, 2) == 8);
  expect(syscall(SYS_read, ends[0], own + 30, 8) == 8 && found(ends[0], own + 40, 8) == 8);
  expect(own[10] == HALF && own[22] == HALF + 3 && own[41] == HALF + 7);
  expect(fstat(ends[0], reinterpret_cast<struct stat *>(own + 200)) == 0);
  FILE *file = std::fopen("/dev/zero", "r");
  std::setvbuf(file, nullptr, _IONBF, 0);
  expect(std::fread(own, sizeof *own, HALF, file) == HALF);
  finish(q, own);
}

CASE(a_read_that_began_before_the_launch) {
  int *s = counting(q), ends[2];
  expect(pipe(ends) == 0);
  std::thread reader([&] { expect(read(ends[0], s + HALF, 4) == 4); });
  q.parallel_for(HALF, [=](Id i) { s[i] = 1; });
  expect(write(ends[1], ends, 4) == 4);
  reader.join();
  finish(q, s + HALF);
}

CASE(a_lock_on_the_same_page) {
  int *own = beside_a_kernel(q), count = 0;
  auto *lock = new (own) std::mutex;
  auto add = [&] {
    for (int i = 0; i < 100'000; i++)
      lock->lock(), count++, lock->unlock();
  };
  std::thread other(add);
  add(), other.join();
  expect(count == 200'000);
  finish(q, own);
}

CASE(busy_on_the_same_page) {
  int *own = beside_a_kernel(q);
  for (int i = 0; i < 20'000'000; i++)
    *static_cast<volatile int *>(own) = i;
  finish(q, own);
}

CASE(a_string_up_to_the_kernels_bytes) {
  size_t (*volatile length)(const char *) = std::strlen;
  char *s = sycl::malloc_shared<char>(BYTES, q);
  for (size_t size = 1; size < 400; size += 13) {
    std::memset(s, 'a', size), s[size] = 0;
    sycl::event fill = q.memset(s + size + 1, 1, 1000);
    expect(length(s) == size);
    fill.wait();
  }
  sycl::free(s, q);
}

static sigjmp_buf resume;
static volatile int faults;

CASE(own_fault_handler) {
  int *own = beside_a_kernel(q);
  auto *page = static_cast<volatile char *>(mmap(0, 1, 0, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  auto before = std::signal(SIGSEGV, [](int) { faults = faults + 1, siglongjmp(resume, 1); });
  if (!sigsetjmp(resume, 1))
    static_cast<volatile int *>(own)[3] = 9, *page = 1;
  expect(faults == 1 && own[3] == 9);
  std::signal(SIGSEGV, before);
  static_cast<volatile int *>(own)[4] = 9;
  finish(q, own);
}

CASE(own_trap_handler_on_a_small_stack) {
  static char room[8192];
  const stack_t stack{room, 0, sizeof room};
  struct sigaction action = {};
  action.sa_handler = [](int) { faults = faults + 1; }, action.sa_flags = SA_ONSTACK;
  expect(sigaltstack(&stack, nullptr) == 0 && sigaction(SIGTRAP, &action, nullptr) == 0);
  int *own = beside_a_kernel(q);
  static_cast<volatile int *>(own)[3] = 9;
  raise(SIGTRAP);
  expect(faults == 1);
  finish(q, own);
}

CASE(every_signal_blocked) {
  int *own = beside_a_kernel(q);
  sigset_t all;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, nullptr);
  std::thread([=] { std::fill_n(own, HALF, 2); }).join();
  check_and_free(q, filled(q, 3), 3);
  finish(q, own);
}

CASE(forks_with_a_pending_kernel) {
  int *own = beside_a_kernel(q), *d = filled(q, 1), result = 0, status;
  q.copy(d, &result, 1);
  if (fork() == 0)
    result = 2, _exit(write(STDOUT_FILENO, own - 1, 4) != 4 || own[0] != HALF);
  expect(wait(&status) > 0 && status == 0 && std::system("true") == 0);
  static_cast<volatile int *>(own)[3] = 9;
  finish(q, own), sycl::free(d, q);
}

CASE(closes_every_descriptor) {
  int *d = filled(q, 1), result = 0;
  for (int file = STDERR_FILENO + 1; file < 1024; file++)
    close(file);
  q.copy(d, &result, 1).wait();
  expect(result == 1);
  sycl::free(d, q);
}

CASE(uploads_from_read_only_memory) {
  auto *h = static_cast<int *>(mmap(0, 4 * BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  int *d = sycl::malloc_device<int>(4 * N, q), ends[2];
  q.copy(h, d, 4 * N).wait();
  expect(pipe(ends) == 0 && write(ends[1], ends, 4) == 4 && read(ends[0], h + N, 4) == -1);
  check_and_free(q, d, 0);
}

CASE(reads_behind_a_buffer_through_accessors) {
  Host h(MANY, 1);
  {
    sycl::buffer<int> buffer(h);
    for (int pass = 2; pass < 5; pass++) {
      q.submit([&](sycl::handler &group) {
        sycl::accessor data(buffer, group);
        group.parallel_for(MANY, [=](Id i) { data[i] += 1; });
      });
      sycl::host_accessor view(buffer);
      expect(view[0] == pass && view[MANY / 2] == pass);
    }
  }
  expect_all(h, 4);
}

CASE(kernel_waits_for_the_host) {
  int *flag = sycl::malloc_host<int>(1, q), *out = filled(q, 0);
  *flag = 0;
  sycl::event spin = q.single_task([=] {
    while (!Flag<sycl::memory_order::relaxed>(*flag).load()) {
    }
  });
  q.fill(out, 1, N, spin);
  __atomic_store_n(flag, 1, __ATOMIC_RELAXED);
  check_and_free(q, out, 1);
  sycl::free(flag, q);
}

CASE(host_waits_for_a_kernels_flag) {
  sycl::queue line = in_order(q);
  int *flag = sycl::malloc_host<int>(1, q), *s = counting(q);
  *flag = 0;
  line.parallel_for(ALL, [=](Id i) { s[i] = 6; });
  line.single_task([=] { Flag<sycl::memory_order::acq_rel>(*flag).store(1); });
  while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE)) {
  }
  expect(s[17] == 6);
  wait_and_free(line, {flag, s});
}

CASE(watches_a_kernels_progress) {
  int *done = sycl::malloc_host<int>(1, q);
  *done = 0;
  q.parallel_for(ALL, [=](Id) { Flag<sycl::memory_order::relaxed>(*done) += 1; });
  while (__atomic_load_n(done, __ATOMIC_RELAXED) != N) {
  }
  wait_and_free(q, {done});
}

static bool is_complete(const sycl::event &event) {
  return event.get_info<sycl::info::event::command_execution_status>() ==
         sycl::info::event_command_status::complete;
}

CASE(polls_each_of_many_commands) {
  int *s = counting(q);
  for (int pass = 0; pass < 2000; pass++) {
    for (sycl::event fill = q.fill(s, pass, N); !is_complete(fill);)
      std::this_thread::yield();
    expect(s[9] == pass);
  }
  for (q.fill(s, 1, N); !q.ext_oneapi_empty();)
    std::this_thread::yield();
  expect(s[9] == 1);
  sycl::free(s, q);
}

CASE(an_earlier_command_is_complete_too) {
  int *s = counting(q);
  sycl::event first = q.fill(s, 1, N);
  q.fill(s, 2, N, first).wait();
  expect(is_complete(first) && q.ext_oneapi_empty());
  sycl::free(s, q);
}

CASE(spins_for_each_of_many_host_tasks) {
  int *s = counting(q);
  std::atomic<int> seen = -1;
  for (int pass = 0; pass < 500; pass++) {
    sycl::event fill = q.fill(s, pass, N);
    q.submit([&](sycl::handler &h) { h.depends_on(fill), h.host_task([&] { seen = s[3]; }); });
    while (seen != pass)
      std::this_thread::yield();
  }
  wait_and_free(q, {s});
}

CASE(threads_on_slices_of_one_page) {
  int *s = counting(q);
  std::vector<std::future<bool>> results;
  for (size_t slice = 0; slice < 4; slice++)
    results.push_back(std::async(std::launch::async, [&q, own = s + 256 * slice] {
      bool is_right = true;
      for (int pass = 0, result; pass < 200; pass++) {
        own[0] = pass;
        q.copy(own + 1, &result, 1, q.single_task([=] { own[1] = own[0] + 1; })).wait();
        is_right &= own[1] == pass + 1 && result == pass + 1;
      }
      return is_right;
    }));
  for (auto &each : results)
    expect(each.get());
  sycl::free(s, q);
}

CASE(more_allocations_than_linux_has_mappings) {
  std::vector<int *> each(40'000);
  for (int *&p : each)
    p = sycl::malloc_device<int>(1, q);
  std::thread([] {}).join();
  check_and_free(q, filled(q, 2), 2);
  for (int *p : each)
    sycl::free(p, q);
}

// SYCL allocates the host memory of these buffers, and may free it before it releases them.
CASE(sycl_frees_a_buffers_own_memory) {
  for (size_t count = 16; count <= 1 << 16; count *= 2) {
    sycl::buffer<int> source(count), target(count);
    {
      sycl::host_accessor from(source), to(target);
      std::fill(from.begin(), from.end(), 2);
    }
    q.submit([&](sycl::handler &group) {
      sycl::accessor from(source, group), to(target, group);
      group.parallel_for(count, [=](Id i) { to[i] = from[i]; });
    });
    sycl::host_accessor result(target);
    expect(result[count - 1] == 2);
  }
}
