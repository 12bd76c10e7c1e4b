#pragma once

#include "core/backend/backend.h"
#include "core/runtime/code.h"

namespace skerry {

/// What something was made for: a tensor's type and shape, and its elements if those mattered.
struct Expectation {
  explicit Expectation(const Tensor& tensor) : dtype(tensor.dtype()), shape(tensor.shape()) {}

  bool is_met_by(const Tensor& tensor) const;

  DType dtype;
  Shape shape;
  Tensor elements;
};

/// The kernels and memory for one segment of a graph, at one set of shapes. A segment ends where
/// the next shape depends on data that the segment computes.
struct Plan {
  static constexpr int arena_base = 1;  ///< Base 0 is null

  /// A value from before the segment.
  struct Import {
    ValueId id;
    Expectation expected;
    int base;
  };

  /// A value that is read after the segment.
  struct Export {
    ValueId id;
    DType dtype;
    Shape shape;
    int base = 0;
    ValueId state = no_value;  ///< If set, it is written straight into that state
    Tensor known;              ///< If set, it was computed while planning
  };

  struct Step {
    Kernel kernel;
    int node = -1;           ///< Negative for a copy that the planner added
    int first_location = 0;  ///< Of the inputs, then the outputs, then the scratch memory
    int inputs = 0;
    int outputs = 0;
    Needs needs;
    Index bytes = 0;
    Shape output_shape;
  };

  bool fits(std::span<const Tensor* const> values) const;

  int begin = 0;
  int end = 0;  ///< `begin`, if that node must run by itself on these values
  std::vector<Import> imports;
  std::vector<Export> exports;
  std::vector<Step> steps;
  std::vector<Location> locations;
  std::vector<Handle> bases;  ///< Set for constants; a run sets the others
  Tensors constants;          ///< Those computed while planning
  Index arena_bytes = 0;
};

/// Plans from node `begin` on, as far as shapes are known. `values` has those computed so far.
Plan make_plan(const Code& code, int begin, std::span<const Tensor* const> values,
               const Backend& host);

}  // namespace skerry
