#pragma once

#include <chrono>
#include <string>
#include <vector>

namespace skerry {

bool is_on_path(const std::string& program);

/// Runs a program from the PATH, with no shell, feeds it `input`, and gives its standard output.
/// Throws `Error` if it is missing, fails, or has to be ended at `limit`.
std::string output_of(std::vector<std::string> command, std::string_view input,
                      std::chrono::seconds limit);

}  // namespace skerry
