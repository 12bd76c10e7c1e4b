#include "targets/cortex_m/compiler/plan/emulator.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <type_traits>

#include "core/base/convert.h"
#include "core/base/interrupt.h"
#include "core/base/text.h"
#include "core/runtime/inputs.h"
#include "targets/cortex_m/kernels/layers/conv.h"
#include "targets/cortex_m/kernels/layers/dense.h"
#include "targets/cortex_m/kernels/layers/depthwise.h"
#include "targets/cortex_m/kernels/layers/float_conv.h"
#include "targets/cortex_m/kernels/layers/max_pool.h"
#include "targets/cortex_m/kernels/layers/pool.h"
#include "targets/cortex_m/kernels/layers/recurrence.h"
#include "targets/cortex_m/kernels/tensor/combine.h"
#include "targets/cortex_m/kernels/tensor/copy.h"
#include "targets/cortex_m/kernels/tensor/map.h"
#include "targets/cortex_m/kernels/tensor/resample.h"
#include "targets/cortex_m/kernels/tensor/softmax.h"
#include "targets/cortex_m/kernels/tensor/table.h"
#include "targets/cortex_m/kernels/tensor/take.h"

namespace skerry::cortex_m {
namespace {

/// Calls a kernel with the bytes of its argument struct, and returns whether it succeeded.
template <class Status, class Args>
bool call_with(Status (*kernel)(const Args*), const std::string& members) {
  require(round_up(std::ssize(members), alignof(Args)) == sizeof(Args),
          "a kernel got the wrong number of arguments");
  Args args = {};
  std::memcpy(&args, members.data(), members.size());
  if constexpr (std::is_void_v<Status>) {
    kernel(&args);
    return true;
  } else {
    return kernel(&args) == 0;
  }
}

template <auto kernel>
bool caller(const std::string& members) {
  return call_with(kernel, members);
}

bool run_kernel(const std::string& kernel, const std::string& members) {
  static const std::map<std::string_view, bool (*)(const std::string&)> callers = {
      {"combine", caller<sk_combine>},
      {"conv", caller<sk_conv>},
      {"copy", caller<sk_copy>},
      {"dense", caller<sk_dense>},
      {"depthwise", caller<sk_depthwise>},
      {"float_conv", caller<sk_float_conv>},
      {"map", caller<sk_map>},
      {"max_pool", caller<sk_max_pool>},
      {"pool", caller<sk_pool>},
      {"recurrence", caller<sk_recurrence>},
      {"resample", caller<sk_resample>},
      {"softmax", caller<sk_softmax>},
      {"table", caller<sk_table>},
      {"take", caller<sk_take>},
  };
  const auto found = callers.find(kernel);
  require(found != callers.end(), "there is no kernel '{}'", printable(kernel));
  return found->second(members);
}

template <class T>
void append(std::string& bytes, const T& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

Tensor from_device(const Port& port, const char* bytes) {
  const QuantParams& c = port.quant;
  const sk_coding from = {static_cast<int>(c.dtype), c.zero_point(), c.scale()};
  Tensor stored(c.dtype, port.shape);
  std::memcpy(stored.bytes(), bytes, stored.byte_size());
  std::vector<double> values(stored.size());
  std::int32_t next = 0;
  for_each_element(port, [&](Index to) {
    const std::int32_t index = next++;
    const bool is_whole = c.dtype == DType::i32 && !is_float(port.model_dtype);
    values[to] = is_whole ? static_cast<double>(stored.values<std::int32_t>()[index])
                          : sk_load(&from, stored.bytes(), index);
  });
  return converted(Tensor::of(port.model_shape, values), port.model_dtype);
}

std::vector<ValueInfo> described(const std::vector<Port>& ports) {
  std::vector<ValueInfo> values;
  for (const Port& port : ports) {
    auto& shape = values.emplace_back(ValueInfo{port.name, port.model_dtype}).shape.emplace();
    for (const Index size : port.model_shape) shape.push_back({size});
  }
  return values;
}

}  // namespace

Tensor to_device(const Port& port, const Tensor& tensor) {
  const QuantParams& c = port.quant;
  const sk_result to = {static_cast<int>(c.dtype), c.zero_point(), c.scale()};
  const std::vector<double> values = to_doubles(tensor);
  Tensor stored(c.dtype, port.shape);
  std::int32_t next = 0;
  for_each_element(port, [&](Index from) {
    const std::int32_t to_index = next++;
    if (c.dtype != DType::i32)
      return sk_store(&to, stored.bytes(), to_index, static_cast<float>(values[from]));
    const auto whole = numeric_cast<std::int32_t>(values[from]);
    require(whole == values[from],
            "the input '{}' holds {}, but the target's integers have 32 bits", printable(port.name),
            values[from]);
    stored.values<std::int32_t>()[to_index] = whole;
  });
  return stored;
}

int run_calls(const FirmwarePlan& plan, std::span<std::byte> arena) {
  int status = 0;
  std::string members;
  for (int number = 0; const Call& call : plan.calls) {
    check_interrupt();
    members.clear();
    for (const auto& [name, constant, offset] : call.pointers) {
      const void* address =
          (constant < 0 ? arena.data() : plan.constants[constant].bytes()) + offset;
      append(members, address);
    }
    for (const Argument& argument : call.arguments) {
      for (const Word& word : argument.words) std::visit([&](auto x) { append(members, x); }, word);
    }
    ++number;
    if (!run_kernel(call.kernel, members) && status == 0) status = number;
  }
  return status;
}

void check_status(const FirmwarePlan& plan, int status) {
  if (status == 0) return;
  require(status > 0 && status <= std::ssize(plan.calls) && plan.calls[status - 1].can_fail(),
          "the run failed with the unknown status {}; compile the model again", status);
  const Call& call = plan.calls[status - 1];
  const Argument& size = *std::ranges::find(call.arguments, "size", &Argument::name);
  const std::int32_t count = std::get<std::int32_t>(size.words[0]);
  fail("'{}' ({}) got an index that is out of range for {} elements; give indices from {} to {}",
       printable(call.name), printable(call.label), count, -count, count - 1);
}

FirmwareModel::FirmwareModel(FirmwarePlan plan, ModelInfo info)
    : plan_(std::move(plan)), info_(std::move(info)) {
  info_.inputs = described(plan_.inputs);
  info_.outputs = described(plan_.outputs);
}

std::string FirmwareModel::encode(std::span<const Tensor> inputs) const {
  check_inputs(info_, inputs);
  std::string bytes;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Tensor stored = to_device(plan_.inputs[i], inputs[i]);
    bytes.append(reinterpret_cast<const char*>(stored.bytes()), stored.byte_size());
  }
  return bytes;
}

Tensors FirmwareModel::run(std::span<const Tensor> inputs) const {
  const std::string bytes = execute(encode(inputs));
  Tensors outputs;
  for (Index at = 0; const Port& port : plan_.outputs) {
    outputs.push_back(from_device(port, bytes.data() + at));
    at += port.bytes();
  }
  return outputs;
}

std::string FirmwareModel::execute(const std::string& inputs) const {
  std::vector<std::byte> arena(plan_.arena_bytes);
  for (Index at = 0; const Port& port : plan_.inputs) {
    std::memcpy(arena.data() + port.offset, inputs.data() + at, port.bytes());
    at += port.bytes();
  }
  check_status(plan_, run_calls(plan_, arena));
  std::string outputs;
  for (const Port& port : plan_.outputs)
    outputs.append(reinterpret_cast<const char*>(arena.data() + port.offset), port.bytes());
  return outputs;
}

}  // namespace skerry::cortex_m
