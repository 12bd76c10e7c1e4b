#include "tools/devices/ssh/client.h"

#include <algorithm>
#include <deque>
#include <map>

#include <cerrno>
#include <cstring>
#include <set>
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/encoding/content_hash.h"
#include "core/platform/files/atomic_file.h"
#include "tools/data/files/listing.h"
#include "tools/devices/ssh/connection.h"

namespace skerry::ssh {
namespace {

namespace fs = std::filesystem;

/// The folders, files and links that a board needs, so that the command's paths mean the same
/// there. Every path in it is absolute and has no link among its folders.
struct Manifest {
  std::set<fs::path> folders;
  std::set<fs::path> files;
  std::map<fs::path, fs::path> links;  ///< Broken ones too

  /// Adds the folders and links along `path`, and returns where it leads. Nothing needs to exist
  /// there.
  fs::path follow(const fs::path& path, fs::path from = fs::current_path()) {
    for (const fs::path& part : path) {
      if (part.empty() || part == ".") continue;
      const fs::path next = part == ".." ? from.parent_path() : from / part;
      std::error_code missing;
      const fs::file_status status = fs::symlink_status(next, missing);
      // A link is entered before it is followed, so that a loop of them ends.
      if (fs::is_symlink(status) && links.try_emplace(next, next).second)
        links[next] = follow(fs::read_symlink(next, missing), from);
      if (fs::is_directory(status)) folders.insert(next);
      from = fs::is_symlink(status) ? links[next] : next;
    }
    return from;
  }

  /// Follows `path`, and adds the file or everything below the folder. Throws for a pipe or a
  /// device.
  void add(const fs::path& path) {
    std::error_code missing;
    require(!fs::is_other(path, missing),
            "'{}' is no plain file, and so cannot be sent to a board; save it first",
            path.string());
    add_place(follow(path));
  }

 private:
  void add_place(const fs::path& place) {
    check_interrupt();
    std::error_code missing;
    if (fs::is_regular_file(place, missing)) files.insert(place);
    if (!fs::is_directory(place, missing) || !listed_.insert(place).second) return;
    for (const std::string& entry : folder_entries(place))
      add_place(follow(base_name(entry), place));
  }

  std::set<fs::path> listed_;
};

struct Input {
  fs::path path;
  std::string hash;
  std::uintmax_t size = 0;
};

class Client {
 public:
  Client(const Command& command, Progress& progress) : command_(command), progress_(progress) {
    for (const fs::path& path : command.inputs) manifest_.add(path);
    for (const fs::path& path : command.outputs) outputs_.push_back(manifest_.follow(path));
    if (!command.folder.empty()) folder_ = manifest_.follow(command.folder);
    for (const fs::path& path : manifest_.files) {
      check_interrupt();
      std::error_code missing;
      const Input& input = inputs_.emplace_back(path, hash_of(path), fs::file_size(path, missing));
      by_hash_[input.hash] = &input;
      progress.update("Reading", std::ssize(inputs_), std::ssize(manifest_.files));
    }
  }

  Outcome run(Channel& channel, FunctionRef<void(std::string_view)> say) {
    for (const std::string& argument : command_.arguments) channel.send(Kind::argument, argument);
    for (const fs::path& folder : manifest_.folders) channel.send(Kind::folder, folder.native());
    for (const auto& [link, target] : manifest_.links)
      channel.send(Kind::link, Strings{link, target});
    for (const auto& [path, hash, size] : inputs_)
      channel.send(Kind::file, {hash, std::to_string(size), path});
    for (const fs::path& place : outputs_) channel.send(Kind::output, place.native());
    if (!folder_.empty()) channel.send(Kind::results, folder_.native());
    if (!command_.keeps_inputs) channel.send(Kind::forget);
    channel.send(Kind::start, fs::current_path().native());
    Outcome outcome;
    while (true) {
      pass_interrupt_on(channel);
      const std::optional<Message> message = channel.poll(0.1);
      switch (message ? message->kind : Kind::ping) {
        case Kind::ping: break;
        case Kind::waiting: progress_.note("waiting for another command on the board"); break;
        case Kind::want: want(message->body); break;
        case Kind::ready: send_wanted(channel); break;
        case Kind::out: outcome.printed += message->body; break;
        case Kind::err:
          say(message->body);
          is_full_ |= message->body.find(std::strerror(ENOSPC)) != std::string::npos;
          break;
        case Kind::result: receive_output(channel, message->body); break;
        case Kind::results: receive_folder(channel, message->body); break;
        case Kind::failure: fail("{}", message->body);
        case Kind::exit: return finish(message->fields(2), std::move(outcome));
        default: throw ConnectionLost();
      }
    }
  }

