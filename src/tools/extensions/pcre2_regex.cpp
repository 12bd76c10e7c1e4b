// Regular expressions. PCRE2 reads ONNX's syntax, and gives up on a match that would not end.

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/encoding/regex.h"

namespace skerry {
namespace {

// Limits for the match of one string.
constexpr std::uint32_t most_steps = 10'000'000;
constexpr std::uint32_t most_kibibytes = 256 * 1024;

template <class T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

std::string message_of(int code) {
  std::array<char, 256> text{};
  pcre2_get_error_message(code, reinterpret_cast<PCRE2_UCHAR*>(text.data()), text.size());
  return text.data();
}

/// PCRE2 takes no null, even for no characters.
PCRE2_SPTR characters(std::string_view text) {
  return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

void match_all(const pcre2_code& code, std::span<const std::string_view> texts,
               std::span<bool> flags) {
  const Owned<pcre2_match_data> match(pcre2_match_data_create(1, nullptr), pcre2_match_data_free);
  const Owned<pcre2_match_context> limits(pcre2_match_context_create(nullptr),
                                          pcre2_match_context_free);
  require(match && limits, "there is no memory for the match");
  pcre2_set_match_limit(limits.get(), most_steps);
  pcre2_set_heap_limit(limits.get(), most_kibibytes);
  std::ranges::transform(texts, flags.begin(), [&](std::string_view text) {
    check_interrupt();
    const int result =
        pcre2_match(&code, characters(text), text.size(), 0, 0, match.get(), limits.get());
    if (result >= 0 || result == PCRE2_ERROR_NOMATCH) return result >= 0;
    const bool gave_up = result == PCRE2_ERROR_MATCHLIMIT || result == PCRE2_ERROR_HEAPLIMIT;
    fail("cannot match a string of {} bytes: {}{}", text.size(), message_of(result),
         gave_up ? "; use a pattern that backtracks less" : "");
  });
}

}  // namespace

RegexMatcher compile_regex(std::string_view pattern) {
  constexpr std::uint32_t options = PCRE2_UTF | PCRE2_ANCHORED | PCRE2_ENDANCHORED |
                                    PCRE2_DOLLAR_ENDONLY | PCRE2_NEVER_BACKSLASH_C;
  int error = 0;
  PCRE2_SIZE offset = 0;
  const std::shared_ptr<pcre2_code> code(
      pcre2_compile(characters(pattern), pattern.size(), options, &error, &offset, nullptr),
      pcre2_code_free);
  if (!code) fail("the pattern is not valid at byte {}: {}", offset, message_of(error));
  return [code](auto texts, auto flags) { match_all(*code, texts, flags); };
}

}  // namespace skerry
