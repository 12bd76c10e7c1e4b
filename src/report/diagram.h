#pragma once

#include "report/layout.h"
#include "report/page.h"

namespace skerry {

/// A directed graph of shaded boxes. Its texts may hold any bytes.
struct Diagram {
  struct Box {
    std::string name;                ///< Heads the tooltip
    std::string label;               ///< The box's first line
    std::string detail;              ///< Its second
    std::vector<std::string> facts;  ///< The tooltip's further lines
    std::string target;              ///< The id of the element that it links to
    double share = 0;                ///< The box with the largest has the deepest shade
  };
  std::vector<Box> boxes;
  std::vector<Arrow> arrows;
  std::string measure;  ///< What the shares are of, such as "time"
};

/// In Graphviz's language.
std::string dot_source(const Diagram& diagram);

/// Draws it on the page. If it cannot be laid out, the page says why, and gets the source attached.
void add_diagram(Page& page, const Diagram& diagram);

}  // namespace skerry
