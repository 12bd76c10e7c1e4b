#include "tools/devices/ssh/connection.h"

#include <cmath>
#include <thread>

#include <cstdlib>
#include "core/base/interrupt.h"
#include "core/base/mapped.h"
#include "core/base/text.h"
#include "core/encoding/content_hash.h"
#include "core/platform/board/board_report.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"

namespace skerry::ssh {
namespace {

namespace fs = std::filesystem;

constexpr double login_seconds = 30;

/// The program for boards with a GPU uses no newer symbol. JetPack 6 has this version.
constexpr std::string_view oldest_glibc = "2.35";

/// ssh itself notices a dead link in 20 seconds. This is for a board that is up, but stuck.
constexpr double patience_seconds = 120;

/// The script that installs and starts the agent, for any POSIX shell. The braces make the shell
/// read all of it before it runs any. After that the two sides take turns, so no reader can consume
/// bytes meant for the next.
///
/// A small BusyBox, such as Yocto's, has neither `head -c` nor `dd iflag=fullblock`. A read from a
/// pipe may be short, so `dd` is repeated until the whole program has arrived.
constexpr std::string_view bootstrap = R"sh({ umask 077
d=${XDG_CACHE_HOME:-$HOME/.cache}/skerry/board
echo; echo "skerry: $(uname -s) $(uname -m) $(getconf GNU_LIBC_VERSION 2>/dev/null)"
read -r name size arch || exit
p=$d/programs/$name
if [ ! -x "$p" ]; then
  mkdir -p "$d/programs" || exit
  find "$d/programs" -type f -mtime +30 -exec rm -f {} \; 2>/dev/null
  t=$p.$$ have=0
  true >"$t" || exit
  echo "skerry: send"
  while [ "$have" -lt "$size" ]; do
    had=$have
    said=$(dd bs=16384 count=$(((size - have + 16383) / 16384)) 2>&1 >>"$t") &&
      have=$(($(wc -c <"$t"))) && [ "$have" -gt "$had" ] || { echo $said >&2; rm -f "$t"; exit 1; }
  done
  chmod +x "$t" && mv "$t" "$p" || { rm -f "$t"; exit 1; }
fi
if ! "$p" --version </dev/null >/dev/null 2>&1; then
  for q in "qemu-$arch" "qemu-$arch-static"; do
    command -v "$q" >/dev/null && exec "$q" "$p" board-agent "$d"
  done
fi
exec "$p" board-agent "$d"; }
)sh";

bool can_ask_user() {
  return terminal_width(standard_input) > 0 && terminal_width(standard_error) > 0;
}

Strings command_for(const BoardAddress& address) {
  Strings command = {"ssh", "-T", "-x", "-a"};
  for (const char* option : {"ConnectTimeout=10", "ServerAliveInterval=5", "ServerAliveCountMax=3",
                             "RemoteCommand=none", "ClearAllForwardings=yes"}) {
    command.insert(command.end(), {"-o", option});
  }
  if (!can_ask_user()) command.insert(command.end(), {"-o", "BatchMode=yes"});
  if (!address.user.empty()) command.insert(command.end(), {"-l", address.user});
  if (!address.port.empty()) command.insert(command.end(), {"-p", address.port});
  command.insert(command.end(), {"--", address.host, "sh"});
  return command;
}

std::string way_out(const BoardAddress& address, const std::string& said) {
  const std::string login = format("{}{}{}", address.port.empty() ? "" : "-p " + address.port + " ",
                                   address.user.empty() ? "" : address.user + "@", address.host);
  const auto says = [&](std::string_view words) { return said.find(words) != said.npos; };
  if (says("Permission denied (") || says("authentication failures"))
    return format("It refused your key; `ssh-copy-id {}` adds it", login);
  if (says("Host key verification"))
    return format("Its host key is new or has changed; run `ssh {}` to see and accept it", login);
  if (says("No space left") || says("quota"))
    return "Its disk is full; make room for ~/.cache/skerry there";
  if (says(": not found") || says("command not found"))
    return "Install that command there: Skerry needs uname, mkdir, dd, wc, chmod and mv";
  if (says("ssh: ") || says("Connection ") || said.empty())
    return format("Check that it is on, and that `ssh {}` works", login);
  return "Skerry must be able to write and run a program in ~/.cache/skerry there";
}

