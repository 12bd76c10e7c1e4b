// The fuzz targets, in one program. SKERRY_FUZZ_TARGET names the one to run.
// `Error` is the right answer to bad input. Any other exception, like any report, is a fault.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "core/base/interrupt.h"
#include "core/onnx/onnx.h"
#include "core/runtime/engine.h"
#include "mutate.h"
#include "targets/nvdla/simulator.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/data/files/data_file.h"
#include "tools/data/images/image.h"
#include "tools/data/masks/masks.h"
#include "tools/data/truth/labels.h"
#include "tools/data/truth/truth.h"
#include "train/artifacts/checkpoint.h"

namespace skerry {
namespace {

/// Room for any seed. A file can ask for gigabytes by right, which would only slow the search.
constexpr const char* tensor_megabytes = "4";
constexpr Index most_elements = 1 << 18;
constexpr std::chrono::milliseconds time_for_loops(200);

void fuzz_onnx(ByteSpan bytes) { verify(load_onnx(bytes).graph); }

void fuzz_tensor(ByteSpan bytes) { parse_onnx_tensor(bytes).tensor.clone(); }

void fuzz_checkpoint(ByteSpan bytes) { checkpoint_bytes(load_checkpoint(bytes)); }

template <FileKind Kind>
void fuzz_array(ByteSpan bytes) {
  const Array array = open_array(Blob(bytes), Kind, "x").array;
  array.read(0, array.shape());
  if (element_count(array.shape()) > 2) array.read(1, {2});
}

void fuzz_idx(ByteSpan bytes) {
  const FileKind kind = kind_of("", bytes);
  if (kind == FileKind::idx) fuzz_array<FileKind::idx>(bytes);
  if (kind == FileKind::gzip) fuzz_array<FileKind::gzip>(bytes);
}

void fuzz_image(ByteSpan bytes) {
  if (!is_image(bytes)) return;
  read_image_header(bytes);
  decode_mask(bytes).at(0, 0);
  to_gray(decode_image(bytes));
}

void fuzz_exif(ByteSpan bytes) {
  const Image image{Tensor::zeros(DType::u8, {2, 3, 3})};
  upright(image, exif_orientation(bytes));
  upright(image, xmp_orientation(as_text(bytes)));
}

void fuzz_labels(ByteSpan bytes) {
  const Labels labels = parse_labels(bytes);
  labels.find(labels.name(0));
}

/// Three photos, of which a truth table needs only the names.
class Photos final : public Dataset {
 public:
  Index size() const override { return 3; }
  Index fixed_batch_size() const override { return 0; }
  Tensors read(std::span<const Index> /*samples*/) const override { return {}; }
  std::string name(Index sample) const override { return format("photos/{}.jpg", sample); }
  std::filesystem::path file(Index sample) const override { return name(sample); }

 private:
};

void fuzz_truth(ByteSpan bytes) {
  static const Labels labels({{"cat"}, {"n01", "sea lion"}, {"dog"}});
  parse_truth_text(bytes, Photos(), labels);
}

/// Inputs of the declared types, with `open_size` and `rank` wherever the model leaves those open.
Tensors plausible_inputs(const ModelInfo& info, Index open_size, std::size_t rank) {
  Tensors inputs;
  for (ValueInfo value : info.inputs) {
    if (!value.shape) value.shape.emplace(rank);
    Shape shape;
    for (Dimension& axis : *value.shape) {
      if (axis.size < 0) axis.size = open_size;
      shape.push_back(axis.size);
    }
    require(element_count(shape) <= most_elements, "the input is too large to fuzz");
    Tensor tensor = random_inputs({{value, false}})[0];
    inputs.push_back(value.sequence ? Tensor::of_sequence({tensor, tensor}) : tensor);
  }
  return inputs;
}

/// Loads, plans and runs. The file's length picks the instruction set, and whether to optimise.
void fuzz_run(ByteSpan bytes) {
  // A model may loop for ever by right, as long as it can be interrupted.
  const auto deadline = std::chrono::steady_clock::now() + time_for_loops;
  const auto check = [&] { require(std::chrono::steady_clock::now() < deadline, "interrupted"); };
  const InterruptScope scope(check);

  const Isa isa = std::min(static_cast<Isa>(bytes.size() % 3), default_isa());
  const Engine engine(load_onnx(bytes),
                      {.threads = 1, .isa = isa, .optimize = bytes.size() % 4 != 0});
  for (const Index open_size : {2, 5, 0}) {
    const Tensors inputs = plausible_inputs(engine.info(), open_size, bytes.size() % 5);
    for (const Tensor& output : engine.run(inputs)) {
      if (output.has_value()) output.clone();
    }
    const auto is_fixed = [](const ValueInfo& input) {
      return input.shape &&
             std::ranges::all_of(*input.shape, [](const Dimension& d) { return d.size >= 0; });
    };
    if (std::ranges::all_of(engine.info().inputs, is_fixed)) break;
  }
}

void fuzz_nvdla(ByteSpan bytes) {
  static ThreadPool pool(1);
  const nvdla::Simulator simulator(as_text(bytes));
  std::vector<std::string> inputs;
  for (const auto& input : simulator.inputs()) inputs.emplace_back(input.size, '\x9d');
  simulator.run_buffers(inputs, pool, [](int /*task*/, int /*op*/, const Tensor& /*written*/) {});
}

using Target = void (*)(ByteSpan);

constexpr std::pair<std::string_view, Target> targets[] = {
    {"onnx", fuzz_onnx},
    {"tensor", fuzz_tensor},
    {"checkpoint", fuzz_checkpoint},
    {"npy", fuzz_array<FileKind::npy>},
    {"idx", fuzz_idx},
    {"npz", fuzz_array<FileKind::npz>},
    {"image", fuzz_image},
    {"exif", fuzz_exif},
    {"labels", fuzz_labels},
    {"truth", fuzz_truth},
    {"run", fuzz_run},
    {"nvdla", fuzz_nvdla},
};

Target chosen_target() {
  static const Target chosen = [] {
    setenv("SKERRY_MAX_TENSOR_MB", tensor_megabytes, 0);
    const char* wanted = std::getenv("SKERRY_FUZZ_TARGET");
    for (const auto& [name, target] : targets) {
      if (wanted != nullptr && name == wanted) return target;
    }
    std::fputs("SKERRY_FUZZ_TARGET names no target; use ./dev fuzz\n", stderr);
    std::_Exit(2);
  }();
  return chosen;
}

bool reads_messages(Target target) {
  return target == fuzz_onnx || target == fuzz_tensor || target == fuzz_run;
}

}  // namespace
}  // namespace skerry

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" {

std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t max_size);

std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size, std::size_t max_size,
                                    unsigned seed) {
  if (skerry::reads_messages(skerry::chosen_target()) && seed % 4 != 0) {
    const std::string changed = skerry::mutate_message({reinterpret_cast<char*>(data), size}, seed);
    if (!changed.empty() && changed.size() <= max_size) {
      std::ranges::copy(changed, data);
      return changed.size();
    }
  }
  return LLVMFuzzerMutate(data, size, max_size);
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    skerry::chosen_target()(std::as_bytes(std::span(data, size)));
  } catch (const skerry::Error&) {
    return 0;
  }
  return 0;
}
}
// NOLINTEND(readability-identifier-naming)
