// NVIDIA's tests of the hardware write registers, and give the CRC of the memory that results. Here
// the registers become descriptors again.

#include <map>
#include <sstream>

#include "nvdla_sketch.h"

namespace skerry::nvdla {
namespace {

/// The words and numbers of each line.
std::vector<std::vector<std::string>> words_of(std::string text) {
  std::ranges::replace_if(
      text, [](char c) { return std::string_view("(),;:\"{}").find(c) != std::string::npos; }, ' ');
  std::vector<std::vector<std::string>> lines;
  std::istringstream in(text);
  for (std::string line; std::getline(in, line);) {
    std::istringstream words(line);
    lines.emplace_back(std::istream_iterator<std::string>(words),
                       std::istream_iterator<std::string>());
    if (lines.back().empty()) lines.pop_back();
  }
  return lines;
}

Index hex(const std::string& word) { return std::stoll(word, nullptr, 16); }

class Trace {
 public:
  explicit Trace(const std::filesystem::path& folder) {
    for (const auto& w : words_of(sample(folder / (folder.filename().string() + ".cfg")))) {
      if (w[0] == "reg_write") registers_[w[1]] = hex(w[2]);
      if (w[0] == "mem_init") memories_[hex(w[2])].resize(hex(w[3]));
      if (w[0] == "mem_load") load(sample(folder / w[3]), memories_.at(hex(w[2])));
      if (w[0] == "check_crc") output_bytes_ = hex(w[4]);
      if (w[0] == "check_crc") golden_crc = hex(w[5]);
    }
    if (uses("CDMA")) add_conv();
    if (uses("SDP")) add_sdp();
    if (uses("PDP")) add_pdp();
  }

  Sketch sketch;
  Index golden_crc = 0;

 private:
  /// Lines of: offset N size N payload BYTE...
  static void load(const std::string& text, std::string& memory) {
    for (const auto& w : words_of(text)) {
      for (std::size_t i = 5; i < w.size(); ++i)
        memory.at(hex(w[1]) + i - 5) = static_cast<char>(hex(w[i]));
    }
  }

  bool uses(std::string_view unit) const {
    return registers_.contains(format("NVDLA_{}.D_OP_ENABLE_0", unit));
  }

  Index field(const std::string& name, int low = 0, int bits = 32) const {
    return registers_.at(format("NVDLA_{}_0", name)) >> low & ((Index{1} << bits) - 1);
  }

  /// A field that holds a size less one.
  Index size(const std::string& name, int low = 0, int bits = 13) const {
    return field(name, low, bits) + 1;
  }

  FeatureLayout sizes(const std::string& prefix) const {
    return {size(prefix + "CHANNEL"), size(prefix + "HEIGHT"), size(prefix + "WIDTH")};
  }

  FeatureLayout strided(FeatureLayout layout, const std::string& prefix) const {
    layout.line_stride = field(prefix + "LINE_STRIDE");
    layout.surface_stride = field(prefix + "SURFACE_STRIDE");
    return layout;
  }

  Cube source(const FeatureLayout& layout, const std::string& prefix) {
    return sketch.constant(strided(layout, prefix), memories_.at(field(prefix + "BASE_ADDR_LOW")));
  }

  Cube output(const FeatureLayout& layout, const std::string& prefix) {
    return sketch.port(Loadable::Memory::output, strided(layout, prefix), output_bytes_);
  }

  void add_conv() {
    ConvOp op;
    op.entries_per_slice = size("CDMA.D_ENTRY_PER_SLICE", 0, 14);
    op.data_banks = size("CDMA.D_BANK", 0, 5);
    op.weight_banks = size("CDMA.D_BANK", 16, 5);
    op.release = size("CSC.D_RELEASE");
    op.stride_x = size("CDMA.D_CONV_STRIDE", 0, 3);
    op.stride_y = size("CDMA.D_CONV_STRIDE", 16, 3);
    op.dilation_x = size("CSC.D_DILATION_EXT", 0, 5);
    op.dilation_y = size("CSC.D_DILATION_EXT", 16, 5);
    op.pad_left = field("CDMA.D_ZERO_PADDING", 0, 5);
    op.pad_right = field("CDMA.D_ZERO_PADDING", 8, 6);
    op.pad_top = field("CDMA.D_ZERO_PADDING", 16, 5);
    op.pad_bottom = field("CDMA.D_ZERO_PADDING", 24, 6);
    op.pad_value = (field("CSC.D_ZERO_PADDING_VALUE", 0, 8) ^ 128) - 128;
    op.out_converter.truncate = field("CACC.D_CLIP_CFG", 0, 5);
    const Index channels = size("CDMA.D_DATAIN_SIZE_1");
    ConvSurface cubes;
    cubes.weights = sketch.constant(
        {channels, size("CSC.D_WEIGHT_SIZE_EXT_0", 16, 5), size("CSC.D_WEIGHT_SIZE_EXT_0", 0, 5)},
        memories_.at(field("CDMA.D_WEIGHT_ADDR_LOW")));
    cubes.weights.size = field("CDMA.D_WEIGHT_BYTES");
    cubes.src =
        sketch.constant({channels, size("CDMA.D_DATAIN_SIZE_0", 16), size("CDMA.D_DATAIN_SIZE_0"),
                         field("CDMA.D_LINE_STRIDE"), field("CDMA.D_SURF_STRIDE")},
                        memories_.at(field("CDMA.D_DAIN_ADDR_LOW_0")));
    cubes.dst = Sketch::streamed({size("CSC.D_DATAOUT_SIZE_1"), size("CSC.D_DATAOUT_SIZE_0", 16),
                                  size("CSC.D_DATAOUT_SIZE_0")});
    sketch.add_conv(op, cubes);
  }

