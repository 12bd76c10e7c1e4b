#pragma once

// The descriptors that NVIDIA's firmware and CPU emulator read from a loadable's blobs, byte for
// byte. The defaults are the usual values. An "address" is an index into the task's list of
// addresses.

#include <array>
#include <bit>
#include <cstdint>
#include <string>

namespace skerry::nvdla {

static_assert(std::endian::native == std::endian::little);

/// The size of each op's entry in the three lists of a DLA task, in bytes.
inline constexpr std::size_t graph_slot = 36, op_slot = 116, surface_slot = 644;

/// Appends a descriptor to a blob, and fills its slot up with zeros.
template <class Descriptor>
void append(std::string& blob, const Descriptor& descriptor,
            std::size_t slot = sizeof(Descriptor)) {
  blob.append(reinterpret_cast<const char*>(&descriptor), sizeof(Descriptor));
  blob.append(slot - sizeof(Descriptor), '\0');
}

enum class DlaEngine : std::uint8_t { bdma, conv, sdp, pdp, cdp, rubik };
inline constexpr int engine_count = 6;

/// An engine's index in `DlaNetwork::first_ops` and `GraphEntry::consumers`.
constexpr int index_of(DlaEngine engine) { return static_cast<int>(engine); }

enum class DlaPrecision : std::uint8_t { int8, int16, fp16 };

struct DlaNetwork {
  std::int16_t op_list = -1, surface_list = -1, graph = -1, lut_list = -1;  ///< Addresses
  std::int16_t roi_array = -1, roi_surface = -1, statistics = -1;
  std::int16_t reserved0 = 0;
  std::array<std::int16_t, engine_count> first_ops = {-1, -1, -1, -1, -1, -1};
  std::uint16_t roi_count = 1, op_count = 0, lut_count = 0, address_count = 0;
  std::int16_t input_layer = 0;
  std::uint8_t dynamic_roi = 0, reserved1 = 0;
};

enum class Event : std::uint8_t {
  none,
  completed,
  programmed,
  enabled,
  weights_fetched,
  data_fetched
};

/// When the op that holds this link raises `event`, the dependency count of op `index` falls by
/// one.
struct Link {
  std::int16_t index = -1;
  Event event = Event::none;
  std::uint8_t reserved = 0;
};

struct GraphEntry {
  std::int16_t index = 0;
  std::int8_t roi_index = 0;
  DlaEngine engine = DlaEngine::conv;
  std::uint8_t dependency_count = 0;
  std::array<std::uint8_t, 3> reserved = {};
  std::array<Link, engine_count> consumers;  ///< By their engine
  Link fused_parent;
};

enum class Place : std::uint16_t { dram, sram, streamed };

/// A tensor's place and layout. An unused cube is all zeros, and a streamed one has the address -1.
struct Cube {
  Place place = Place::dram;
  std::int16_t address = 0;
  std::uint32_t offset = 0, size = 0;
  std::uint16_t width = 0, height = 0, channels = 0, reserved = 0;
  std::uint32_t line_stride = 0, surface_stride = 0, plane_stride = 0;
};

/// `(x - offset) * scale`, shifted right by `truncate`.
struct Converter {
  std::int16_t scale = 1;
  std::uint8_t truncate = 0, enable = 0;
  std::int32_t offset = 0;
};

struct ConvSurface {
  Cube weights;  ///< Has the sizes of one kernel, but the bytes of all
  Cube weight_mask, weight_groups;
  Cube src;
  Cube dst;  ///< Streamed. It has a channel for each kernel
  std::array<std::uint32_t, 2> offset_u = {};
  std::uint32_t uv_line_stride = 0;
};

struct ConvOp {
  static constexpr std::uint8_t feature_format = 36;

