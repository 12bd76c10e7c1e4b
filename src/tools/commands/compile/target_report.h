#pragma once

#include <functional>

#include "core/graph/quant_params.h"
#include "targets/target.h"
#include "tools/report/json.h"
#include "tools/report/page.h"
#include "tools/report/table.h"

namespace skerry {

/// What a toolchain has to say about a model on its target. `compile`, `inspect` and `bench` add
/// rows and figures of their own, and show it in the same way for every target.
struct TargetReport {
  /// The summary starts with a row that names the target.
  explicit TargetReport(const Target& chip);

  const Target* target;
  Index ram_bytes = 0;
  Index flash_bytes = 0;

  Json json;
  std::vector<Table> tables;  ///< Printed above the summary. A page has `add_sections` instead
  Table summary;              ///< Two columns, without a heading
  std::vector<Figure> figures;
  std::vector<std::string> caveats;  ///< What a reader must know to judge the figures
  std::function<void(Page&)> add_sections;

  std::string text(const Style& style) const;

  /// Adds the figures, the caveats and the summary.
  void add_overview(Page& page) const;
};

/// The report's own keys, after the format's version and the target's name.
Json json_of(const TargetReport& report);

Json json_of(const std::vector<UnsupportedNode>& nodes);

/// `title` heads the names. A terminal must not cut a reason short, but a page has to wrap it.
Table unsupported_table(const char* title, const std::vector<UnsupportedNode>& nodes,
                        Table::Fit reasons = Table::Fit::left);

/// Describes an input or an output. Its scale and zero point are left blank unless `shows_scale`.
Json port_json(const std::string& name, const Json& shape, const QuantParams& quant,
               bool shows_scale);

/// The same as a row: the two given cells, then the type, the shape, the scale and the zero point.
Strings port_row(const std::string& first, const std::string& second, const std::string& shape,
                 const QuantParams& quant, bool shows_scale);

/// Such as "38.2 KiB", the unit of data sheets.
std::string kibibytes_text(Index bytes);

/// A longer list of nodes would scroll the summary out of sight.
inline constexpr std::size_t most_listed_nodes = 12;

}  // namespace skerry