 private:
  void want(const std::string& hash) {
    if (!by_hash_.contains(hash)) throw ConnectionLost();
    wanted_.push_back(by_hash_[hash]);
  }

  void send_wanted(Channel& channel) {
    Index total = 0;
    for (const Input* input : wanted_) total += static_cast<Index>(input->size);
    if (!wanted_.empty()) {
      progress_.note(format("sending {} of {} files ({})", wanted_.size(), by_hash_.size(),
                            byte_text(static_cast<double>(total))));
    }
    for (Index done = 0; const Input* input : wanted_) {
      const File file = File::open_to_read(input->path);
      if (!file) fail("cannot read '{}': {}", input->path.string(), last_error());
      channel.send_contents(file, [&](std::size_t bytes) {
        check_interrupt();
        if (channel.pending(Kind::failure)) throw ConnectionLost();
        done += static_cast<Index>(bytes);
        if (done < total) progress_.update("Sending", done, total);
      });
    }
    progress_.update("Sending", total, total);
    is_running_ = true;
  }

  static void receive_file(Channel& channel, const fs::path& path) {
    AtomicFile file(path);
    channel.receive_contents([&](std::string_view piece) { file.write(piece); });
    file.commit();
  }

  // These two write only where the user asked for output: the board is not trusted with the rest of
  // this machine.

  void receive_output(Channel& channel, const fs::path& place) const {
    const auto found = std::ranges::find(outputs_, place);
    if (found == outputs_.end()) throw ConnectionLost();
    const fs::path& path = command_.outputs[found - outputs_.begin()];
    command_.check_output(path);
    receive_file(channel, path);
  }

  void receive_folder(Channel& channel, const std::string& count) const {
    if (folder_.empty()) throw ConnectionLost();
    command_.replace_folder([&](const fs::path& drafts) {
      for (Index left = parse_whole(count).value_or(0); left > 0; --left) {
        const auto [kind, name] = channel.receive();
        if (kind != Kind::result || name.starts_with('.') || name.find('/') != name.npos)
          throw ConnectionLost();
        receive_file(channel, drafts / name);
      }
    });
  }

  void pass_interrupt_on(Channel& channel) {
    try {
      if (!interrupt_) check_interrupt();
    } catch (...) {
      if (!is_running_) throw;
      interrupt_ = std::current_exception();
      channel.send(Kind::stop);
    }
  }

  Outcome finish(const Strings& fields, Outcome outcome) const {
    if (interrupt_) std::rethrow_exception(interrupt_);
    require(!is_full_, "its disk is full; make room for ~/.cache/skerry there");
    outcome.status = static_cast<int>(parse_whole(fields[0]).value_or(1));
    outcome.signal = static_cast<Signal>(parse_whole(fields[1]).value_or(0));
    return outcome;
  }

  const Command& command_;
  Progress& progress_;
  Manifest manifest_;
  std::deque<Input> inputs_;
  std::vector<fs::path> outputs_;  ///< Where those of the command lead
  fs::path folder_;                ///< The same
  std::map<std::string, const Input*> by_hash_;
  std::vector<const Input*> wanted_;
  bool is_running_ = false;
  /// The command reported a full disk, with a path that looks like a local one.
  bool is_full_ = false;
  std::exception_ptr interrupt_;
};

}  // namespace

Outcome run_on_board(const BoardAddress& address, const Command& command, std::string_view version,
                     Progress& progress, FunctionRef<void(std::string_view)> say) {
  Client client(command, progress);
  Connection connection(address, command.gpu, version, progress);
  try {
    return client.run(connection.channel(), say);
  } catch (const ConnectionLost&) {
    if (const auto cause = connection.channel().pending(Kind::failure))
      fail("with the board {}: {}", address.text, *cause);
    // The lab's worker knows these words, and tries again.
    const std::string said = connection.hang_up();
    fail(
        "lost the connection to {}{}{}\nThe command ends there too. Run it again; --resume takes "
        "training on from the last checkpoint that came.",
        address.text, said.empty() ? "" : ": ", said);
  } catch (const Error& error) {
    fail("with the board {}: {}", address.text, error.what());
  }
}

}  // namespace skerry::ssh