/// The commands that bring the companion wheel.
std::string how_to_install(std::string_view version) {
  return format(
      "run `./dev package` in Skerry's checkout, and then `pip install "
      "dist/skerry_boards-{}-py3-none-any.whl`",
      version);
}

enum class Linking { statically, against_glibc };

/// The program for boards of that architecture: the companion wheel's, one in the folder that
/// `SKERRY_BOARD_PROGRAMS` names, or one of the same checkout. Throws if there is none, and says
/// how to get it.
fs::path program_for(const std::string& architecture, Linking linking, std::string_view version) {
  require(architecture == "aarch64" || architecture == "x86_64",
          "it is {}, and Skerry runs on aarch64 and x86_64; on a Raspberry Pi, install the 64-bit "
          "system",
          printable(architecture));
  const bool is_static = linking == Linking::statically;
  const std::string name = format("skerry-{}{}", architecture, is_static ? "" : "-glibc");
  if (const std::string chosen = environment("SKERRY_BOARD_PROGRAMS"); !chosen.empty()) {
    require(is_there(fs::path(chosen) / name), "SKERRY_BOARD_PROGRAMS is '{}', which has no {}",
            chosen, name);
    return fs::path(chosen) / name;
  }
  fs::path own = own_program();
  if (is_static && is_statically_linked() && architecture == own_architecture()) return own;
  // From site-packages/skerry/bin, or from build/release/bin.
  const fs::path top = own.parent_path().parent_path().parent_path();
  for (const fs::path& place :
       {top / "skerry_boards" / name, own.parent_path() / name, top / "release/bin" / name,
        top / architecture / "bin" / (is_static ? "skerry" : name)}) {
    if (is_there(place)) return place;
  }
  fail("there is no program for {} boards{} here; {}", architecture, is_static ? "" : " with a GPU",
       how_to_install(version));
}

/// What the script's first answer says of the board, as in "Linux aarch64 glibc 2.35".
struct System {
  std::string architecture;
  std::string glibc;  ///< Its version; empty if the board has another C library
};

System parse_system(const std::string& line) {
  const auto words = split(line, " ");
  require(words.size() >= 2 && words[0] == "Linux", "it runs {}, and Skerry needs Linux",
          printable(trimmed(line)));
  return {std::string(words[1]),
          std::string(words.size() == 4 && words[2] == "glibc" ? words[3] : "")};
}

/// Throws unless the program that loads a GPU's driver can run on that system.
void require_glibc(const System& system, const std::string& architecture) {
  require(architecture == system.architecture,
          "an emulated {} program cannot load its GPU's driver", architecture);
  require(!system.glibc.empty(),
          "to load a GPU's driver, Skerry needs glibc there, and `getconf GNU_LIBC_VERSION` finds "
          "none");
  const auto number = [](std::string_view part) { return parse_whole(part).value_or(0); };
  require(mapped(split(system.glibc, "."), number) >= mapped(split(oldest_glibc, "."), number),
          "to load a GPU's driver, Skerry needs glibc {} or newer there, but it has {}",
          oldest_glibc, printable(system.glibc));
}

fs::path choose_program(const System& system, const std::string& architecture, GpuUse gpu,
                        std::string_view version, Progress& progress) {
  if (gpu == GpuUse::none) return program_for(architecture, Linking::statically, version);
  try {
    require_glibc(system, architecture);
    return program_for(architecture, Linking::against_glibc, version);
  } catch (const Error& error) {
    require(gpu != GpuUse::required, "{}. --backend cpu needs none of that", error.what());
    progress.note(format("the board's GPU is not tried: {}", error.what()));
    return program_for(architecture, Linking::statically, version);
  }
}

}  // namespace

