#include "backends/gpu/bind/product/winograd.h"

#include <bit>

#include "backends/gpu/bind/product/tiling.h"

namespace skerry::gpu {
namespace {

constexpr Index planes = 36;

/// Images that are cut into patches, one for each 4 by 4 outputs of a window along `down` and
/// `across`.
struct Patches {
  Index images;
  Index channels;
  int side;
  WindowAxis down;
  WindowAxis across;

  Index count() const { return images * divide_up(down.out, 4) * divide_up(across.out, 4); }
  Index plane_elements() const { return planes * count() * channels; }
};

Patches inputs_of(const ConvShape& s) {
  return {s.batch, s.in_channels, 6, s.window[0], s.window[1]};
}

Patches outputs_of(const ConvShape& s) {
  const auto whole = [](const WindowAxis& axis) {
    return WindowAxis{.size = axis.out, .out = axis.out};
  };
  return {s.batch, s.out_channels, 4, whole(s.window[0]), whole(s.window[1])};
}

Patches weights_of(const ConvShape& s) {
  return {s.out_channels, s.in_channels, 3, {.size = 3, .out = 3}, {.size = 3, .out = 3}};
}

Launch transform(std::string file, const Patches& p, bool measures) {
  Launch launch(std::move(file));
  launch.define("SIDE", p.side)
      .define("CHANNELS", p.channels)
      .define("MEASURES", measures)
      .size("TILES", p.count())
      .size("DOWN", divide_up(p.down.out, 4))
      .size("ACROSS", divide_up(p.across.out, 4))
      .size("HEIGHT", p.down.size)
      .size("WIDTH", p.across.size)
      .size("OUT_HEIGHT", p.down.out)
      .size("OUT_WIDTH", p.across.out)
      .size("PAD_TOP", p.down.pad_begin)
      .size("PAD_LEFT", p.across.pad_begin);
  return launch;
}

/// Adds the launch that transforms `images`, and gives its planes.
Operand to_planes(Binding& io, Launches& launches, const Operand& images, const Patches& p,
                  const std::optional<Operand>& suspects = {}) {
  const auto lanes =
      std::min<Index>(static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(p.channels))),
                      Launch::default_threads);
  Operand result = io.temporary(DType::f32, p.plane_elements());
  Launch& launch = launches.emplace_back(transform("to_planes.glsl", p, suspects.has_value()));
  launch.read("x", images)
      .write("planes", result)
      .define("LANES", lanes)
      .blocks(divide_up(p.count() * lanes, Launch::default_threads));
  if (suspects) launch.write("suspects", *suspects);
  return result;
}

/// Adds the launches that multiply planes, and the one that transforms the result into `patches`.
Launch& multiply_planes(Binding& io, Launches& launches, Product p, const Patches& patches,
                        const Product& direct, const Epilogue& epilogue, bool measures) {
  p.result = {{p.rows * p.columns}, {p.columns, 1}};
  const Operand sums = io.temporary(DType::f32, patches.plane_elements());
  std::ranges::move(product_launches(io, p, Epilogue(io, sums)), std::back_inserter(launches));
  io.describe("winograd 4x4", direct.rows * direct.columns * direct.depth);
  Launch& launch = launches.emplace_back(transform("from_planes.glsl", patches, measures));
  launch.read("planes", sums).items(patches.count() * patches.channels);
  add_bias(launch, direct.bias);
  epilogue.attach(launch);
  return launch;
}

/// The planes of `patches`. The patches are summed over, or else the channels.
Factor planes_of(const Operand& elements, const Patches& patches, bool sums_patches) {
  return Factor::of(elements, {{patches.count() * patches.channels}, {patches.channels, 1}},
                    sums_patches);
}

}  // namespace

bool prefers_winograd(const Binding& io, const ConvShape& s, const Product& direct) {
  const auto suits = [](const WindowAxis& axis) {
    return axis.kernel == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  if (s.groups != 1 || !std::ranges::all_of(s.window, suits) || s.macs() == 0 || matrix_unit(io))
    return false;
  if (const std::optional<bool> forced = forced_choices().winograd) return *forced;

  const Index scratch = inputs_of(s).plane_elements() + outputs_of(s).plane_elements() +
                        weights_of(s).plane_elements();
  const DeviceInfo& device = io.device();
  if (scratch * Index{sizeof(float)} > std::min(device.memory_bytes / 32, Index{1} << 30))
    return false;
  const ProductSizes each =
      direct.a.outer == Factor::Axis::pixels
          ? ProductSizes{planes, inputs_of(s).count(), s.out_channels, s.in_channels}
          : ProductSizes{planes, s.out_channels, s.in_channels, inputs_of(s).count()};
  // The transforms move the planes, and the images, which are about half as large.
  return estimated_cycles(each, device) + streaming_cycles(2, scratch * 3 / 2, device) <
         estimated_cycles({1, direct.rows, direct.columns, direct.depth}, device);
}

Launches winograd_conv(Binding& io, const Product& direct, const Epilogue& epilogue) {
  const ConvShape& s = direct.window.value();
  const Operand& x = direct.a.elements.value();
  const Operand& w = direct.b.elements.value();
  const Patches inputs = inputs_of(s);
  const Operand suspects = io.temporary(DType::i32, inputs.count());
  Launches launches;
  Product p = {{planes}, inputs.count(), s.out_channels, s.in_channels};
  p.b = planes_of(to_planes(io, launches, w, weights_of(s)), weights_of(s), false);
  p.a = planes_of(to_planes(io, launches, x, inputs, suspects), inputs, false);
  const Patches outputs = {s.batch, s.out_channels, 4, inputs.down, inputs.across};
  multiply_planes(io, launches, p, outputs, direct, epilogue, true)
      .read("suspects", suspects)
      .read("x", x)
      .read("weights", w)
      .define("IN_CHANNELS", s.in_channels);
  return launches;
}

// The gradient is the layer's own method read backwards: the outputs' gradient goes into planes by
// the transpose of their transform, and the weights' comes out by the transpose of theirs.
Launches winograd_filter_gradient(Binding& io, const Product& direct, const Epilogue& epilogue) {
  const ConvShape& s = direct.window.value();
  Launches launches;
  Product p = {{planes}, s.out_channels, s.in_channels, inputs_of(s).count()};
  p.a = planes_of(to_planes(io, launches, direct.a.elements.value(), outputs_of(s)), outputs_of(s),
                  true);
  p.b = planes_of(to_planes(io, launches, direct.b.elements.value(), inputs_of(s)), inputs_of(s),
                  true);
  multiply_planes(io, launches, p, weights_of(s), direct, epilogue, false);
  return launches;
}

}  // namespace skerry::gpu
