#include "tools/data/files/data_file.h"

#include <algorithm>

#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "tools/data/arrays/compression.h"
#include "tools/data/images/image.h"

namespace skerry {
namespace {

constexpr std::pair<std::string_view, FileKind> endings[] = {
    {".jpg", FileKind::image},   {".jpeg", FileKind::image},    {".jpe", FileKind::image},
    {".jfif", FileKind::image},  {".png", FileKind::image},     {".bmp", FileKind::image},
    {".npy", FileKind::npy},     {".npz", FileKind::npz},       {".pb", FileKind::proto},
    {".bin", FileKind::raw},     {".raw", FileKind::raw},       {".idx", FileKind::idx},
    {"-ubyte", FileKind::idx},   {"-ubyte.gz", FileKind::gzip}, {".idx.gz", FileKind::gzip},
    {".npy.gz", FileKind::gzip},
};

/// The arrays of an archive, each named by its key.
std::vector<ZipMember> npz_members(const Blob& file) {
  std::vector<ZipMember> members = list_zip(file);
  std::erase_if(members, [](const ZipMember& member) {
    return !member.name.ends_with(".npy") || member.name.starts_with("__MACOSX/");
  });
  require(!members.empty(), "the archive holds no .npy arrays; unpack it and give the folder");
  for (ZipMember& member : members) member.name.resize(member.name.size() - 4);
  return members;
}

Array open_npz(const Blob& file, const std::string& key, bool takes_sole_array) {
  const std::vector<ZipMember> members = npz_members(file);
  const auto found = members.size() == 1 && takes_sole_array
                         ? members.begin()
                         : std::ranges::find(members, key, &ZipMember::name);
  if (found == members.end()) {
    fail("it holds the arrays {}, but none named '{}'; choose one with FILE.npz:ARRAY",
         join(npz_keys(file)), key);
  }
  const Blob contents = found->unpack();
  return {parse_npy_header(contents.bytes()), contents};
}

FileArray open_gzip(const Blob& file) {
  // The header says how much is to come, so a bomb is refused before it is unpacked.
  const std::string text = expand_start(file, Framing::gzip, 1 << 17);
  const ByteSpan start = std::as_bytes(std::span(text));
  require(is_idx(start) || is_npy(start),
          "it is gzipped, but holds no IDX or .npy array; unpack it first");
  const ArrayHeader header = is_idx(start) ? parse_idx_header(start) : parse_npy_header(start);
  return {{header, expand(file, Framing::gzip, header.file_size())}, is_idx(start)};
}

}  // namespace

FileKind kind_by_name(std::string_view path) {
  const std::string name = lowercase(path);
  for (const auto& [ending, kind] : endings) {
    if (name.ends_with(ending)) return kind;
  }
  return FileKind::unknown;
}

FileKind kind_of(std::string_view path, ByteSpan bytes) {
  if (is_npy(bytes)) return FileKind::npy;
  const FileKind named = kind_by_name(path);
  if (named == FileKind::raw || named == FileKind::proto) return named;
  if (is_image(bytes)) return FileKind::image;
  if (is_zip(bytes)) return FileKind::npz;
  if (is_gzip(bytes)) return FileKind::gzip;
  return is_idx(bytes) ? FileKind::idx : FileKind::unknown;
}

std::vector<std::string> npz_keys(const Blob& file) {
  return mapped(npz_members(file), &ZipMember::name);
}

FileArray open_array(const Blob& file, FileKind kind, const std::string& usual,
                     const std::string& chosen) {
  reject_placeholder(file.bytes());
  require(chosen.empty() || kind == FileKind::npz,
          "it is no .npz archive, and so has no array '{}'; give the file alone", chosen);
  switch (kind) {
    case FileKind::npy: return {{parse_npy_header(file.bytes()), file}};
    case FileKind::idx: return {{parse_idx_header(file.bytes()), file}, true};
    case FileKind::npz: return {open_npz(file, chosen.empty() ? usual : chosen, chosen.empty())};
    case FileKind::gzip: return open_gzip(file);
    case FileKind::proto: return {Array(parse_onnx_tensor(file.bytes()).tensor)};
    default:
      fail(
          "it is not a .npy, .npz, IDX, JPEG, PNG or BMP file; convert it to one of those, or "
          "name it .pb if it is an ONNX tensor, or .bin if it is bare numbers");
  }
}

void reject_placeholder(ByteSpan bytes) {
  require(!bytes.empty(), "it is empty; copy or save it again");
  const std::string start = lowercase(trimmed(as_text(bytes).substr(0, 256)));
  require(!start.starts_with("version https://git-lfs"),
          "it is a Git LFS pointer, not the data; run 'git lfs pull'");
  require(!start.starts_with("<!doctype html") && !start.starts_with("<html"),
          "it is an HTML page, not the data; download the raw file");
}

}  // namespace skerry
