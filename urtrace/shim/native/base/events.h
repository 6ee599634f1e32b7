/* Events: how a layer lets those above it take part, without knowing them.

   A layer declares an EVENT and announces it. Any file subscribes a function with ON, and the
   linker collects those in a section. The order of an event's subscribers must not matter. */
#pragma once

#define EVENT(result, name, parameters)                                                            \
  typedef result name##_subscriber parameters;                                                     \
  __attribute__((weak, visibility("hidden"))) extern name##_subscriber *const __start_on_##name[], \
      *const __stop_on_##name[]

#define ON(name, function)                                                                         \
  __attribute__((section("on_" #name),                                                             \
                 used)) static name##_subscriber *const subscriber_to_##name = function

#define EACH_SUBSCRIBER(name)                                                                      \
  for (name##_subscriber *const *subscriber = __start_on_##name; subscriber < __stop_on_##name;    \
       subscriber++)

#define ANNOUNCE(name, ...)                                                                        \
  ({                                                                                               \
    EACH_SUBSCRIBER (name)                                                                         \
      (*subscriber)(__VA_ARGS__);                                                                  \
  })

/* For an event that returns a bool: whether any subscriber returns true. */
#define ASK_ANY(name, ...)                                                                         \
  ({                                                                                               \
    bool is_so = false;                                                                            \
    EACH_SUBSCRIBER (name)                                                                         \
      is_so = is_so || (*subscriber)(__VA_ARGS__);                                                 \
    is_so;                                                                                         \
  })
