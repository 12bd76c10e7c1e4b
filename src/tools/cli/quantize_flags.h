#pragma once

#include "quantize/quantizer.h"

namespace skerry::cli {

/// A flag that sets something of the quantizer. A list grows each time that it is given.
struct SettingFlag {
  const char* group;
  const char* name;
  const char* value;  ///< What stands for it in the help; null if it takes none
  const char* help;
  void (*set)(quantization::Settings&, const std::string& text);
  bool is_up_to_target = false;  ///< Then `compile` lacks it
};

std::span<const SettingFlag> quantize_flags();

/// Throws if the flags contradict each other.
void check_flags(const quantization::Settings& settings);

}  // namespace skerry::cli
