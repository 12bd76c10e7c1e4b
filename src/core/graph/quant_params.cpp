#include "core/graph/quant_params.h"

#include <algorithm>
#include <cmath>

#include "core/base/dtype.h"

namespace skerry {

double QuantParams::lowest() const {
  return name_of(dtype).starts_with("uint") ? 0 : -std::ldexp(1, bits_of(dtype) - 1);
}

double QuantParams::highest() const { return lowest() + std::ldexp(1, bits_of(dtype)) - 1; }

Index QuantParams::quantize(double real) const {
  return static_cast<Index>(
      std::clamp(std::nearbyint(real / scale()) + zero_point(), lowest(), highest()));
}

std::pair<double, double> QuantParams::real_range() const {
  std::pair<double, double> range = {0, 0};
  for (Index c = 0; c < std::max(std::ssize(scales), std::ssize(zero_points)); ++c) {
    range =
        std::minmax({range.first, range.second, dequantize(lowest(), c), dequantize(highest(), c)});
  }
  return range;
}

}  // namespace skerry
