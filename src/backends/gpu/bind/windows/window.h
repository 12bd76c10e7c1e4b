#pragma once

#include "backends/gpu/launch/launch.h"
#include "core/base/geometry/window.h"

namespace skerry::gpu {

/// The letters of the axes that window.glsl has. A window with fewer has the last of them.
inline constexpr std::string_view window_axes = "DHW";

/// `window`, with axes of one pixel in front of it.
inline Window with_all_axes(Window window) {
  window.insert(window.begin(), window_axes.size() - window.size(), {});
  return window;
}

/// Gives the kernel the macros that window.glsl describes.
inline void define_window(Launch& launch, const Window& window) {
  const Window all = with_all_axes(window);
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto name = [&](std::string_view of) { return format("{}_{}", of, window_axes[i]); };
    // A pad may follow from an open size, but then takes few values.
    launch.size(name("SIZE"), all[i].size)
        .size(name("OUT"), all[i].out)
        .define(name("KERNEL"), all[i].kernel)
        .define(name("STRIDE"), all[i].stride)
        .define(name("DILATION"), all[i].dilation)
        .define(name("PAD"), all[i].pad_begin)
        .define(name("END_PAD"), all[i].pad_end);
  }
}

}  // namespace skerry::gpu
