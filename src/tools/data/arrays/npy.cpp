#include <algorithm>
#include <charconv>

#include "core/base/convert.h"
#include "core/platform/characters.h"
#include "core/platform/files/atomic_file.h"
#include "tools/data/arrays/array.h"

namespace skerry {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t max_string_length = 1 << 22;

constexpr DType numpy_types[] = {DType::f16, DType::f32, DType::f64, DType::boolean,
                                 DType::i8,  DType::i16, DType::i32, DType::i64,
                                 DType::u8,  DType::u16, DType::u32, DType::u64};

/// NumPy's code for one of `numpy_types`: its initial and its size, such as "f4" for float32.
std::string code_of(DType dtype) { return format("{}{}", name_of(dtype)[0], size_of(dtype)); }

[[noreturn]] void damaged() { fail("its .npy header is damaged; save it again with numpy.save"); }

void skip(std::string_view& text, std::string_view characters) {
  text.remove_prefix(std::min(text.find_first_not_of(characters), text.size()));
}

/// The text from the value of `key` on, in a Python dict.
std::string_view value_of(std::string_view dict, std::string_view key) {
  const std::size_t at = dict.find(key);
  if (at == std::string_view::npos) damaged();
  dict.remove_prefix(at + key.size());
  skip(dict, "'\"");
  skip(dict, ": ");
  if (dict.empty()) damaged();
  return dict;
}

Index take_size(std::string_view& text) {
  Index size = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), size);
  if (error != std::errc() || size < 0) damaged();
  text.remove_prefix(end - text.data());
  return size;
}

void parse_type(std::string_view text, ArrayHeader& header) {
  require(text[0] != '[', "it holds records with named fields; save one field as a plain array");
  text = text.substr(1, text.find(text[0], 1) - 1);
  header.big_endian = text.starts_with('>');
  skip(text, "<>|=");
  require(!text.starts_with('O'),
          "it holds pickled Python objects, which are not safe to read; save an array of numbers, "
          "as with numpy.stack(arrays), or of strings, as with array.astype(str)");
  if (text.starts_with('U') || text.starts_with('S')) {
    const bool wide = text[0] == 'U';
    text.remove_prefix(1);
    const auto length = static_cast<std::size_t>(take_size(text));
    require(length > 0 && length <= max_string_length,
            "its strings have {} characters; they must have 1 to {}", length, max_string_length);
    header.dtype = DType::string;
    header.text = wide ? ArrayHeader::Text::utf32 : ArrayHeader::Text::bytes;
    header.item_size = length * (wide ? 4 : 1);
    return;
  }
  const auto* found = std::ranges::find(numpy_types, text, code_of);
  require(found != std::end(numpy_types),
          "its element type '{}' is not supported; convert it, as with array.astype('float32')",
          text.substr(0, 16));
  header.dtype = *found;
  header.item_size = size_of(*found);
}

Shape parse_shape(std::string_view text) {
  if (text[0] != '(') damaged();
  Shape shape;
  for (skip(text, "( "); !text.starts_with(')'); skip(text, "L, "))
    shape.push_back(take_size(text));
  element_count(shape);
  return shape;
}

std::string header_of(std::string_view code, const Shape& shape) {
  constexpr std::size_t max_digits = 20;
  std::string sizes;
  for (const Index size : shape) sizes += format("{}, ", size);
  std::string dict =
      format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}), }}", code, sizes);
  const std::size_t prefix = magic.size() + 4;
  const std::size_t room = shape.empty() ? 0 : max_digits - std::to_string(shape[0]).size();
  dict.resize(round_up(prefix + dict.size() + room + 1, 64) - prefix, ' ');
  dict.back() = '\n';
  return std::string(magic) + '\1' + '\0' + static_cast<char>(dict.size() & 0xff) +
         static_cast<char>(dict.size() >> 8) + dict;
}

void write_strings(AtomicFile& file, const Tensor& tensor) {
  std::size_t longest = 1;
  const auto strings = tensor.values<std::string_view>();
  for (const auto text : strings) longest = std::max(longest, code_points(text).size());
  file.write(header_of(format("U{}", longest), tensor.shape()));
  for (const auto text : strings) {
    std::u32string codes = code_points(text);
    codes.resize(longest);
    file.write(std::as_bytes(std::span(codes)));
  }
}

}  // namespace

bool is_npy(ByteSpan bytes) { return as_text(bytes).starts_with(magic); }

ArrayHeader parse_npy_header(ByteSpan bytes) {
  require(is_npy(bytes), "it is not a .npy file; save it with numpy.save");
  require(bytes.size() >= 12, "it is cut off in its header; copy it again");
  const int version = std::to_integer<int>(bytes[6]);
  require(version >= 1 && version <= 3, "it has .npy version {}; versions 1 to 3 are supported",
          version);
  const std::size_t start = version == 1 ? 10 : 12;
  ArrayHeader header;
  header.offset = start + read_unsigned(bytes.subspan(8, start - 8), false);
  require(bytes.size() >= header.offset, "it is cut off in its header; copy it again");

  const std::string_view dict = as_text(bytes).substr(start, header.offset - start);
  parse_type(value_of(dict, "descr"), header);
  const std::string_view order = value_of(dict, "fortran_order");
  header.column_major = order.starts_with("True");
  if (!header.column_major && !order.starts_with("False")) damaged();
  header.shape = parse_shape(value_of(dict, "shape"));
  return header;
}

DType npy_dtype(DType dtype) {
  if (dtype == DType::string || std::ranges::count(numpy_types, dtype) > 0) return dtype;
  if (is_float(dtype)) return DType::f32;
  if (is_integer(dtype)) return dtype == DType::u4 || dtype == DType::u2 ? DType::u8 : DType::i8;
  fail("a .npy file cannot hold a value of type {}", dtype);
}

std::string npy_header(DType dtype, const Shape& shape) {
  require(dtype != DType::string, "strings cannot be written piece by piece");
  return header_of(code_of(npy_dtype(dtype)), shape);
}

void write_npy(const std::filesystem::path& path, const Tensor& tensor) {
  const Tensor stored = converted(tensor, npy_dtype(tensor.dtype()));
  AtomicFile file(path);
  if (stored.dtype() == DType::string) {
    write_strings(file, stored);
  } else {
    file.write(npy_header(stored.dtype(), stored.shape()));
    file.write({stored.bytes(), stored.byte_size()});
  }
  file.commit();
}

}  // namespace skerry
