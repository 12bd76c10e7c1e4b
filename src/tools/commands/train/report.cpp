#include <algorithm>
#include <cmath>

#include "tools/commands/train/command.h"
#include "tools/report/charts/charts.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

using training::Epoch;

constexpr const char* anchor = "epoch";
constexpr Table::Fit right = Table::Fit::right;

std::string loss_text(std::optional<double> loss) { return loss ? format("{:#.4g}", *loss) : ""; }
std::string accuracy_text(std::optional<double> x) { return x ? percent_text(*x, 2) : ""; }

Table epochs_table(const TrainResult& result) {
  Table table({{"Epoch", right},
               {"Loss", right},
               {"Accuracy", right},
               {"Test loss", right},
               {"Test accuracy", right},
               {"Rate", right},
               {"Time", right}});
  for (int number = 1; const Epoch& e : result.epochs) {
    table.add({std::to_string(number++), loss_text(e.train_loss), accuracy_text(e.train_accuracy),
               loss_text(e.test_loss), accuracy_text(e.test_accuracy), format("{:.3g}", e.rate),
               time_text(e.train_seconds)});
  }
  return table;
}

std::string speed_text(const TrainResult& result) {
  const double speed = result.samples_per_second();
  return speed < 100 ? format("{:.3g}", speed) : grouped_text(std::llround(speed));
}

/// Such as "on 4 threads".
std::string processor_text(const TrainResult& result) {
  return "on " +
         (result.backend.device ? gpu_text(result.backend) : counted(result.threads, "thread"));
}

Markup headline(const TrainResult& result) {
  const Epoch& last = result.epochs.back();
  std::vector<Figure> row;
  if (last.test_accuracy) {
    row.push_back({"Test accuracy", accuracy_text(last.test_accuracy),
                   accuracy_text(last.train_accuracy) + " in training"});
  } else if (last.train_accuracy) {
    row.push_back({"Accuracy", accuracy_text(last.train_accuracy), "in training; no test data"});
  }
  row.push_back(last.test_loss
                    ? Figure{"Test loss", loss_text(last.test_loss),
                             loss_text(last.train_loss) + " in training"}
                    : Figure{"Loss", loss_text(last.train_loss), "in training; no test data"});
  row.push_back({"Weights trained", grouped_text(result.trained_weights()),
                 "in " + counted(std::ssize(result.parameters), "tensor")});
  row.push_back({"Samples a second", speed_text(result), processor_text(result)});
  row.push_back({"Peak memory", bytes_text(result.peak_memory_bytes), "of the whole process"});
  return figures(row);
}

}  // namespace

Index TrainResult::trained_weights() const {
  Index count = 0;
  for (const auto& [name, shape] : parameters) count += element_count(shape);
  return count;
}

double TrainResult::samples_per_second() const {
  double seconds = 0;
  for (const Epoch& epoch : epochs) seconds += epoch.train_seconds;
  return seconds > 0 ? static_cast<double>(samples * std::ssize(epochs)) / seconds : 0;
}

Markup training_curves(const TrainResult& result, FunctionRef<std::string(std::size_t)> link) {
  ColumnChart loss("", ColumnChart::Scale::linear);
  ColumnChart accuracy("%", ColumnChart::Scale::fitted);
  const auto points = [](std::optional<double> train, std::optional<double> test, double unit) {
    const double a = unit * train.value_or(NAN);
    const double b = unit * test.value_or(NAN);
    return std::vector<ColumnChart::Mark>{{a, a, Ink::main}, {b, b, Ink::hot}};
  };
  for (std::size_t i = 0; i < result.epochs.size(); ++i) {
    const Epoch& e = result.epochs[i];
    const auto tooltip = [&](const std::string& train, const std::string& test) {
      return format("Epoch {}: {}{}", i + 1, train, test.empty() ? "" : ", test " + test);
    };
    loss.add_column(points(e.train_loss, e.test_loss, 1),
                    tooltip(loss_text(e.train_loss), loss_text(e.test_loss)), link(i));
    accuracy.add_column(points(e.train_accuracy, e.test_accuracy, 100),
                        tooltip(accuracy_text(e.train_accuracy), accuracy_text(e.test_accuracy)),
                        link(i));
  }
  const auto html = [&](ColumnChart& plot, const std::string& title) {
    plot.draw_as_lines();
    return plot.html(title, {{Ink::main, "training"}, {Ink::hot, "test"}}, "epoch 1",
                     result.epochs.size() > 1 ? format("epoch {}", result.epochs.size()) : "");
  };
  return beside(html(loss, format("Loss ({})", result.loss)),
                result.epochs.back().train_accuracy ? html(accuracy, "Accuracy") : Markup());
}

