// `run_model MODEL` reads the floats of a model's one input from standard input, and writes those
// of its first output to standard output.

#include <skerry/session.h>

#include <cstdio>

int main(int argc, char** argv) try {
  if (argc != 2) throw skerry::Error("give the path of a model");
  const skerry::Session session(argv[1], {.threads = 2});
  skerry::Shape shape;
  for (const auto& axis :
       session.info().inputs.at(0).shape.value_or(std::vector<skerry::Dimension>()))
    shape.push_back(axis.size);
  skerry::Tensor input(skerry::DType::f32, shape);
  if (std::fread(input.bytes(), input.byte_size(), 1, stdin) != 1)
    throw skerry::Error("the input is too short");
  const skerry::Tensor output = session.run(std::span(&input, 1)).at(0);
  return std::fwrite(output.bytes(), output.byte_size(), 1, stdout) == 1 ? 0 : 1;
} catch (const std::exception& error) {
  std::fputs(error.what(), stderr);
  return dynamic_cast<const skerry::Error*>(&error) != nullptr ? 1 : 2;
}
