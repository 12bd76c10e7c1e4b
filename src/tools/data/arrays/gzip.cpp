#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <vector>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "tools/data/arrays/compression.h"

namespace skerry {
namespace {

constexpr std::size_t chunk_bytes = 128 << 10;
/// Deflate's best case is 258 bytes from two bits.
constexpr std::size_t max_ratio = 1032;

class Inflater {
 public:
  Inflater(const Blob& packed, Framing framing)
      : packed_(packed), rest_(packed.bytes()), framing_(framing) {
    const int window = framing == Framing::gzip ? 16 + MAX_WBITS : -MAX_WBITS;
    require(inflateInit2(&stream_, window) == Z_OK, "there is no memory to unpack it");
  }
  ~Inflater() { inflateEnd(&stream_); }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;

  /// Fills `out`, unless the stream ends first. Returns the part that was filled.
  ByteSpan read(std::span<std::byte> out) {
    stream_.next_out = reinterpret_cast<Bytef*>(out.data());
    stream_.avail_out = out.size();
    while (stream_.avail_out > 0 && !ended_) {
      check_interrupt();
      const ByteSpan chunk = rest_.first(std::min(rest_.size(), chunk_bytes));
      stream_.next_in = reinterpret_cast<const Bytef*>(chunk.data());
      stream_.avail_in = chunk.size();
      const int status = inflate(&stream_, Z_NO_FLUSH);
      const std::size_t used = chunk.size() - stream_.avail_in;
      packed_.done_with(chunk.first(used));
      rest_ = rest_.subspan(used);
      require(status != Z_BUF_ERROR, "its compressed data is cut off; copy it again");
      require(status == Z_OK || status == Z_STREAM_END,
              "its compressed data is damaged ({}); copy it again",
              stream_.msg ? stream_.msg : zError(status));
      // A gzip file may hold several streams, one after another.
      if (status == Z_STREAM_END) {
        ended_ = framing_ != Framing::gzip || !is_gzip(rest_) || inflateReset(&stream_) != Z_OK;
      }
    }
    return out.first(out.size() - stream_.avail_out);
  }

 private:
  const Blob& packed_;
  ByteSpan rest_;
  Framing framing_;
  z_stream stream_{};
  bool ended_ = false;
};

}  // namespace

bool is_gzip(ByteSpan bytes) { return as_text(bytes).starts_with("\x1f\x8b\x08"); }

std::string expand_start(const Blob& packed, Framing framing, std::size_t count) {
  std::vector<std::byte> start(count);
  return std::string(as_text(Inflater(packed, framing).read(start)));
}

Blob expand(const Blob& packed, Framing framing, std::size_t size) {
  require(size <= max_expanded_bytes,
          "it would unpack to {}, and the limit is {} GiB; store it without compression",
          byte_text(size), max_expanded_bytes >> 30);
  require(size / max_ratio <= packed.size(),
          "it is cut off or damaged: {} cannot unpack to {}; copy it again",
          byte_text(packed.size()), byte_text(size));
  Inflater inflater(packed, framing);
  BlobWriter writer(size);
  std::vector<std::byte> buffer(chunk_bytes);
  std::size_t total = 0;
  for (ByteSpan part = inflater.read(buffer); !part.empty(); part = inflater.read(buffer)) {
    total += part.size();
    require(total <= size, "it is damaged: it unpacks to more than the {} bytes that it declares",
            size);
    writer.write(part);
  }
  require(total == size, "it is cut off: it unpacks to {} bytes of {}; copy it again", total, size);
  packed.done_with_all();
  return writer.finish();
}

}  // namespace skerry
