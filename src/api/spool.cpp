#include "api/spool.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

namespace skerry {

Spool::Spool(std::filesystem::path folder) : folder_(std::move(folder)) {
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (error) cannot("write", error.message());
  std::string name = folder_ / ".skerry-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) cannot("write", std::strerror(errno));
  unlink(name.c_str());
}

Spool::~Spool() { close(descriptor_); }

Spool::Range Spool::append(std::span<const std::byte> bytes) {
  const Range range{size_, std::ssize(bytes)};
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0 && errno == EINTR) continue;
    if (written < 0) cannot("write", std::strerror(errno));
    bytes = bytes.subspan(written);
  }
  size_ += range.size;
  return range;
}

void Spool::read(Range range, FunctionRef<void(std::span<const std::byte>)> use) const {
  std::vector<std::byte> buffer(std::min(range.size, Index{1} << 20));
  while (range.size > 0) {
    const ssize_t got =
        pread(descriptor_, buffer.data(), std::min(range.size, std::ssize(buffer)), range.offset);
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
