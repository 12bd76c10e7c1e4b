#include "train/artifacts/checkpoint.h"

#include <algorithm>
#include <set>

#include "core/base/dtype.h"
#include "core/encoding/flat_tables.h"
#include "train/artifacts/checkpoint_fields.h"

namespace skerry {
namespace {

namespace field = checkpoint_fields;

class CheckpointReader : FlatReader {
 public:
  /// `side_file` is empty if the bytes are no file's.
  CheckpointReader(ByteSpan bytes, std::filesystem::path side_file)
      : FlatReader(bytes), side_file_(std::move(side_file)) {}

  Checkpoint read() {
    const Table root = FlatReader::root();
    const auto version = number<std::int32_t>(root, field::root::version);
    require(version >= 1 && version <= field::version,
            "it has version {} of the format, but Skerry reads versions 1 and 2", version);
    Checkpoint result;
    const Table module = table(root, field::root::module);
    check(module != nullptr);
    result.nominal = number<std::uint8_t>(module, field::module::nominal) != 0;
    result.trainable = tensors(module, field::module::trainable, result.nominal);
    result.frozen = tensors(module, field::module::frozen, result.nominal);
    std::set<std::string_view> names;
    for (const auto* list : {&result.trainable, &result.frozen}) {
      for (const NamedTensor& item : *list)
        require(names.insert(item.name).second, "it has two parameters named '{}'", item.name);
    }
    const std::vector<Table> groups = tables(root, field::root::groups);
    require(groups.size() <= 1, "it has {} optimizer groups, but Skerry reads one", groups.size());
    if (!groups.empty()) result.optimizer = optimizer(groups[0]);
    if (const Table bag = table(root, field::root::properties)) result.properties = properties(bag);
    return result;
  }

 private:
  Checkpoint::Optimizer optimizer(Table group) {
    Checkpoint::Optimizer result{number<Index>(group, field::group::step),
                                 number<float>(group, field::group::rate)};
    check(result.step >= 0 && result.step < Index{1} << 62);
    for (const Table state : tables(group, field::group::states)) {
      std::vector<NamedTensor> moments = tensors(state, field::state::moments, false);
      std::ranges::sort(moments, {}, &NamedTensor::name);
      std::vector<Tensor>& list = result.moments[text(state, field::state::name)];
      for (const NamedTensor& moment : moments) list.push_back(moment.tensor);
    }
    return result;
  }

  std::map<std::string, Checkpoint::Property> properties(Table bag) {
    using field::property::name;
    using field::property::value;
    std::map<std::string, Checkpoint::Property> result;
    for (const Table item : tables(bag, field::properties::ints))
      result[text(item, name)] = number<Index>(item, value);
    for (const Table item : tables(bag, field::properties::floats))
      result[text(item, name)] = number<float>(item, value);
    for (const Table item : tables(bag, field::properties::strings))
      result[text(item, name)] = text(item, value);
    return result;
  }

  std::vector<NamedTensor> tensors(Table owner, Slot slot, bool nominal) {
    std::vector<NamedTensor> result;
    for (const Table item : tables(owner, slot)) {
      const std::string name = text(item, field::tensor::name);
      try {
        result.push_back({name, tensor(item, nominal)});
      } catch (const Error& error) {
        fail("at the tensor '{}': {}", name, error.what());
      }
    }
    return result;
  }

  Tensor tensor(Table item, bool nominal) {
    const DType dtype = dtype_from_onnx(number<std::int32_t>(item, field::tensor::type));
    require(dtype != DType::string && bits_of(dtype) >= 8, "a parameter cannot be {}", dtype);
    if (nominal) return {dtype, {0}};
    const Shape shape = numbers<Index>(item, field::tensor::dims);
    const std::size_t size = element_count(shape) * size_of(dtype);
    const auto offset = number<Index>(item, field::tensor::external_offset, -1);
    const ByteSpan data =
        offset >= 0 ? external(offset, size) : elements<std::uint8_t>(item, field::tensor::data);
    require(data.size() == size, "{} {} takes {} bytes, but {} are stored", dtype, shape, size,
            data.size());
    Tensor result(dtype, shape);
    std::ranges::copy(data, result.bytes());
    if (dtype == DType::boolean) {
      for (std::byte& b : std::span(result.bytes(), size)) b = std::byte{b != std::byte{}};
    }
    return result;
  }

  ByteSpan external(std::size_t offset, std::size_t size) {
    require(!side_file_.empty(),
            "its data lies in another file, so load the checkpoint by its path");
    if (side_.size() == 0) allow((side_ = Blob::map(side_file_)).size());
    require(offset <= side_.size() && size <= side_.size() - offset, "'{}' is cut off",
            side_file_.string());
    return charge(side_.bytes().subspan(offset, size));
  }

  std::filesystem::path side_file_;
  Blob side_;
};

}  // namespace

const Tensor* Checkpoint::find(std::string_view name) const {
  for (const auto* list : {&trainable, &frozen}) {
    const auto found = std::ranges::find(*list, name, &NamedTensor::name);
    if (found != list->end()) return &found->tensor;
  }
  return nullptr;
}

Checkpoint load_checkpoint(const std::filesystem::path& path) {
  std::error_code ignored;
  require(
      !std::filesystem::is_directory(path, ignored),
      "'{}' is a folder, but a checkpoint is one file. ONNX Runtime wrote folders up to version "
      "1.15, in a format that Skerry does not read; generate the artifacts again",
      path.string());
  return load_checkpoint(Blob::map(path).bytes(), format("'{}'", path.string()),
                         path.string() + ".data");
}

Checkpoint load_checkpoint(ByteSpan bytes, std::string_view source,
                           const std::filesystem::path& side_file) {
  try {
    require(!bytes.empty(), "it is empty; copy or save it again");
    require(bytes.size() >= 8 && as_text(bytes).substr(4, 4) == field::identifier,
            "it is not a checkpoint of Skerry or of ONNX Runtime");
    return CheckpointReader(bytes, side_file).read();
  } catch (const Error& error) {
    fail("cannot load {}: {}", source, error.what());
  }
}

}  // namespace skerry
