#include "tools/commands/common/options.h"

#include "core/base/text.h"

namespace skerry {

void add_model(Schema& schema, std::filesystem::path& model, std::string help) {
  schema.add("MODEL", field::input_file(model), std::move(help),
             {.is_required = true, .files = [&model] { return files_read(model).paths(); }});
}

void add_shapes(Schema& schema, std::map<std::string, Shape>& shapes) {
  const auto store = [&shapes](const OptionValue& value) {
    const std::size_t equals = value.key ? std::string::npos : value.text.rfind('=');
    const bool is_named = equals != std::string::npos;
    const std::optional<Shape> shape = parse_sizes(value.text.substr(is_named ? equals + 1 : 0));
    if (!shape) return false;
    element_count(*shape);  // Throws if it is too large
    const std::string name = is_named ? value.text.substr(0, equals) : value.key.value_or("");
    require(shapes.emplace(name, *shape).second,
            "--shape {} is the second shape for that input; give one", value.text);
    return true;
  };
  schema.add("--shape NAME=SIZES",
             {Field::Kind::mapping, "NAME=SIZES, such as input=1x3x224x224", store},
             "An input's open sizes, such as x=1x3x224x224. Repeat it for several inputs; NAME= "
             "may be left out for the only one",
             {.keyword = "shapes"});
}

Field thread_count(int& threads) {
  // The limit is far above any machine's cores, but a typo cannot start a million threads.
  return field::integer(threads, 0, 1024);
}

void add_threads(Schema& schema, int& threads, Scope scope) {
  schema.add("--threads N", thread_count(threads),
             "Threads to use; 0 is one for each physical core that the process may use",
             {.scope = scope});
}

void add_class_axis(Schema& schema, ModelOptions& options) {
  schema.add("--class-axis N", field::integer(options.class_axis, -32, 31),
             "The output's axis of classes, if neither the truth nor the model tells");
}

void add_json(Schema& schema, DisplayOptions& options) {
  schema.add("--json", field::boolean(options.json), "Print one JSON object in place of tables",
             {.scope = Scope::command_line});
}

void add_report(Schema& schema, DisplayOptions& options) {
  // If its own name were forgotten, the flag would take that of a data file, and replace the file.
  Field page = field::output_file(options.report);
  page.expected = "a file name that ends in .html";
  page.store = [store = page.store](const OptionValue& value) {
    const std::string name = lowercase(value.text);
    return (name.ends_with(".html") || name.ends_with(".htm")) && store(value);
  };
  schema.add("--report FILE.html", page, "Also write a page that needs no network");
}

void add_backend(Schema& schema, BackendChoice& backend, Bf16 bf16) {
  const auto named = [](std::string_view name) {
    return std::pair<std::string, std::string>(name, name);
  };
  schema.add("--backend NAME", field::one_of(backend.name, mapped(backend_names, named)),
             "cpu; gpu for the best GPU; auto for that or else the CPU; or vulkan or cuda for one "
             "driver");

  const bool has_bf16 = bf16 == Bf16::offered;
  std::vector<std::pair<std::string, Precision>> precisions;
  for (const auto each : {Precision::f32, Precision::bf16, Precision::fp16, Precision::tf32}) {
    if (has_bf16 || each != Precision::bf16) precisions.emplace_back(name_of(each), each);
  }
  // A sweep has an axis of its own for the precision of inference.
  schema.add("--precision NAME", field::one_of(backend.precision, precisions),
             format("What deep layers multiply in: fp32, {}or fp16 or tf32 on a GPU's matrix units",
                    has_bf16 ? "bf16 on a CPU that has it, " : ""),
             {.scope = has_bf16 ? Scope::no_sweeps : Scope::everywhere,
              .advice = "`skerry quantize` makes a model of integers, as wide as its --bits"});
  schema.add_rule([&backend] { backend.check(); });
}

void add_shared_options(Schema& schema, ModelOptions& options) {
  add_shapes(schema, options.data.shapes);
  add_json(schema, options);
  add_report(schema, options);
  add_pixel_options(schema, options.data.preprocess);
}

Field device_name(std::string& name) {
  return field::parsed(name, Field::Kind::text, "a name, such as local or ssh:pi@rpi5.local",
                       field::as_given, field::is_not_empty);
}

void add_inference_options(Schema& schema, ModelOptions& options) {
  schema.add("--device NAME", device_name(options.board),
             "local, a board as ssh:[USER@]HOST[:PORT] or by its saved name, or qemu for a "
             "compiled folder",
             {.scope = Scope::command_line, .default_text = "local"});
  add_backend(schema, options.backend, Bf16::offered);
  add_shared_options(schema, options);
}

}  // namespace skerry
