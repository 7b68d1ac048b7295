#include <gtest/gtest.h>

#include <startile/apps/formats/flag_values.hpp>
#include <startile/runtime/error.hpp>

namespace startile {
namespace {

TEST(Error, LetsEachFrontEndSpellItsParameters) {
  const InputError error("lower " + parameter("w_planes") + ", or use " + parameter("method", "wstack"));
  EXPECT_STREQ(error.what(), "lower `w_planes`, or use `method=wstack`");
  EXPECT_EQ(error.spelled(formats::as_flag), "lower `--w-planes`, or use `--method wstack`");

  const InputError wrapped(std::string("line 3: ") + error.unspelled());
  EXPECT_EQ(wrapped.spelled(formats::as_flag), "line 3: lower `--w-planes`, or use `--method wstack`");
}

TEST(Error, KeepsTextThatOnlyResemblesAParameter) {
  for (const std::string text : {"a file named `tile`", "stray \x02 and = signs", "\x03=\x02"})
    EXPECT_EQ(InputError(text).spelled(formats::as_flag), text);
}

}  // namespace
}  // namespace startile
