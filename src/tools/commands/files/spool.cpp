#include "tools/commands/files/spool.h"

#include <algorithm>

namespace skerry {

Spool::Spool(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) cannot("write", error.message());
  file_ = File::unnamed_in(folder_);
  if (!file_) cannot("write", last_error());
}

Spool::Range Spool::append(std::span<const std::byte> bytes) {
  const Range range{size_, std::ssize(bytes)};
  if (!file_.write(bytes)) cannot("write", last_error());
  size_ += range.size;
  return range;
}

void Spool::read(Range range, FunctionRef<void(std::span<const std::byte>)> use) const {
  std::vector<std::byte> buffer(std::min(range.size, Index{1} << 20));
  while (range.size > 0) {
    const auto piece = std::span(buffer).first(std::min(range.size, std::ssize(buffer)));
    if (!file_.read_at(range.offset, piece)) cannot("read back", last_error());
    use(piece);
    range = {range.offset + std::ssize(piece), range.size - std::ssize(piece)};
  }
}

void Spool::cannot(std::string_view verb, std::string_view reason) const {
  fail("cannot {} files in '{}': {}; choose another folder", verb, folder_.string(), reason);
}

}  // namespace skerry
