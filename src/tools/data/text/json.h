#pragma once

#include <nlohmann/json.hpp>

#include "core/base/error.h"

namespace skerry {

/// JSON that a user wrote, and so may have comments. Throws `Error` with the place of a fault.
inline nlohmann::json parse_json(const std::string& text) {
  try {
    return nlohmann::json::parse(text, nullptr, /*allow_exceptions=*/true,
                                 /*ignore_comments=*/true);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    fail("it is not valid JSON: {}", cause.substr(cause.find(' ') + 1, 200));
  }
}

}  // namespace skerry
