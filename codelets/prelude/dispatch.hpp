// The one way to call a CPU kernel that Highway has built for several instruction sets. Unlike Highway's own macros,
// it also takes function templates. Include highway.h before using the macro.
#pragma once

/// Calls the build of `function` for the instruction set in use, and returns its result. The function must take each
/// argument as a const reference to the argument's exact type.
#define ST_DISPATCH(function, ...)                                                                       \
  [](const auto&... arguments) {                                                                         \
    using Result = decltype(HWY_STATIC_DISPATCH(function)(arguments...));                                \
    Result (*const builds[])(decltype(arguments)...) = {                                                 \
        HWY_CHOOSE_FALLBACK(function), HWY_CHOOSE_TARGET_LIST(function), HWY_CHOOSE_FALLBACK(function)}; \
    return builds[hwy::GetChosenTarget().GetIndex()](arguments...);                                      \
  }(__VA_ARGS__)
