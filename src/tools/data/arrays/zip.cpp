#include <minizip/unzip.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "targets/common/checksum.h"
#include "tools/data/arrays/compression.h"

namespace skerry {
namespace {

constexpr std::size_t max_members = 1 << 20;

/// Lets minizip read an archive from memory as if it were a file.
struct Cursor {
  const Blob& archive;
  std::size_t position = 0;
};

uLong read_from(void*, void* stream, void* out, uLong size) {
  auto& [archive, position] = *static_cast<Cursor*>(stream);
  const ByteSpan part =
      archive.bytes().subspan(position, std::min(size, archive.size() - position));
  std::ranges::copy(part, static_cast<std::byte*>(out));
  archive.done_with(part);
  position += part.size();
  return part.size();
}

long seek_in(void*, void* stream, ZPOS64_T offset, int origin) {
  auto& [archive, position] = *static_cast<Cursor*>(stream);
  if (origin == ZLIB_FILEFUNC_SEEK_CUR) offset += position;
  if (origin == ZLIB_FILEFUNC_SEEK_END) offset += archive.size();
  if (offset > archive.size()) return -1;
  position = offset;
  return 0;
}

unzFile open_archive(Cursor& cursor) {
  zlib_filefunc64_def functions{};
  functions.opaque = &cursor;
  functions.zopen64_file = [](void* opaque, const void*, int) { return opaque; };
  functions.zread_file = read_from;
  functions.zseek64_file = seek_in;
  functions.ztell64_file = [](void*, void* stream) -> ZPOS64_T {
    return static_cast<Cursor*>(stream)->position;
  };
  functions.zclose_file = functions.zerror_file = [](void*, void*) { return 0; };
  return unzOpen2_64("", &functions);
}

void expect_sound(bool condition) {
  require(condition, "the archive is cut off or damaged; copy it again");
}

ByteSpan part_of(ByteSpan bytes, std::size_t at, std::size_t size) {
  expect_sound(at <= bytes.size() && size <= bytes.size() - at);
  return bytes.subspan(at, size);
}

/// A member's unpacked size and its packed bytes, from the directory entry at `entry`. Debian's
/// minizip 1.1 disregards the 64-bit fields that members beyond 4 GiB have, so they are read here.
std::pair<std::size_t, ByteSpan> locate(ByteSpan archive, std::size_t entry,
                                        const unz_file_info64& info) {
  const auto number = [](ByteSpan bytes, std::size_t at, std::size_t size) -> std::size_t {
    return read_unsigned(part_of(bytes, at, size), false);
  };
  ByteSpan extra = part_of(archive, entry + 46 + info.size_filename, info.size_file_extra);
  auto widened = [&, at = std::size_t{0}](std::size_t field) mutable {
    const std::size_t narrow = number(archive, entry + field, 4);
    if (narrow != 0xffffffff) return narrow;
    constexpr std::size_t zip64_tag = 1;
    while (number(extra, 0, 2) != zip64_tag) {
      extra = extra.subspan(part_of(extra, 0, 4 + number(extra, 2, 2)).size());
    }
    at += 8;
    return number(extra, at - 4, 4) | number(extra, at, 4) << 32;
  };
  const std::size_t size = widened(24);
  const std::size_t packed_size = widened(20);
  const std::size_t local = widened(42);
  expect_sound(as_text(part_of(archive, local, 4)) == "PK\3\4");
  const std::size_t start =
      local + 30 + number(archive, local + 26, 2) + number(archive, local + 28, 2);
  return {size, part_of(archive, start, packed_size)};
}

ZipMember current_member(unzFile zip, const Blob& archive) {
  unz_file_info64 info{};
  expect_sound(unzGetCurrentFileInfo64(zip, &info, nullptr, 0, nullptr, 0, nullptr, 0) == UNZ_OK);
  std::string name(info.size_filename, '\0');
  expect_sound(unzGetCurrentFileInfo64(zip, nullptr, name.data(), name.size(), nullptr, 0, nullptr,
                                       0) == UNZ_OK);
  require((info.flag & 1) == 0, "'{}' in it is encrypted; save the archive without a password",
          name);
  require(info.compression_method == 0 || info.compression_method == Z_DEFLATED,
          "'{}' in it is compressed by method {}; save the archive with deflate, the usual one",
          name, info.compression_method);

  const auto [size, packed] = locate(archive.bytes(), unzGetOffset64(zip), info);
  return {std::move(name), size, static_cast<std::uint32_t>(info.crc),
          info.compression_method == Z_DEFLATED, archive.slice(packed)};
}

}  // namespace

Blob ZipMember::unpack() const {
  Blob contents = deflated ? expand(packed, Framing::none, size) : packed;
  std::uint32_t sum = 0;
  contents.for_each_chunk([&](std::string_view chunk) {
    check_interrupt();
    sum = crc_of(chunk, sum);
  });
  require(contents.size() == size && sum == checksum,
          "'{}' in it is damaged (its checksum is wrong); copy it again", name);
  return contents;
}

bool is_zip(ByteSpan bytes) {
  return as_text(bytes).starts_with("PK\3\4") || as_text(bytes).starts_with("PK\5\6");
}

std::vector<ZipMember> list_zip(const Blob& archive) {
  if (as_text(archive.bytes()).starts_with("PK\5\6")) return {};
  Cursor cursor{archive};
  const std::unique_ptr<void, int (*)(unzFile)> zip(open_archive(cursor), unzClose);
  unz_global_info64 info{};
  expect_sound(zip && unzGetGlobalInfo64(zip.get(), &info) == UNZ_OK);
  require(info.number_entry <= max_members, "the archive has {} members; the limit is {}",
          info.number_entry, max_members);

  std::vector<ZipMember> members;
  for (std::size_t i = 0; i < info.number_entry; ++i) {
    expect_sound((i == 0 ? unzGoToFirstFile(zip.get()) : unzGoToNextFile(zip.get())) == UNZ_OK);
    ZipMember member = current_member(zip.get(), archive);
    if (!member.name.ends_with('/')) members.push_back(std::move(member));
  }
  return members;
}

}  // namespace skerry
