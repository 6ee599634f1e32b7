// The engine: one thread that runs the commands of every device, each once it is ready.
#pragma once

#include "tables.hpp"

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>
#include <utility>

// Something that happens: a command's end, or the signal of an event.
struct Flag {
  bool is_set = false;
  bool is_wanted = false; // the host waits for it, perhaps through others
  int polls = 0;
  uint64_t time = 0;
};
using FlagPointer = std::shared_ptr<Flag>;

struct Task {
  std::function<void()> work;
  std::vector<FlagPointer> waits, sets;
};

inline uint64_t now() { return std::chrono::steady_clock::now().time_since_epoch().count(); }

class Engine {
public:
  std::mutex mutex; // for the tasks and every flag
  Engine() { std::thread(&Engine::serve, this).detach(); }

  // The mutex is held for these three.
  void add(Task task) { tasks.push_back(std::move(task)), changed.notify_all(); }
  void set(Flag &flag) { flag.is_set = true, flag.time = now(), changed.notify_all(); }
  bool is_idle() const { return tasks.empty(); }

  ze_result_t wait(const std::vector<FlagPointer> &flags, uint64_t nanoseconds) {
    std::unique_lock lock(mutex);
    for (auto &flag : flags)
      flag->is_wanted |= nanoseconds > 0 || ++flag->polls > IGNORED_POLLS;
    changed.notify_all();
    auto patience = std::chrono::nanoseconds(std::min(nanoseconds, uint64_t{1} << 60));
    return changed.wait_for(lock, patience, [&] { return are_set(flags); }) ? OK
                                                                            : ZE_RESULT_NOT_READY;
  }

private:
  static constexpr int IGNORED_POLLS = 8;
  const bool is_late = setting("MOCK_IS_LATE");
  std::condition_variable changed;
  std::list<Task> tasks;

  static bool are_set(const std::vector<FlagPointer> &flags) {
    return std::all_of(flags.begin(), flags.end(), [](auto &flag) { return flag->is_set; });
  }

  bool is_wanted(const Task &task) const {
    auto &flags = task.sets;
    return !is_late ||
           std::any_of(flags.begin(), flags.end(), [](auto &f) { return f->is_wanted; });
  }

  void want_what_wanted_tasks_wait_for() {
    for (bool has_spread = is_late; std::exchange(has_spread, false);)
      for (auto task = tasks.rbegin(); task != tasks.rend(); ++task)
        for (auto &flag : task->waits)
          if (!flag->is_set && !flag->is_wanted && is_wanted(*task))
            has_spread = flag->is_wanted = true;
  }

  void serve() {
    for (std::unique_lock lock(mutex);;) {
      want_what_wanted_tasks_wait_for();
      auto task = std::find_if(tasks.begin(), tasks.end(),
                               [&](auto &each) { return is_wanted(each) && are_set(each.waits); });
      if (task == tasks.end()) {
        changed.wait(lock);
        continue;
      }
      lock.unlock();
      task->work();
      lock.lock();
      for (auto &flag : task->sets)
        set(*flag);
      tasks.erase(task);
    }
  }
};

// It is never destroyed, since the adapters still call as the process exits.
inline Engine &engine() {
  static Engine *one = new Engine;
  return *one;
}
#define LOCK_ENGINE std::lock_guard engine_lock(engine().mutex)
