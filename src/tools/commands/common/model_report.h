#pragma once

// The parts of a report that describe a model, for the commands that share them.

#include "core/runtime/profile.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/report/diagram.h"
#include "tools/report/json.h"
#include "tools/report/table.h"

namespace skerry {

/// The name, type and shape of an input or an output.
Json value_json(const ValueInfo& value);
Json input_json(const InputShape& input);

/// Adds a row for each input to a table of two columns.
void add_inputs(Table& table, const char* title, const std::vector<InputShape>& inputs);

/// Adds the next step's box to a drawing of a plan. `layers` has a row for each step: the box's
/// tooltip repeats that row, and the box links to it.
void add_step(Diagram& diagram, const StepProfile& step, const Table& layers, std::string detail,
              double share);

/// Adds two sections: the drawing, and the table of its layers.
void add_layers(Page& page, const Diagram& diagram, const Table& layers, std::string_view remark);

}  // namespace skerry
