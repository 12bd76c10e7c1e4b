#pragma once

#include <string>

namespace skerry {

/// `ssh:[USER@]HOST[:PORT][/ARCHITECTURE]`. What is empty is left to the user's OpenSSH set-up.
struct BoardAddress {
  std::string text;  ///< As it was given, for messages
  std::string user;
  std::string host;
  std::string port;
  std::string architecture;  ///< Of the program to send; by default the board's own
};

/// Returns "local", "qemu" or an ssh address. `name` is one of those, or a name that `skerry lab
/// devices` saved. For any other name it throws, and lists the known ones.
std::string resolve_device(const std::string& name);

/// Throws unless `text` has that form.
BoardAddress parse_address(const std::string& text);

}  // namespace skerry