  std::uint8_t winograd = 0;
  std::uint8_t data_reuse = 0, weight_reuse = 0, skip_data_release = 0, skip_weight_release = 0;
  std::uint8_t reserved0 = 0;
  std::uint16_t entries_per_slice = 0;
  std::uint8_t data_format = feature_format, pixel_mapping = 0;
  std::uint16_t fetch_grain = 1;
  std::array<std::uint8_t, 8> reserved1 = {};
  std::uint8_t batch = 1, compressed_weights = 0, data_banks = 0, weight_banks = 0;
  std::uint32_t batch_stride = 0;
  std::uint8_t post_extension = 0, pixel_override = 0;
  std::uint16_t release = 0;  ///< The input's height
  std::uint16_t input_width = 0, input_height = 0, input_channels = 0;
  std::uint16_t kernel_width = 0, kernel_height = 0, kernel_channels = 0;
  std::uint16_t output_width = 0, output_height = 0;
  std::uint32_t bytes_per_kernel = 0;
  std::array<std::int16_t, 4> mean = {};
  std::uint8_t mean_format = 0, stride_x = 1, stride_y = 1;
  std::uint8_t pad_left = 0, pad_right = 0, pad_top = 0, pad_bottom = 0;
  std::uint8_t dilation_x = 1, dilation_y = 1;
  std::array<std::uint8_t, 2> reserved2 = {};
  std::uint8_t pra_truncate = 0;
  DlaPrecision in_precision = DlaPrecision::int8, out_precision = DlaPrecision::int8;
  std::int16_t pad_value = 0;
  Converter in_converter;
  Converter out_converter = {.enable = 1};  ///< It can only truncate
};

struct SdpSurface {
  Cube src, x1, x2, y, dst;
};

struct SdpUnit {
  enum class Alu : std::uint8_t { max, min, sum };
  enum class Type : std::uint8_t { none, multiply, alu, both };
  enum class Mode : std::uint8_t { per_layer, per_channel, per_element };
  enum class Activation : std::uint8_t { none, relu, lut, prelu };

  std::uint8_t enable = 0;
  Alu alu = Alu::sum;
  Type type = Type::none;
  Mode mode = Mode::per_layer;
  Activation activation = Activation::none;
  std::uint8_t shift = 0;  ///< Shifts the ALU's operand left
  std::uint8_t truncate = 0;
  DlaPrecision precision = DlaPrecision::int8;    ///< The type of operands in memory
  std::int32_t alu_operand = 0, mul_operand = 1;  ///< For `Mode::per_layer`; they must fit 16 bits
  Converter alu_converter, mul_converter;         ///< Only the unit Y has these
};

struct SdpOp {
  DlaPrecision src_precision = DlaPrecision::int8, dst_precision = DlaPrecision::int8;
  std::int16_t lut_index = -1;
  Converter out_converter = {.enable = 1};
  std::uint8_t winograd = 0, batch = 1;
  std::uint16_t reserved = 0;
  std::uint32_t batch_stride = 0;
  SdpUnit x1, x2, y;
};

struct PdpSurface {
  Cube src, dst;
};

struct PdpOp {
  enum class Mode : std::uint8_t { average, max, min };

  /// The widths of the first strip, of each middle one and of the last.
  std::array<std::uint16_t, 3> strip_inputs = {}, strip_outputs = {};
  std::uint8_t strips = 1;
  Mode mode = Mode::max;
  std::uint8_t width_less_one = 0, height_less_one = 0, stride_x = 1, stride_y = 1;
  std::uint8_t pad_left = 0, pad_right = 0, pad_top = 0, pad_bottom = 0;
  DlaPrecision precision = DlaPrecision::int8;
  std::uint8_t reserved = 0;
  std::array<std::int32_t, 7> pad_values = {};  ///< 1 to 7 times the value
};

static_assert(sizeof(DlaNetwork) == 40 && sizeof(GraphEntry) == graph_slot && sizeof(Cube) == 32);
static_assert(sizeof(ConvSurface) == 172 && sizeof(ConvOp) == 92);
static_assert(sizeof(SdpSurface) == 160 && sizeof(SdpUnit) == 32 && sizeof(SdpOp) == op_slot);
static_assert(sizeof(PdpSurface) == 64 && sizeof(PdpOp) == 52);

// The descriptors of a task for the runtime's CPU emulator. Its lists have no padding between
// entries.

struct CpuNetwork {
  std::int16_t op_list = -1, buffer_list = -1;  ///< Addresses
  std::uint16_t op_count = 0;
  std::array<std::uint8_t, 250> reserved = {};
};

struct CpuOp {
  enum class Type : std::uint8_t { power, softmax };

  Type type = Type::softmax;
  std::array<std::uint8_t, 3> reserved = {};
  float input_scale = 1, output_scale = 1;
  /// A power op computes `(shift + scale * x) ^ power`. A softmax stores an axis here, which
  /// nothing reads.
  float power = 0, scale = 0, shift = 0;
};

#pragma pack(push, 2)
struct CpuBuffer {
  static constexpr std::uint16_t int8_format = 1;

  std::int16_t address = 0;
  std::uint32_t offset = 0, size = 0;
  std::uint16_t format = int8_format, width = 0, height = 0, channels = 0;
  std::uint32_t line_stride = 0, surface_stride = 0;
  std::array<std::uint8_t, 230> reserved = {};
};
#pragma pack(pop)

struct CpuBuffers {
  CpuBuffer src, dst;
};

static_assert(sizeof(CpuNetwork) == 256 && sizeof(CpuOp) == 24 && sizeof(CpuBuffers) == 512);

}  // namespace skerry::nvdla
