#include "tools/commands/files/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include "core/platform/files/blob.h"

namespace skerry {

Spool::Spool(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) cannot("write", error.message());
  std::string name = folder_ / ".skerry-XXXXXX";
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_) cannot("write", std::strerror(errno));
  unlink(name.c_str());
}

Spool::Range Spool::append(std::span<const std::byte> bytes) {
  const Range range{size_, std::ssize(bytes)};
  if (!write_fully(file_.get(), bytes)) cannot("write", std::strerror(errno));
  size_ += range.size;
  return range;
}

void Spool::read(Range range, FunctionRef<void(std::span<const std::byte>)> use) const {
  std::vector<std::byte> buffer(std::min(range.size, Index{1} << 20));
  while (range.size > 0) {
    const ssize_t got =
        pread(file_.get(), buffer.data(), std::min(range.size, std::ssize(buffer)), range.offset);
    if (got < 0 && errno == EINTR) continue;
    if (got <= 0) cannot("read back", got < 0 ? std::strerror(errno) : "the file was cut short");
    use(std::span(buffer).first(got));
    range = {range.offset + got, range.size - got};
  }
}

void Spool::cannot(std::string_view verb, std::string_view reason) const {
  fail("cannot {} files in '{}': {}; choose another folder", verb, folder_.string(), reason);
}

}  // namespace skerry