Connection::Connection(const BoardAddress& address, GpuUse gpu, std::string_view version,
                       Progress& progress) {
  require(is_on_path("ssh"), "a board needs OpenSSH's `ssh`; on Debian, install openssh-client");
  start(address);
  try {
    bring_up(address, gpu, version, progress);
  } catch (const ConnectionLost&) {
    const std::string said = hang_up();
    fail("cannot use the board {}: {}\n{}.", address.text,
         said.empty() ? "it does not answer" : said, way_out(address, said));
  } catch (const Error& error) {
    hang_up();
    fail("cannot use the board {}: {}", address.text, error.what());
  } catch (...) {
    hang_up();
    throw;
  }
  channel_.emplace(from_board_, to_board_, patience_seconds);
}

Connection::~Connection() { hang_up(); }

void Connection::start(const BoardAddress& address) {
  const Strings command = command_for(address);
  Pipe in;
  Pipe out;
  // ssh must outlive a Ctrl-C, to bring the checkpoint home, but never this process.
  const auto become_ssh = [&] {
    ignore_signal(Signal::interrupt);
    ignore_signal(Signal::terminate);
    replace_process(command);
    return EXIT_FAILURE;
  };
  ssh_.emplace(become_ssh, Subprocess::Streams{&in.reader, &out.writer, &complaints_},
               Signal::hang_up);
  to_board_ = std::move(in.writer);
  from_board_ = std::move(out.reader);
}

void Connection::bring_up(const BoardAddress& address, GpuUse gpu, std::string_view version,
                          Progress& progress) {
  write(bootstrap);
  const System system = parse_system(answer(can_ask_user() ? HUGE_VAL : login_seconds));
  const std::string architecture =
      address.architecture.empty() ? system.architecture : address.architecture;
  const fs::path path = choose_program(system, architecture, gpu, version, progress);
  const Blob program = Blob::map(path);
  write(format("{} {} {}\n", hash_of(path), program.size(), architecture));
  std::string line = answer(patience_seconds);
  if (line == "send") {
    progress.note(format("sending the program for {} ({}), which the board then keeps",
                         architecture, byte_text(static_cast<double>(program.size()))));
    write(as_text(program.bytes()));
    line = answer(patience_seconds);
  }
  require(format("skerry: {}", line) == format("{}{}", agent_greeting, version),
          "'{}' is from another version of Skerry; {}", path.string(), how_to_install(version));
}

void Connection::write(std::string_view bytes) const {
  if (!to_board_.write(bytes)) throw ConnectionLost();
}

std::string Connection::answer(double seconds) const {
  constexpr std::string_view mark = "skerry: ";
  std::string line;
  for (const Stopwatch watch; watch.seconds() < seconds;) {
    check_interrupt();
    FileWatch output = {from_board_.descriptor()};
    if (!wait_for_files({&output, 1}, 0.1) || !output.is_ready) continue;
    char c = 0;
    if (from_board_.read_some({&c, 1}) != 1U) break;
    if (c == '\n' && line.starts_with(mark)) return line.substr(mark.size());
    c == '\n' ? line.clear() : line.push_back(c);
  }
  throw ConnectionLost();
}

std::string Connection::hang_up() {
  // At the end of its input the agent leaves, and then so does ssh.
  to_board_ = File();
  from_board_ = File();
  for (const Stopwatch watch; !ssh_->has_ended();) {
    if (watch.seconds() > 1) ssh_->send(watch.seconds() > 2 ? Signal::kill : Signal::hang_up);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  constexpr std::size_t most = 2000;
  std::string said = complaints_.contents();
  said.erase(0, said.size() - std::min(said.size(), most));
  const auto lines = split(said, "\r\n");
  return join(Strings(lines.end() - std::min<Index>(std::ssize(lines), 2), lines.end()), " ");
}

}  // namespace skerry::ssh
