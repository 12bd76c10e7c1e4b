#pragma once

// The CPU's units for each instruction set include this header, so it may hold no inline code.

namespace skerry {

enum class Arithmetic { add, subtract, multiply, divide, maximum, minimum, prelu };

enum class Reduction { sum, maximum, minimum, mean, product };

}  // namespace skerry
