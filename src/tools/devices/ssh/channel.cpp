#include "tools/devices/ssh/channel.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "core/base/text.h"
#include "core/platform/files/blob.h"

namespace skerry::ssh {
namespace {

constexpr std::size_t header_bytes = 5;  // The kind, and the body's length
constexpr std::size_t piece_bytes = std::size_t{1} << 16;
constexpr std::size_t longest_body = std::size_t{1} << 20;
constexpr double ping_seconds = 2;

bool is_passing(ssize_t count) { return count < 0 && (errno == EAGAIN || errno == EINTR); }

}  // namespace

Strings Message::fields(std::size_t count) const {
  Strings parts(1);
  for (const char c : body) c == '\0' ? void(parts.emplace_back()) : parts.back().push_back(c);
  if (parts.size() != count) throw Lost();
  return parts;
}

Channel::Channel(int in, int out, double patience) : in_(in), out_(out), patience_(patience) {
  for (const int end : {in, out}) fcntl(end, F_SETFL, fcntl(end, F_GETFL) | O_NONBLOCK);
}

void Channel::append(Kind kind, std::string_view body) {
  unsent_ += static_cast<char>(kind);
  for (int shift = 0; shift < 32; shift += 8) unsent_ += static_cast<char>(body.size() >> shift);
  unsent_ += body;
}

void Channel::send(Kind kind, std::string_view body) {
  append(kind, body);
  while (unsent_.size() > piece_bytes) {
    if (ended_) throw Lost();
    pump(ping_seconds, {});
  }
}

void Channel::send(Kind kind, const Strings& fields) { send(kind, join(fields, {"\0", 1})); }

void Channel::send_contents(int file, FunctionRef<void(std::size_t)> sent) {
  std::string piece(piece_bytes, '\0');
  while (const ssize_t count = read(file, piece.data(), piece.size())) {
    if (is_passing(count)) continue;
    if (count < 0) fail("{}", std::strerror(errno));
    send(Kind::data, std::string_view(piece).substr(0, count));
    sent(count);
  }
  send(Kind::end);
}

void Channel::read_some() {
  const std::size_t before = received_.size();
  received_.resize(before + piece_bytes);
  const ssize_t count = read(in_, received_.data() + before, piece_bytes);
  received_.resize(before + std::max<ssize_t>(count, 0));
  ended_ = count <= 0 && !is_passing(count);
  silence_ = {};
  std::string_view rest = received_;
  while (rest.size() >= header_bytes) {
    const std::size_t length = read_unsigned(std::as_bytes(std::span(rest.substr(1, 4))), false);
    if (length > longest_body) throw Lost();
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
  std::vector<pollfd> ends = {{in_, POLLIN}, {unsent_.empty() ? -1 : out_, POLLOUT}};
  for (const int other : others) ends.push_back({other, POLLIN});
  if (::poll(ends.data(), ends.size(), static_cast<int>(1000 * std::min(seconds, ping_seconds))) <
      0)
    return false;  // A signal, which the caller may want to see
  if (ends[0].revents != 0) read_some();
  if (ends[1].revents != 0) {
    const ssize_t count = write(out_, unsent_.data(), unsent_.size());
    // If the other end has left, its last words are still to be read.
    if (!is_passing(count)) unsent_.erase(0, count < 0 ? unsent_.size() : count);
  }
  if (silence_.seconds() > patience_) throw Lost();
  return std::ranges::none_of(std::span(ends).subspan(2), &pollfd::revents);
}

std::optional<Message> Channel::poll(double seconds, std::span<const int> others) {
  for (const Stopwatch watch; messages_.empty();) {
    if (ended_) throw Lost();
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
    if (piece.kind != Kind::data) throw Lost();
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
