#include "core/onnx/readers.h"

#include <algorithm>
#include <charconv>

#include "core/base/convert.h"
#include "core/onnx/protobuf.h"
#include "core/platform/files/blob.h"

namespace skerry::onnx {
namespace {

/// Smaller tensors are copied at once: they are mostly biases and shapes, which are read anyway.
constexpr std::size_t least_borrowed_bytes = 16384;

/// The fields of a TensorProto.
struct Proto {
  std::string_view name;
  Shape shape;
  Index type = 0;
  std::optional<std::string_view> raw;
  std::vector<float> floats;
  std::vector<double> doubles;
  Ints integers;
  Strings strings;
  bool external = false;
  std::map<std::string_view, std::string_view> placement;

  explicit Proto(std::string_view message) {
    for (Fields f(message); const int field = f.next();) {
      switch (field) {
        case 1: f.append(shape); break;
        case 2: type = f.integer(); break;
        case 3: fail("tensors in segments are not supported");
        case 4: f.append(floats); break;
        case 5:
        case 7:
        case 11: f.append(integers); break;
        case 6: strings.emplace_back(f.bytes()); break;
        case 8: name = f.bytes(); break;
        case 9: raw = f.bytes(); break;
        case 10: f.append(doubles); break;
        case 13: {
          const std::string_view entry = f.bytes();
          placement[field_of(entry, 1)] = field_of(entry, 2);
          break;
        }
        case 14: external = f.integer() == 1; break;
        default: break;
      }
    }
  }

  Index placed(std::string_view key, Index fallback) const {
    const auto found = placement.find(key);
    if (found == placement.end()) return fallback;
    const std::string_view text = found->second;
    Index number = -1;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
    require(number >= 0 && end == text.data() + text.size(),
            "the {} of its external data is '{}', which is not a size", key, text);
    return number;
  }
};

/// Spreads elements narrower than a byte to one a byte, and makes each bool 0 or 1.
Tensor unpacked(DType dtype, const Shape& shape, std::string_view bytes) {
  Tensor tensor(dtype, shape);
  const int bits = bits_of(dtype);
  for (Index i = 0; i < tensor.size(); ++i) {
    const int code = (bytes[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
    tensor.bytes()[i] = static_cast<std::byte>(dtype == DType::boolean ? code != 0 : code);
  }
  return tensor;
}

Value from_proto(Proto& proto, Storage& storage) {
  const DType dtype = dtype_from_onnx(proto.type);
  const Index count = element_count(proto.shape);
  Value value{.name = std::string(proto.name), .role = Role::constant};
  value.type = {dtype, to_dims(proto.shape)};
  if (dtype == DType::string) {
    value.data = Tensor::of_strings(proto.shape, std::move(proto.strings));
    return value;
  }

  const Index size = divide_up(count * bits_of(dtype), 8);
  StoredBytes stored;
  std::string narrowed;
  if (proto.external) {
    const Index length = proto.placed("length", size);
    stored = storage.external(proto.placement["location"], proto.placed("offset", 0),
                              length > 0 ? length : size);
  } else if (proto.raw) {
    stored = storage.internal(*proto.raw);
  } else if (dtype == DType::f32) {
    stored.bytes = as_text(std::as_bytes(std::span(proto.floats)));
  } else if (dtype == DType::f64) {
    stored.bytes = as_text(std::as_bytes(std::span(proto.doubles)));
  } else {
    // Each integer holds the bits of one element, or one byte of packed ones.
    for (const Index& bits : proto.integers) {
      narrowed.append(reinterpret_cast<const char*>(&bits), size_of(dtype));
    }
    stored.bytes = narrowed;
  }
  require(std::ssize(stored.bytes) == size, "{} {} takes {} bytes, but {} are stored", dtype,
          proto.shape, size, stored.bytes.size());

  if (bits_of(dtype) < 8 || dtype == DType::boolean) {
    value.data = unpacked(dtype, proto.shape, stored.bytes);
    return value;
  }
  value.data = Tensor::view(dtype, proto.shape, stored.bytes.data(), stored.owner);
  value.borrowed = (proto.external || proto.raw) && stored.bytes.size() >= least_borrowed_bytes;
  if (!value.borrowed) value.data = value.data.clone();
  return value;
}

void read_tensor_type(std::string_view message, ValueInfo& info) {
  for (Fields f(message); const int field = f.next();) {
    if (field == 1) {
      const Index code = f.integer();
      info.dtype = code == 0 ? DType::undefined : dtype_from_onnx(code);
    }
    if (field != 2) continue;
    info.shape.emplace();
    for (Fields dims(f.bytes()); dims.next() == 1;) {
      Dimension& dimension = info.shape->emplace_back();
      for (Fields dim(dims.bytes()); const int part = dim.next();) {
        if (part == 1) dimension.size = dim.integer();
        if (part == 2) dimension.name = dim.bytes();
      }
    }
    require(info.shape->size() <= max_rank, "it has {} axes; the limit is {}", info.shape->size(),
            max_rank);
  }
}

void read_type(std::string_view message, ValueInfo& info) {
  for (Fields f(message); const int field = f.next();) {
    if (field == 1) read_tensor_type(f.bytes(), info);
    require(field != 5 && field != 8, "maps and sparse tensors are not supported");
    if (field != 4 && field != 9) continue;
    bool& container = field == 4 ? info.sequence : info.optional;
    require(!container && !info.sequence, "nested sequences are not supported");
    container = true;
    read_type(field_of(f.bytes(), 1), info);
  }
}

}  // namespace

Value read_tensor(std::string_view message, Storage& storage) {
  Proto proto(message);
  try {
    return from_proto(proto, storage);
  } catch (const Error& error) {
    fail("tensor '{}': {}", proto.name, error.what());
  }
}

Value read_sparse_tensor(std::string_view message, Storage& storage) {
  Shape shape;
  for (Fields f(message); const int field = f.next();) {
    if (field == 3) f.append(shape);
  }
  Value value = read_tensor(field_of(message, 1), storage);
  const Tensor values = value.owned_data();
  const Ints indices = to_ints(read_tensor(field_of(message, 2), storage).owned_data());
  Tensor dense = Tensor::zeros(values.dtype(), shape);

  // An element has one index into the flattened tensor, or one an axis.
  const Shape extents = std::ssize(indices) == values.size() ? Shape{dense.size()} : shape;
  require(std::ssize(indices) == values.size() * std::ssize(extents),
          "the sparse tensor '{}' has {} values, but {} indices", value.name, values.size(),
          indices.size());
  const std::size_t width = size_of(values.dtype());
  auto index = indices.begin();
  for (Index i = 0; i < values.size(); ++i) {
    Index position = 0;
    for (const Index extent : extents) {
      require(*index >= 0 && *index < extent, "the sparse tensor '{}' has the index {}, out of {}",
              value.name, *index, extent);
      position = position * extent + *index++;
    }
    std::copy_n(values.bytes() + i * width, width, dense.bytes() + position * width);
  }
  value.type = type_of(dense);
  value.data = dense.dtype() == DType::string ? dense.clone() : dense;
  return value;
}

ValueInfo read_value_info(std::string_view message) {
  ValueInfo info{.name = std::string(field_of(message, 1))};
  try {
    read_type(field_of(message, 2), info);
  } catch (const Error& error) {
    fail("the type of '{}': {}", info.name, error.what());
  }
  return info;
}

}  // namespace skerry::onnx
