#include "core/base/error.h"

#include "core/base/text.h"

namespace skerry {

// Messages quote names from files, which may hold anything.
void fail_with(fmt::string_view message, fmt::format_args args) {
  throw Error(printable(fmt::vformat(message, args), Newlines::keep));
}

}  // namespace skerry
