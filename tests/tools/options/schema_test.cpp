// The interfaces that Python cannot reach: the public `train`, and a board's list of files.

#include <gmock/gmock.h>

#include "skerry/train.h"
#include "tools/commands/common/options.h"
#include "tools/commands/invocation.h"

namespace skerry {
namespace {

using testing::HasSubstr;

TEST(Schemas, ThePublicTrainChecksEachOptionUnderItsKey) {
  TrainOptions defaults;
  int checked = 0;
  for (const Option& option : schema_of(defaults).options) {
    const Field& field = option.field;
    if (!option.has_keyword() || field.path != nullptr || field.data ||
        field.kind == Field::Kind::text)
      continue;
    const std::string key = option.name(Spelling::key);
    EXPECT_THAT([&] { train("model.onnx", "out", {.flags = {{key, ",?"}}}); },
                testing::ThrowsMessage<Error>(HasSubstr(
                    field.kind == Field::Kind::names ? "--data is required" : key + " needs ")));
    ++checked;
  }
  EXPECT_GT(checked, 20);
}

TEST(Schemas, EachPathThatIsReadIsAmongTheCommandsFiles) {
  const std::string model = "tests/data/fashion.onnx";
  for (const Strings& line : {Strings{"run", model, "x"},
                              {"eval", model, "--data=x"},
                              {"bench", model},
                              {"quantize", model, "--samples=x", "-oq"},
                              {"train", model, "--data=x", "-oq"}}) {
    Invocation shortest = parse_invocation(line);
    for (const Option& option : schema_of(shortest).options) {
      // The options with a list of their own open their file to make it.
      if (option.is_operand() || option.files || !(option.field.path || option.field.data))
        continue;
      Strings words = line;
      words.push_back(option.flag + "=given.html");
      Invocation invocation = parse_invocation(words);
      Paths paths = paths_read(schema_of(invocation));
      EXPECT_EQ(std::erase(paths, "given.html") > 0, !option.field.is_written()) << option.flag;
    }
  }
}

TEST(Schemas, NoCommandHasTwoOptionsOfOneName) {
  for (const Schema& schema : command_schemas()) {
    for (const Spelling spelling : {Spelling::flag, Spelling::keyword, Spelling::key}) {
      std::set<std::string> names;
      for (const Option& option : schema.options)
        EXPECT_TRUE(names.insert(option.name(spelling)).second) << option.flag;
    }
  }
}

}  // namespace
}  // namespace skerry
