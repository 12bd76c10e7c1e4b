#include "tools/devices/ssh/agent.h"

#include <algorithm>
#include <map>

#include <array>
#include <cerrno>
#include <cstdlib>
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/platform/files/folder_change.h"
#include "core/platform/files/paths.h"
#include "tools/devices/ssh/connection.h"
#include "tools/devices/ssh/file_store.h"

namespace skerry::ssh {
namespace {

namespace fs = std::filesystem;

/// How long a command may run on after its client has fallen silent.
constexpr double silent_client_seconds = 30;

constexpr std::uintmax_t disk_block = 4096;

struct Request {
  struct File {
    std::string hash;
    std::uintmax_t size;
    fs::path place;
  };
  Strings arguments;
  std::vector<fs::path> folders;
  std::map<fs::path, fs::path> links;
  std::vector<File> files;
  std::vector<fs::path> outputs;
  fs::path results;
  bool keeps_files = true;
  fs::path working_folder;
};

Request read_request(Channel& channel) {
  for (Request request;;) {
    const Message message = channel.receive();
    if (message.kind == Kind::argument) request.arguments.push_back(message.body);
    if (message.kind == Kind::folder) request.folders.emplace_back(message.body);
    if (message.kind == Kind::output) request.outputs.emplace_back(message.body);
    if (message.kind == Kind::results) request.results = message.body;
    if (message.kind == Kind::forget) request.keeps_files = false;
    if (message.kind == Kind::link) request.links[message.fields(2)[0]] = message.fields(2)[1];
    if (message.kind == Kind::file) {
      const Strings fields = message.fields(3);
      request.files.emplace_back(fields[0], parse_whole(fields[1]).value_or(0), fields[2]);
    }
    if (message.kind != Kind::start) continue;
    request.working_folder = message.body;
    return request;
  }
}

/// Locks the board for one command. The lock is held until every process that inherited it has
/// ended. All users share one lock if /tmp is writable.
File lock_board(const fs::path& folder, Channel& channel) {
  File lock = File::open_shared_lock("/tmp/skerry-board.lock");
  if (!lock) lock = File::open_shared_lock(folder / "lock");
  if (!lock) fail("cannot make a lock in '{}': {}", folder.string(), last_error());
  for (bool first = true; !lock.try_lock();) {
    if (std::exchange(first, false)) channel.send(Kind::waiting);
    channel.poll(0.1);
  }
  return lock;
}

class Agent {
 public:
  Agent(const fs::path& folder, Channel& channel)
      : channel_(channel),
        request_(read_request(channel)),
        lock_(lock_board(folder, channel)),
        store_(folder / "files"),
        root_(folder / "mirror"),
        outbox_(folder / "outbox") {}
  ~Agent() {
    forget_files();
    std::error_code ignored;
    for (const fs::path& folder : {root_, outbox_}) fs::remove_all(folder, ignored);
  }
  Agent(const Agent&) = delete;
  Agent& operator=(const Agent&) = delete;

  void fill_mirror() {
    fs::remove_all(root_);
    std::set<std::string> needed;
    Strings wanted;
    std::uintmax_t bytes = 0;
    for (const auto& [hash, size, place] : request_.files) {
      channel_.keep_alive();
      if (!needed.insert(hash).second || store_.has(hash, size)) continue;
      wanted.push_back(hash);
      bytes += size + disk_block;
    }
    store_.make_room(bytes, needed);
    for (const std::string& hash : wanted) channel_.send(Kind::want, hash);
    channel_.send(Kind::ready);
    for (const std::string& hash : wanted) store_.receive(hash, channel_);
    if (!wanted.empty()) store_.sync();
    for (const fs::path& folder : request_.folders) fs::create_directories(inside(folder));
    for (const auto& [hash, size, place] : request_.files) {
      channel_.keep_alive();
      link_or_copy(store_.path_of(hash), inside(place));
    }
    fs::create_directories(inside(request_.working_folder));
    for (const auto& [link, target] : request_.links)
      fs::create_symlink(target.lexically_relative(link.parent_path()), inside(link));
    // The mirror has its own links to them, and the next command clears that even after a crash.
    forget_files();
    for (const fs::path& output : request_.outputs) has_changed(inside(output));
    changed_results();
  }

  ExitStatus run(FunctionRef<int(const Strings&)> execute) {
    const auto work = [&] {
      pin_folder(root_);
      std::error_code error;
      fs::current_path(inside(request_.working_folder), error);
      return error ? EXIT_FAILURE : execute(request_.arguments);
    };
    const File no_input = File::in_memory();
    Pipe out;
    Pipe err;
    Subprocess child(work, {&no_input, &out.writer, &err.writer}, Signal::kill);
    for (Pipe* pipe : {&out, &err}) {
      pipe->writer = File();
      pipe->reader.set_nonblocking();
    }
    std::array<MirrorPrefixFilter, 2> filters;
    for (Stopwatch since_sync; out.reader || err.reader;) {
      const std::array ends = {out.reader.descriptor(), err.reader.descriptor()};
      if (channel_.poll(1, ends)) child.send(Signal::terminate);
      relay(out.reader, filters[0], Kind::out);
      relay(err.reader, filters[1], Kind::err);
      if (since_sync.seconds() < 1) continue;
      send_results();
      since_sync = {};
    }
    const ExitStatus status = child.wait();
    send_results();
    return status;
  }

