// Highway's dispatch for function templates, which its own macros lack. Include it after highway.h.
#pragma once

/// Calls the chosen build of `function`, which takes each argument as a const reference to its exact type.
#define ST_DISPATCH(function, ...)                                                                                     \
  [](const auto&... arguments) {                                                                                       \
    void (*const builds[])(decltype(arguments)...) = {HWY_CHOOSE_FALLBACK(function), HWY_CHOOSE_TARGET_LIST(function), \
                                                      HWY_CHOOSE_FALLBACK(function)};                                  \
    builds[hwy::GetChosenTarget().GetIndex()](arguments...);                                                           \
  }(__VA_ARGS__)
