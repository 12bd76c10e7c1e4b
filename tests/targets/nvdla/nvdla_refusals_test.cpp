// Each case spoils a sound loadable in one way.
//
//   lenet_esp   0 conv, 1 SDP, 2 PDP, the same again, then 6 conv, 7 SDP, 8 conv, 9 SDP; softmax
//   features    0 to 3 a convolution in two pieces, 4 PDP in strips, 5 average, 6 conv, 7 SDP with
//   a
//               residual, 8 SDP, 9 conv streamed through 10 SDP into 11 PDP, 12 PDP

#include "nvdla_sketch.h"

namespace skerry::nvdla {
namespace {

class NvdlaRefusal : public WithSamples {
 protected:
  void SetUp() override {
    WithSamples::SetUp();
    if (!IsSkipped()) start("lenet_esp");
  }

  void start(const std::string& name) { f = sound_ = open_sample(name); }

  /// Of `f`, which is then made sound again.
  void refused(const std::string& words) {
    EXPECT_THAT(verdict(write(f)), testing::HasSubstr(words));
    f = sound_;
  }

  Opened f;

 private:
  Opened sound_;
};

TEST_F(NvdlaRefusal, OfAFileThatDoesNotHangTogether) {
  for (Loadable::Blob& blob : f.blobs) blob.version = {0, 10, 0};
  refused("its descriptors have version 0.10");
  f.memories[2].domain = 1;
  refused("memory 2 is SRAM");
  f.memories[2].size = std::uint64_t{1} << 40;
  refused("addresses have 32 bits");
  f.memories[1].contents[0].offset = f.memories[1].size;
  refused("does not fit memory 1");
  f.memories[1].contents[0].blob = "lost";
  refused("the blob 'lost', which the file lacks");
  f.memories[1].contents[0].offset = (f.memories[1].size = 4'000'000'000) / 10 * 9;
  refused("over the limit");
  f.memories[3].bind_id = 1;
  refused("must count from 0");
  f.tensors[0].data_type = 2;
  refused("the tensor 'data' is not int8");
  f.submits[1].tasks = {0};
  refused("submits task 0 twice");
  f.tasks[0].addresses[2] = 99;
  refused("task 0: it uses address 99");
  f.addresses[7].offset = 8;
  refused("driver drops the offset");
  std::ranges::find(f.blobs, Loadable::Blob::Kind::graph, &Loadable::Blob::kind)->name = "graph";
  f.memories[6].contents[0].blob = "graph";
  refused("lacks 'dep_graph'");
  f.network().op_count = 11;
  refused("its graph ends at byte 396, outside the 360 filled bytes");
}

TEST_F(NvdlaRefusal, OfWhatIsAbsent) {
  f.entry(2).engine = DlaEngine::rubik;
  refused("task 0: op 2 (Rubik): nv_small lacks that engine");
  f.entry(2).engine = DlaEngine::cdp;
  refused("op 2 (CDP): the simulator does not model");
  f.sdp(1).y.enable = 1;
  refused("op 1 (SDP): it uses the unit Y");
  f.sdp(1).lut_index = 0;
  refused("look-up table");
  f.sdp(1).dst_precision = DlaPrecision::fp16;
  refused("not int8");
  f.conv(0).winograd = 1;
  refused("op 0 (convolution): it asks for Winograd");
  f.conv(0).batch = 2;
  refused("its batch is 2, but must be 1");
  f.conv(0).compressed_weights = 1;
  refused("compressed");
  f.conv(0).data_format = 12;
  refused("it reads pixels");
  f.pdp_cubes(2).dst.place = Place::sram;
  refused("op 2 (PDP): its output must lie in DRAM");
}

TEST_F(NvdlaRefusal, OfABadCube) {
  f.sdp_cubes(1).dst.width = 8193;
  refused("its output's width is 8193, but must be 1 to 8192");
  f.sdp_cubes(1).dst.offset += 4;
  refused("multiple of 8");
  f.sdp_cubes(1).dst.line_stride -= 8;
  refused("a line takes 192 bytes");
  f.sdp_cubes(1).dst.surface_stride -= 8;
  refused("a surface takes 4608 bytes");
  f.sdp_cubes(4).dst.offset += 520;
  refused("op 4 (SDP): its output ends at byte 24584, outside the 24576 bytes of memory 2");
  f.sdp_cubes(1).x1.address = 10;
  refused("X1's operand has the address 10, but the task has 10");
  f.sdp_cubes(9).dst.surface_stride = 16;
  refused("single pixel");
  f.sdp_cubes(1).dst.address = 1;
  refused("op 1 writes over constants");
  f.conv_cubes(0).src.address = 2;
  refused("op 0 reads bytes of memory 2 that nothing has written");
  f.submits.pop_back();
  refused("no op writes some of the output 'prob'");
}

TEST_F(NvdlaRefusal, OfAConvolutionOutsideItsLimits) {
  f.conv(0).data_banks = 32;
  refused("32 banks for data and 1 for weights, but the buffer has 32");
  f.conv(0).data_banks = 1;
  refused("its input needs 2 banks");
  f.conv(6).weight_banks = 1;
  refused("op 6 (convolution): a group of its kernels needs 2 banks");
  f.conv(6).skip_weight_release = 1;
  refused("the weights that it keeps need 98 banks");
  f.conv(3).weight_reuse = 1;
  refused("it reuses weights");
  f.conv(3).data_reuse = 1;
  refused("it reuses an input");
  f.conv(0).entries_per_slice = 27;
  refused("entries per slice is 27, but must be 28");
  f.conv(0).stride_x = 9;
  refused("its stride in width is 9, but must be 1 to 8");
  f.conv(0).kernel_height = 33;
  refused("its kernel's height is 33");
  f.conv(0).dilation_y = 0;
  refused("its dilation in height is 0");
  f.conv(0).pad_left = 5;
  refused("its leading padding in width is 5, but must be 0 to 4");
  f.conv(0).pad_bottom = 1;
  refused("its output's height is 24, but must be 25");
  f.conv(0).input_height = 27;
  refused("sizes in its op and in its cubes differ");
  f.conv(0).out_converter.scale = 2;
  refused("its output's scale is 2");
  f.conv(0).out_converter.truncate = 17;
  refused("its truncation is 17");
  f.conv(0).pad_value = 128;
  refused("its pad value is 128");
  f.conv_cubes(0).weights.size -= 8;
  refused("the size of its weights is 496");
  f.conv_cubes(0).weights.offset += 8;
  refused("no multiple of 256");
}

TEST_F(NvdlaRefusal, OfOtherOpsOutsideTheirLimits) {
  f.cpu_buffers().src.surface_stride = 16;
  refused("only a single packed pixel");
  f.cpu_op().output_scale = 0;
  refused("task 1: op 0 (CPU): it cannot use the scales");
  start("features");
  f.sdp(8).x2.alu_operand = 40000;
  refused("X2's operand is 40000");
  f.sdp(8).x1.truncate = 64;
  refused("X1's truncation is 64");
  f.sdp(8).x1.type = SdpUnit::Type::none;
  refused("its mode must be per layer");
  f.pdp(5).width_less_one = 8;
  refused("op 5 (PDP): its window's width is 9");
  f.pdp(5).pad_right = 2;
  refused("must end with the padded input");
  f.pdp(5).pad_values[3] = 0;
  refused("not 1 to 7 times one");
  f.pdp(4).strips = 1;
  refused("its output is 140 wide, but the line buffer holds 128");
  f.pdp(4).strips = 4;
  refused("its strips give 188 columns");
  f.pdp(4).strip_inputs[2] += 1;
  refused("its last strip's input width is 88, but must be 87");
  f.pdp(5).strips = 2;
  f.pdp(5).stride_x = 1;
  f.pdp_cubes(5).src.width = 33;
  f.pdp(5).pad_left = 1;
  f.pdp(5).pad_right = 0;
  f.pdp(5).strip_inputs = {6, 0, 27};
  f.pdp(5).strip_outputs = {1, 0, 27};
  EXPECT_EQ(verdict(write(f)), "accepted");
  f.pdp(5).pad_left = 2;
  f.pdp(5).strip_inputs[0] = 5;
  f.pdp_cubes(5).src.width = 32;
  refused("its first strip is narrower than its overlap");
  f.pdp(11).strips = 2;
  refused("cannot take strips");
}

TEST_F(NvdlaRefusal, OfAGraphThatWouldHang) {
  ++f.entry(3).dependency_count;
  refused("it would hang: op 3 waits for 4 events, but gets 3");
  f.link(1, DlaEngine::pdp).event = Event::weights_fetched;
  refused("it would hang: op 2 waits for 1 events, but gets 0");
  f.link(0, DlaEngine::sdp).event = Event::completed;
  refused("it would hang: ops 0, 1 wait for each other");
  // Op 8 is not programmed until op 3, two before it on its engine, is done.
  f.link(8, DlaEngine::pdp) = {2, Event::programmed};
  ++f.entry(2).dependency_count;
  refused("ops 2, 3, 8 wait for each other");
  f.link(3, DlaEngine::conv) = {};
  refused("op 6 is not next in the chain of its engine");
  f.link(0, DlaEngine::pdp) = {1, Event::completed};
  refused("op 0 links to op 1, which is not on engine 3");
  f.sdp_cubes(1).src = f.sdp_cubes(1).dst;
  refused("no op takes what op 0 streams");
  f.sdp_cubes(1).src.height = f.sdp_cubes(1).dst.height = 23;
  refused("op 0 streams [1, 20, 24, 24], but op 1 takes [1, 20, 23, 24]");
  f.pdp_cubes(2).src.place = Place::streamed;
  refused("no op streams to op 2");
}

TEST_F(NvdlaRefusal, OfAGraphThatWouldRace) {
  --f.entry(3).dependency_count;
  refused("it would race: op 3 waits for 2 events, but gets 3");
  f.link(1, DlaEngine::pdp).event = Event::enabled;
  refused("it would race: op 2 may read before op 1 has written");
  f.sdp_cubes(4).dst.offset = f.pdp_cubes(5).src.offset = f.conv_cubes(3).src.offset;
  refused("it would race: op 4 may write over what op 3 still reads");
  f.pdp_cubes(2).dst.offset = 0;
  refused("it would race: op 2 writes over its own input");

  start("features");
  f.link(7, DlaEngine::sdp).event = Event::programmed;
  refused("it would race: op 8 may read before op 7 has written");
  f.sdp_cubes(3).dst.offset -= f.sdp_cubes(3).dst.line_stride;
  refused("op 4 reads bytes of memory 2 that nothing has written");
}

TEST(NvdlaRace, IsJudgedByTheAtomsThatAreReallyTouched) {
  // An SDP and a PDP, with no link between them, write the lines of one output.
  const auto with_second_at = [](std::uint32_t offset) {
    Sketch sketch;
    const Cube in = sketch.port(Loadable::Memory::input, {8, 2, 2});
    Cube out = sketch.port(Loadable::Memory::output, {8, 4, 2});
    out.height = 2;
    out.line_stride = 32;
    sketch.add(DlaEngine::sdp, SdpOp(), SdpSurface{.src = in, .dst = out});
    out.offset = offset;
    sketch.add(DlaEngine::pdp, PdpOp(), PdpSurface{in, out});
    Opened file = {read(sketch.bytes())};
    file.link(0, DlaEngine::pdp) = {};
    file.entry(1).dependency_count = 0;
    return verdict(write(file));
  };
  EXPECT_EQ(with_second_at(16), "accepted");
  EXPECT_THAT(with_second_at(8), testing::HasSubstr("op 1 may write where op 0 still writes"));
}

}  // namespace
}  // namespace skerry::nvdla
