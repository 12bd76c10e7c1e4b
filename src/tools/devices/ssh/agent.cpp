#include "tools/devices/ssh/agent.h"

#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <map>

#include "core/base/interrupt.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/folder_change.h"
#include "core/platform/files/paths.h"
#include "tools/data/text/parse.h"
#include "tools/devices/ssh/connection.h"
#include "tools/devices/ssh/file_store.h"
#include "tools/devices/ssh/unmirror.h"

namespace skerry::ssh {
namespace {

namespace fs = std::filesystem;

/// How long a command may run on after its client has fallen silent.
constexpr double silent_client_seconds = 30;

constexpr int mirror_descriptor = 99;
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

/// Held until every process that shares it is gone. It is one for all users, where /tmp allows.
Descriptor lock_board(const fs::path& folder, Channel& channel) {
  constexpr int flags = O_RDONLY | O_NOFOLLOW | O_NONBLOCK;
  constexpr const char* shared = "/tmp/skerry-board.lock";
  Descriptor lock(open(shared, flags));
  if (!lock) lock = Descriptor(open(shared, flags | O_CREAT, 0));
  if (!lock) lock = Descriptor(open((folder / "lock").c_str(), flags | O_CREAT, 0));
  if (!lock) fail("cannot make a lock in '{}': {}", folder.string(), std::strerror(errno));
  fchmod(lock.get(), S_IRUSR | S_IRGRP | S_IROTH);
  for (bool first = true; flock(lock.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (std::exchange(first, false)) channel.send(Kind::waiting);
    channel.poll(0.1);
  }
  return lock;
}

/// The process of a command, which is killed unless it has been waited for.
class Child {
 public:
  Child(const fs::path& root, const fs::path& working_folder, FunctionRef<int()> work) {
    const pid_t agent = getpid();
    id_ = fork();
    if (id_ < 0) fail("cannot start the command: {}", std::strerror(errno));
    if (id_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
      dup2(streams[0].writer.get(), STDOUT_FILENO);
      dup2(streams[1].writer.get(), STDERR_FILENO);
      dup2(open(root.c_str(), O_RDONLY | O_DIRECTORY), mirror_descriptor);
      _exit(getppid() == agent && chdir(working_folder.c_str()) == 0 ? work() : EXIT_FAILURE);
    }
    for (Pipe& stream : streams) {
      stream.writer = Descriptor();
      fcntl(stream.reader.get(), F_SETFL, O_NONBLOCK);
    }
  }
  ~Child() {
    signal(SIGKILL);
    if (id_ > 0) wait();
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  void signal(int number) const {
    if (id_ > 0) kill(id_, number);
  }

  int wait() {
    int status = 0;
    waitpid(std::exchange(id_, -1), &status, 0);
    return status;
  }

  std::array<Pipe, 2> streams;  ///< Standard output and error

 private:
  pid_t id_ = -1;
};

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
    if (!wanted.empty()) store_.settle();
    for (const fs::path& folder : request_.folders) fs::create_directories(inside(folder));
    for (const auto& [hash, size, place] : request_.files) {
      channel_.keep_alive();
      store_.link(hash, inside(place));
    }
    fs::create_directories(inside(request_.working_folder));
    for (const auto& [link, target] : request_.links)
      fs::create_symlink(target.lexically_relative(link.parent_path()), inside(link));
    // The mirror has its own links to them, and the next command clears that even after a crash.
    forget_files();
    for (const fs::path& output : request_.outputs) has_changed(inside(output));
    changed_results();
  }

  /// Gives the status as `waitpid` does.
  int run(FunctionRef<int(const Strings&)> execute) {
    Child child(root_, inside(request_.working_folder),
                [&] { return execute(request_.arguments); });
    std::array<Unmirror, 2> filters;
    for (Stopwatch since_sync; child.streams[0].reader || child.streams[1].reader;) {
      const std::array ends = {child.streams[0].reader.get(), child.streams[1].reader.get()};
      if (channel_.poll(1, ends)) child.signal(SIGTERM);
      relay(child.streams[0].reader, filters[0], Kind::out);
      relay(child.streams[1].reader, filters[1], Kind::err);
      if (since_sync.seconds() < 1) continue;
      send_results();
      since_sync = {};
    }
    const int status = child.wait();
    send_results();
    return status;
  }

 private:
  fs::path inside(const fs::path& place) const { return root_ / place.relative_path(); }

  void relay(Descriptor& stream, Unmirror& filter, Kind kind) {
    std::array<char, PIPE_BUF> piece = {};
    const ssize_t count = stream ? read(stream.get(), piece.data(), piece.size()) : -1;
    if (count > 0)
      channel_.send(kind, filter.pass({piece.data(), static_cast<std::size_t>(count)}));
    if (count != 0) return;
    channel_.send(kind, filter.rest());
    stream = Descriptor();
  }

  void forget_files() const {
    if (request_.keeps_files) return;
    for (const Request::File& file : request_.files) store_.remove(file.hash);
  }

  /// Whether it is a file, and another than when this was last asked.
  bool has_changed(const fs::path& path) {
    struct stat now = {};
    if (stat(path.c_str(), &now) != 0 || !S_ISREG(now.st_mode)) return false;
    const Version version = {now.st_ino, now.st_mtim.tv_sec, now.st_mtim.tv_nsec};
    return std::exchange(versions_[path], version) != version;
  }

  /// Links them into the outbox, where the command cannot change them while they are sent. A
  /// command writes all the files of its result each time, so these are a whole one, or none.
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
    const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    channel_.send(Kind::result, name);
    const bool is_report = path.extension() != ".npy" && path.extension() != ".onnx" &&
                           path.extension() != ".data" && path.filename() != "checkpoint";
    Unmirror filter;
    std::string piece(std::size_t{1} << 16, '\0');
    for (ssize_t count = 0; (count = read(file.get(), piece.data(), piece.size())) != 0;) {
      if (count < 0) fail("cannot read a result: {}", std::strerror(errno));
      const std::string_view bytes(piece.data(), count);
      channel_.send(Kind::data, is_report ? filter.pass(bytes) : std::string(bytes));
    }
    channel_.send(Kind::data, filter.rest());
    channel_.send(Kind::end);
  }

  using Version = std::tuple<ino_t, time_t, long>;

  Channel& channel_;
  Request request_;
  Descriptor lock_;
  FileStore store_;
  fs::path root_;
  fs::path outbox_;
  std::map<fs::path, Version> versions_;
};

void serve_on(Channel& channel, const fs::path& folder, FunctionRef<int(const Strings&)> execute) {
  try {
    Agent agent(folder, channel);
    agent.fill_mirror();
    const int status = agent.run(execute);
    channel.send(Kind::exit, {std::to_string(WIFEXITED(status) ? WEXITSTATUS(status) : 1),
                              std::to_string(WIFSIGNALED(status) ? WTERMSIG(status) : 0)});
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
  const std::string greeting = format("{}{}\n", agent_greeting, version);
  write_fully(STDOUT_FILENO, std::as_bytes(std::span(greeting)));
  Channel channel(STDIN_FILENO, STDOUT_FILENO, silent_client_seconds);
  try {
    serve_on(channel, folder, execute);
    return EXIT_SUCCESS;
  } catch (const Lost&) {
    return EXIT_FAILURE;
  }
}

}  // namespace skerry::ssh