 private:
  fs::path inside(const fs::path& place) const { return root_ / place.relative_path(); }

  void relay(File& stream, MirrorPrefixFilter& filter, Kind kind) {
    if (!stream) return;
    std::array<char, 4096> piece = {};
    const std::optional<std::size_t> count = stream.read_some(piece);
    if (count > 0U) channel_.send(kind, filter.pass({piece.data(), *count}));
    if (count) return;
    channel_.send(kind, filter.rest());
    stream = File();
  }

  void forget_files() const {
    if (request_.keeps_files) return;
    for (const Request::File& file : request_.files) store_.remove(file.hash);
  }

  /// Whether it is a regular file that has changed since the last call.
  bool has_changed(const fs::path& path) {
    const std::optional<FileIdentity> identity = identity_of(path);
    if (!identity) return false;
    std::error_code missing;
    const Version version = {*identity, fs::last_write_time(path, missing)};
    return std::exchange(versions_[path], version) != version;
  }

  /// Links the changed results into the outbox, where the command cannot change them while they are
  /// sent. A command always writes all files of its result at once, so this returns a whole result
  /// or nothing.
  std::set<std::string> changed_results() {
    const fs::path folder = inside(request_.results);
    fs::remove_all(outbox_);
    if (request_.results.empty() || !is_there(folder)) return {};
    const auto keep_alive = [&] { channel_.keep_alive(); };
    const InterruptScope while_waiting(keep_alive);
    const FolderChange between_changes(folder);
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      const fs::path& path = entry.path();
      const bool is_output = std::ranges::any_of(
          request_.outputs, [&](const fs::path& output) { return inside(output) == path; });
      if (!is_output && !path.filename().native().starts_with('.') && has_changed(path))
        link_or_copy(path, outbox_ / path.filename());
    }
    return files_below(outbox_);
  }

  void send_results() {
    const std::set<std::string> names = changed_results();
    if (!names.empty()) channel_.send(Kind::results, std::to_string(names.size()));
    for (const std::string& name : names) send_file(name, outbox_ / name);
    for (const fs::path& output : request_.outputs) {
      if (has_changed(inside(output))) send_file(output, inside(output));
    }
  }

  void send_file(const std::string& name, const fs::path& path) {
    const File file = File::open_to_read(path);
    channel_.send(Kind::result, name);
    const bool is_report = path.extension() != ".npy" && path.extension() != ".onnx" &&
                           path.extension() != ".data" && path.filename() != "checkpoint";
    MirrorPrefixFilter filter;
    const bool is_read = file.read_to_end([&](std::string_view bytes) {
      channel_.send(Kind::data, is_report ? filter.pass(bytes) : std::string(bytes));
    });
    if (!is_read) fail("cannot read a result: {}", last_error());
    channel_.send(Kind::data, filter.rest());
    channel_.send(Kind::end);
  }

  using Version = std::pair<FileIdentity, fs::file_time_type>;

  Channel& channel_;
  Request request_;
  File lock_;
  FileStore store_;
  fs::path root_;
  fs::path outbox_;
  std::map<fs::path, Version> versions_;
};

void serve_on(Channel& channel, const fs::path& folder, FunctionRef<int(const Strings&)> execute) {
  try {
    Agent agent(folder, channel);
    agent.fill_mirror();
    const auto [code, signal] = agent.run(execute);
    channel.send(Kind::exit, {std::to_string(code), std::to_string(static_cast<int>(signal))});
  } catch (const Error& error) {
    channel.send(Kind::failure, error.what());
  } catch (const fs::filesystem_error& error) {
    const bool is_full = error.code().value() == ENOSPC || error.code().value() == EDQUOT;
    channel.send(Kind::failure,
                 format("cannot write in '{}': {}{}", folder.string(), error.code().message(),
                        is_full ? "; its disk is full, so make room" : ""));
  }
  channel.flush();
}

}  // namespace

int serve(const fs::path& folder, std::string_view version,
          FunctionRef<int(const Strings& arguments)> execute) {
  const File in(standard_input);
  const File out(standard_output);
  out.write(format("{}{}\n", agent_greeting, version));
  Channel channel(in, out, silent_client_seconds);
  try {
    serve_on(channel, folder, execute);
    return EXIT_SUCCESS;
  } catch (const ConnectionLost&) {
    return EXIT_FAILURE;
  }
}

}  // namespace skerry::ssh