void write_text(const TrainResult& result, const Style& style, Sink out) {
  if (result.profile && !result.profile->layers.empty()) out(profile_text(*result.profile, style));
  out(epochs_table(result).text(style) + "\n");
  out(style.line(format("{} samples a second {}; peak memory {}", speed_text(result),
                        processor_text(result), bytes_text(result.peak_memory_bytes))));
  if (!result.placement.fallbacks.empty()) {
    out(style.line("On the GPU: " + result.placement.summary(), Tone::warning));
    out(result.placement.text(style));
  }
  out(style.line(format("Wrote '{}'", (result.output / "model.onnx").string())));
  out(board_text(result.board, style));
}

void write_json(const TrainResult& result, Sink out) {
  Json json = {
      {"format_version", 1},
      {"output", result.output.string()},
      {"loss", result.loss},
      {"samples", result.samples},
      {"test_samples", result.test_samples},
      {"settings", nullptr},
      {"threads", result.threads},
      {"trained_weights", result.trained_weights()},
      {"parameters", mapped(result.parameters, [](const auto& entry) { return entry.first; })},
      {"epochs", Json::array()},
      {"samples_per_second", result.samples_per_second()},
      {"peak_memory_bytes", result.peak_memory_bytes},
      {"board", json_of(result.board)}};
  json.update(backend_json(result.backend));
  json.update(result.placement.json());
  if (result.profile) json["profile"] = json_of(*result.profile);
  for (const auto& [flag, text] : texts_of(result.settings)) {
    std::string key = flag;
    std::ranges::replace(key, '-', '_');
    json["settings"][key] = Json::scalar(text);
  }
  for (const training::Epoch& epoch : result.epochs) {
    json["epochs"].push_back({{"train_loss", epoch.train_loss},
                              {"train_accuracy", epoch.train_accuracy},
                              {"test_loss", epoch.test_loss},
                              {"test_accuracy", epoch.test_accuracy},
                              {"train_seconds", epoch.train_seconds},
                              {"lr", epoch.rate}});
  }
  write(json, out);
}

void write_page(const TrainResult& result, Page& page) {
  page.set_title("Training", result.path.empty() ? result.output : result.path);
  if (result.backend.status.is_software) page.add_note(emulated_gpu_note, Tone::warning);
  page.add(headline(result));
  page.add_heading(
      "Curves",
      "Training figures are means over an epoch, while the weights change. Test figures are "
      "taken at its end.");
  page.add(training_curves(result, [](std::size_t epoch) { return row_id(anchor, epoch); }));
  page.add_heading("Epochs");
  page.add(html_table(epochs_table(result), {.anchor = anchor}));

  Table settings({{"Setting"}, {"Value"}});
  settings.add({"samples", grouped_text(result.samples)});
  if (result.test_samples > 0) settings.add({"test samples", grouped_text(result.test_samples)});
  settings.add({"loss", result.loss});
  for (const auto& [name, text] : texts_of(result.settings)) settings.add({name, text});
  Table parameters({{"Trained", Table::Fit::name}, {"Shape", right}, {"Weights", right}});
  for (const auto& [name, shape] : result.parameters)
    parameters.add({name, sizes_text(shape), grouped_text(element_count(shape))});
  page.add_heading("Set-up");
  page.add(beside(html_table(settings), html_table(parameters)));
  add_board(page, result.board);
  result.placement.add_section(page);
  if (result.profile) add_profile(page, *result.profile);
}

}  // namespace skerry
