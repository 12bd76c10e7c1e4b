#pragma once

#include <chrono>
#include <string>
#include <vector>
#include "core/platform/process/descriptor.h"

namespace skerry {

/// A stream for another program. Unlike a pipe it never fills up, so neither side can block.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view text = "");

  int descriptor() const { return file_.get(); }
  std::string text() const;

 private:
  Descriptor file_;
};

/// As `execvp` takes them. They point into `command`.
std::vector<char*> exec_arguments(std::vector<std::string>& command);

bool is_on_path(const std::string& program);

/// Runs a program from the PATH, with no shell, feeds it `input`, and gives its standard output.
/// Throws `Error` if it is missing, fails, or has to be ended at `limit`.
std::string output_of(std::vector<std::string> command, std::string_view input,
                      std::chrono::seconds limit);

}  // namespace skerry
