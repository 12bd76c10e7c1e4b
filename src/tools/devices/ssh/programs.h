#pragma once

#include <filesystem>

namespace skerry::ssh {

/// The static program for boards of that architecture: the companion wheel's, one in the folder
/// that `SKERRY_BOARD_PROGRAMS` names, or one of the same checkout. Throws if there is none, and
/// says how to get it.
std::filesystem::path program_for(const std::string& architecture, std::string_view version);

/// The commands that bring the companion wheel.
std::string how_to_install(std::string_view version);

}  // namespace skerry::ssh