  /// The registers call X1 "BS" and X2 "BN". Most of their flags mean "bypass".
  void set_unit(const std::string& name, const std::string& dma, SdpUnit& unit, Cube& cube) {
    const std::string prefix = format("SDP.D_DP_{}_", name);
    const auto flag = [&](int bit) { return field(prefix + "CFG", bit, 1) != 0; };
    if (flag(0)) return;
    unit.enable = 1;
    unit.alu = static_cast<SdpUnit::Alu>(field(prefix + "CFG", 2, 2));
    unit.type = static_cast<SdpUnit::Type>((flag(1) ? 0 : 2) + (flag(4) ? 0 : 1));
    if (flag(5)) unit.activation = SdpUnit::Activation::prelu;
    if (!flag(6)) unit.activation = SdpUnit::Activation::relu;
    unit.shift = field(prefix + "ALU_CFG", 8, 6);
    unit.truncate = field(prefix + "MUL_CFG", 8, 6);
    unit.alu_operand = static_cast<std::int16_t>(field(prefix + "ALU_SRC_VALUE"));
    unit.mul_operand = static_cast<std::int16_t>(field(prefix + "MUL_SRC_VALUE"));
    if (field(dma, 0, 1) != 0) return;
    unit.precision = static_cast<DlaPrecision>(field(dma, 3, 1));
    unit.mode = static_cast<SdpUnit::Mode>(1 + field(dma, 4, 1));
    cube = source(sizes("SDP.D_DATA_CUBE_"), format("SDP_RDMA.D_{}_", name));
  }

  void add_sdp() {
    const FeatureLayout layout = sizes("SDP.D_DATA_CUBE_");
    SdpOp op;
    op.out_converter.scale = static_cast<std::int16_t>(field("SDP.D_CVT_SCALE"));
    op.out_converter.truncate = field("SDP.D_CVT_SHIFT", 0, 6);
    op.out_converter.offset = static_cast<std::int32_t>(field("SDP.D_CVT_OFFSET"));
    SdpSurface cubes = {
        .src = uses("CDMA") ? Sketch::streamed(layout) : source(layout, "SDP_RDMA.D_SRC_"),
        .dst = output(layout, "SDP.D_DST_")};
    set_unit("BS", "SDP_RDMA.D_BRDMA_CFG", op.x1, cubes.x1);
    set_unit("BN", "SDP_RDMA.D_NRDMA_CFG", op.x2, cubes.x2);
    sketch.add(DlaEngine::sdp, op, cubes);
  }

  void add_pdp() {
    PdpOp op;
    op.mode = static_cast<PdpOp::Mode>(field("PDP.D_OPERATION_MODE_CFG", 0, 2));
    op.strips = size("PDP.D_OPERATION_MODE_CFG", 8, 8);
    op.width_less_one = field("PDP.D_POOLING_KERNEL_CFG", 0, 4);
    op.height_less_one = field("PDP.D_POOLING_KERNEL_CFG", 8, 4);
    op.stride_x = size("PDP.D_POOLING_KERNEL_CFG", 16, 4);
    op.stride_y = size("PDP.D_POOLING_KERNEL_CFG", 20, 4);
    op.pad_left = field("PDP.D_POOLING_PADDING_CFG", 0, 3);
    op.pad_top = field("PDP.D_POOLING_PADDING_CFG", 4, 3);
    op.pad_right = field("PDP.D_POOLING_PADDING_CFG", 8, 3);
    op.pad_bottom = field("PDP.D_POOLING_PADDING_CFG", 12, 3);
    for (const auto& [strip, low] : {std::pair(0, 0), {1, 20}, {2, 10}}) {
      op.strip_inputs[strip] = size("PDP.D_PARTIAL_WIDTH_IN", low, 10);
      op.strip_outputs[strip] = size("PDP.D_PARTIAL_WIDTH_OUT", low, 10);
    }
    for (int i = 0; i < 7; ++i)
      op.pad_values[i] = field(format("PDP.D_POOLING_PADDING_VALUE_{}_CFG", i + 1));
    sketch.add(DlaEngine::pdp, op,
               PdpSurface{source(sizes("PDP.D_DATA_CUBE_IN_"), "PDP_RDMA.D_SRC_"),
                          output(sizes("PDP.D_DATA_CUBE_OUT_"), "PDP.D_DST_")});
  }

  std::map<std::string, Index> registers_;
  std::map<Index, std::string> memories_;
  Index output_bytes_ = 0;
};

using NvdlaTraces = WithSamples;

TEST_F(NvdlaTraces, GiveTheirGoldenCrcs) {
  ThreadPool pool(1);
  int count = 0;
  for (const auto& entry : std::filesystem::directory_iterator(sample_folder() / "traces")) {
    if (!entry.is_directory()) continue;
    SCOPED_TRACE(entry.path());
    const Trace trace("traces" / entry.path().filename());
    const std::string bytes = trace.sketch.bytes();
    ASSERT_EQ(verdict(bytes), "accepted");
    EXPECT_EQ(crc_of(Simulator(bytes).run_buffers({}, pool).at(0)), trace.golden_crc);
    ++count;
  }
  EXPECT_EQ(count, 10);
}

}  // namespace
}  // namespace skerry::nvdla
