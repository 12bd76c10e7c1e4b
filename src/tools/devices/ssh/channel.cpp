#include "tools/devices/ssh/channel.h"

#include <algorithm>

#include "core/base/text.h"
#include "core/platform/files/blob.h"

namespace skerry::ssh {
namespace {

constexpr std::size_t header_bytes = 5;  // The kind, and the body's length
constexpr std::size_t piece_bytes = std::size_t{1} << 16;
constexpr std::size_t longest_body = std::size_t{1} << 20;
constexpr double ping_seconds = 2;

}  // namespace

Strings Message::fields(std::size_t count) const {
  Strings parts(1);
  for (const char c : body) c == '\0' ? void(parts.emplace_back()) : parts.back().push_back(c);
  if (parts.size() != count) throw ConnectionLost();
  return parts;
}

Channel::Channel(const File& in, const File& out, double patience)
    : in_(in), out_(out), patience_(patience) {
  in.set_nonblocking();
  out.set_nonblocking();
}

void Channel::append(Kind kind, std::string_view body) {
  unsent_ += static_cast<char>(kind);
  for (int shift = 0; shift < 32; shift += 8) unsent_ += static_cast<char>(body.size() >> shift);
  unsent_ += body;
}

void Channel::send(Kind kind, std::string_view body) {
  append(kind, body);
  while (unsent_.size() > piece_bytes) {
    if (ended_) throw ConnectionLost();
    pump(ping_seconds, {});
  }
}

void Channel::send(Kind kind, const Strings& fields) { send(kind, join(fields, {"\0", 1})); }

void Channel::send_contents(const File& file, FunctionRef<void(std::size_t)> sent) {
  const bool is_read = file.read_to_end([&](std::string_view piece) {
    send(Kind::data, piece);
    sent(piece.size());
  });
  if (!is_read) fail("{}", last_error());
  send(Kind::end);
}

void Channel::read_some() {
  const std::size_t before = received_.size();
  received_.resize(before + piece_bytes);
  const std::optional<std::size_t> count = in_.read_some(std::span(received_).subspan(before));
  received_.resize(before + count.value_or(0));
  ended_ = !count;
  silence_ = {};
  std::string_view rest = received_;
  while (rest.size() >= header_bytes) {
    const std::size_t length = read_unsigned(std::as_bytes(std::span(rest.substr(1, 4))), false);
    if (length > longest_body) throw ConnectionLost();
    if (rest.size() < header_bytes + length) break;
    const auto kind = static_cast<Kind>(rest[0]);
    if (kind != Kind::ping)
      messages_.push_back({kind, std::string(rest.substr(header_bytes, length))});
    rest.remove_prefix(header_bytes + length);
  }
  received_.erase(0, received_.size() - rest.size());
}

bool Channel::pump(double seconds, std::span<const int> others) {
  if (since_ping_.seconds() >= ping_seconds) {
    since_ping_ = {};
    append(Kind::ping, {});
  }
  std::vector<FileWatch> ends = {{in_.descriptor()},
                                 {unsent_.empty() ? -1 : out_.descriptor(), true}};
  for (const int other : others) ends.push_back({other});
  // After a signal, the caller may have to act on it.
  if (!wait_for_files(ends, std::min(seconds, ping_seconds))) return false;
  if (ends[0].is_ready) read_some();
  // If the other end has left, drop what is unsent, but go on reading what it sent.
  if (ends[1].is_ready) unsent_.erase(0, out_.write_some(unsent_).value_or(unsent_.size()));
  if (silence_.seconds() > patience_) throw ConnectionLost();
  return std::ranges::none_of(std::span(ends).subspan(2), &FileWatch::is_ready);
}

std::optional<Message> Channel::poll(double seconds, std::span<const int> others) {
  for (const Stopwatch watch; messages_.empty();) {
    if (ended_) throw ConnectionLost();
    const double left = seconds - watch.seconds();
    if (!pump(std::max(left, 0.0), others) || left <= 0) break;
  }
  if (messages_.empty()) return std::nullopt;
  Message first = std::move(messages_.front());
  messages_.pop_front();
  return first;
}

Message Channel::receive() {
  while (true) {
    if (std::optional<Message> message = poll(ping_seconds)) return std::move(*message);
  }
}

void Channel::receive_contents(FunctionRef<void(std::string_view)> take) {
  for (Message piece = receive(); piece.kind != Kind::end; piece = receive()) {
    if (piece.kind != Kind::data) throw ConnectionLost();
    take(piece.body);
  }
}

std::optional<std::string> Channel::pending(Kind kind) const {
  const auto found = std::ranges::find(messages_, kind, &Message::kind);
  return found == messages_.end() ? std::nullopt : std::optional(found->body);
}

void Channel::flush() {
  while (!unsent_.empty() && !ended_) pump(ping_seconds, {});
}

}  // namespace skerry::ssh
