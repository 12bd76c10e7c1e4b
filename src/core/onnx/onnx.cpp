#include "core/onnx/onnx.h"

#include <array>

#include "core/onnx/protobuf.h"
#include "core/onnx/readers.h"
#include "core/platform/files/blob.h"

namespace skerry {
namespace {

using namespace std::string_view_literals;
using onnx::Fields;

struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view description;
};

/// What people mistake for an ONNX model.
constexpr std::array<Signature, 16> other_formats = {{
    {0, "version https://git-lfs", "a Git LFS pointer, not the model; run 'git lfs pull'"},
    {0, "PK\x03\x04",
     "a zip archive, such as a PyTorch or Keras file; unpack it or export it to ONNX"},
    {0, "\x1f\x8b", "a gzip archive; unpack it first"},
    {0, "\x89HDF", "an HDF5 file, such as a Keras model; convert it to ONNX with tf2onnx"},
    {4, "TFL3", "a TensorFlow Lite model; convert it to ONNX with tf2onnx"},
    {4, "ORTM", "in ONNX Runtime's own .ort format; use the .onnx file that it was made from"},
    {4, "NVDA", "an NVDLA loadable; give the folder that `compile` wrote, the one above build/"},
    {0, "GGUF", "a GGUF model; export the original to ONNX"},
    {8, "{\"", "a safetensors file, which holds only weights; export the model to ONNX"},
    {0, "\x80\x02", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x03", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x04", "a Python pickle; export the model to ONNX"},
    {0, "\x80\x05", "a Python pickle; export the model to ONNX"},
    {0, "\xff\xd8\xff", "a JPEG image; give the model first, then its inputs"},
    {0, "\x89PNG", "a PNG image; give the model first, then its inputs"},
    {0, "\x93NUMPY", "a NumPy array; give the model first, then its inputs"},
}};

/// Writers put the IR version first. The 64-bit length that opens a safetensors file may look so.
bool starts_like_a_model(std::string_view file) {
  return file.starts_with('\x08') && !file.substr(0, 8).ends_with("\0\0\0\0"sv);
}

void refuse_other_formats(std::string_view file) {
  require(!file.empty(), "it is empty; export or download it again");
  if (starts_like_a_model(file)) return;
  for (const auto& [offset, magic, description] : other_formats) {
    require(file.size() < offset || !file.substr(offset).starts_with(magic), "it is {}",
            description);
  }
  const std::size_t start = file.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  require(start == file.npos || file[start] != '<',
          "it is an HTML page, not the model; download the raw file instead of the page about it");
}

/// Gives the overridable inputs.
std::vector<OverridableInput> read_model(std::string_view file, onnx::Storage& storage,
                                         Model& model) {
  Index ir_version = 0;
  ModelInfo& info = model.info;
  std::string_view graph;
  onnx::Opsets opsets;
  std::vector<std::string_view> functions;
  try {
    for (Fields f(file); const int field = f.next();) {
      switch (field) {
        case 1: ir_version = f.integer(); break;
        case 2: info.producer = f.bytes(); break;
        case 3: info.producer_version = f.bytes(); break;
        case 4: info.domain = f.bytes(); break;
        case 5: info.version = f.integer(); break;
        case 6: info.description = f.bytes(); break;
        case 7: graph = f.bytes(); break;
        case 8: onnx::read_opset(f.bytes(), opsets); break;
        case 14: {
          const std::string_view entry = f.bytes();
          info.metadata[std::string(onnx::field_of(entry, 1))] = onnx::field_of(entry, 2);
          break;
        }
        case 25: functions.push_back(f.bytes()); break;
        default: break;
      }
    }
  } catch (const protozero::end_of_buffer_exception&) {
    require(!starts_like_a_model(file), "it is cut off after {} bytes; copy or download it again",
            file.size());
    throw;
  }
  require(!graph.empty(), "it holds no graph, so it is cut off or not an ONNX model");
  require(!opsets.empty(), "it names no opset, so it is cut off or damaged; download it again");
  info.opset = opsets.contains("") ? opsets.at("") : 0;
  std::vector<OverridableInput> initialized =
      onnx::read_main_graph(graph, opsets, functions, storage, model);
  require(!info.outputs.empty(), "its graph has no outputs");
  // Older versions had to list every weight as an input.
  if (ir_version < 4) initialized.clear();
  return initialized;
}

Model load(std::span<const std::byte> bytes, onnx::Storage& storage, std::string source,
           Overridable* overridable = nullptr) {
  Model model{.source = std::move(source)};
  const std::string_view file = as_text(bytes);
  try {
    refuse_other_formats(file);
    std::vector<OverridableInput> inputs = read_model(file, storage, model);
    if (overridable != nullptr) overridable->inputs = std::move(inputs);
  } catch (const Error& error) {
    fail("cannot load {}: {}", model.source, error.what());
  } catch (const protozero::exception&) {
    fail("cannot load {}: it is {}", model.source,
         starts_like_a_model(file) ? "damaged or not an ONNX model; export or download it again"sv
                                   : "not an ONNX model"sv);
  }
  return model;
}

/// When a file was last written, and its size. Absent if it is gone, or is no regular file.
using Stamp = std::optional<std::pair<std::filesystem::file_time_type, std::uintmax_t>>;

Stamp stamp_of(const std::filesystem::path& path) {
  std::error_code missing;
  const std::uintmax_t size = file_size(path, missing);
  return missing ? Stamp() : std::pair(last_write_time(path, missing), size);
}

}  // namespace

Model load_onnx(const std::filesystem::path& path, Overridable* overridable) {
  const Blob file = Blob::map(path);
  onnx::Storage storage(path, file);
  Model model = load(file.bytes(), storage, format("'{}'", path.string()), overridable);
  if (overridable == nullptr || overridable->inputs.empty()) return model;
  std::map<std::filesystem::path, Stamp> stamps = {{absolute(path), stamp_of(path)}};
  for (const auto& other : storage.external_files()) stamps[absolute(other)] = stamp_of(other);
  overridable->reload = [file, stamps, where = absolute(path), source = model.source] {
    for (const auto& [name, stamp] : stamps) {
      const Stamp now = stamp_of(name);
      require(!now || now == stamp,
              "'{}' has changed since it was loaded, and is needed to feed an initializer; load "
              "the model again",
              name.string());
    }
    onnx::Storage again(where, file);
    return load(file.bytes(), again, source);
  };
  return model;
}

Model load_onnx(std::span<const std::byte> bytes, Overridable* overridable) {
  onnx::Storage none;
  Model model = load(bytes, none, "the model", overridable);
  if (overridable == nullptr || overridable->inputs.empty()) return model;
  overridable->reload = [copy = std::vector(bytes.begin(), bytes.end())] {
    return load_onnx(copy);
  };
  return model;
}

void make_input(Model& model, const OverridableInput& input) {
  model.graph.values[input.value] = {input.info.name, Role::input, onnx::declared_type(input.info)};
  model.graph.inputs.push_back(input.value);
  model.info.inputs.push_back(input.info);
}

std::vector<std::filesystem::path> external_files(const std::filesystem::path& path) {
  const Blob file = Blob::map(path);
  onnx::Storage storage(path, file);
  load(file.bytes(), storage, format("'{}'", path.string()));
  return storage.external_files();
}

NamedTensor parse_onnx_tensor(std::span<const std::byte> bytes) {
  try {
    onnx::Storage storage;
    Value value = onnx::read_tensor(as_text(bytes), storage);
    return {value.name, value.owned_data()};
  } catch (const protozero::exception&) {
    fail("it is not an ONNX tensor, or it is cut off");
  }
}

}  // namespace skerry
