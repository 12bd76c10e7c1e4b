// The page of `demo`.

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/commands/demo/command.h"
#include "tools/report/numbers.h"
#include "tools/report/page.h"

namespace skerry {
namespace {

/// This many fill whole rows of 4, 6, 8 or 12.
constexpr std::size_t most_pictures = 24;

constexpr const char* own_style = R"(<style>
.lead { max-width: 78ch; margin: 0 0 16px; }
.figures.stages { grid-template-columns: repeat(4, 1fr); }
.stages dt { color: var(--ink); font-size: 15px; font-weight: 650; }
.figures.stages div dt + dd { color: var(--accent); font-size: 30px; }
.stages dd:nth-of-type(3) { margin-top: 8px; padding-top: 8px; border-top: 1px solid var(--line); }
.stages dd:nth-of-type(n + 3) { color: var(--ink); font-size: 14px; }
.pictures { display: grid; grid-template-columns: repeat(12, 1fr); gap: 12px 8px; padding: 12px; }
.pictures figure { min-width: 0; margin: 0; font-size: 12px; line-height: 1.3; text-align: center; }
.pictures svg { display: block; margin-bottom: 4px; border-radius: 6px; background: var(--page); }
.pictures path { stroke: var(--ink); shape-rendering: crispEdges; }
.pictures span { display: block; color: var(--faint); }
.pictures .wrong svg { outline: 2px solid var(--bad); outline-offset: -2px; }
.pictures .wrong b { color: var(--bad); }
.meter { padding: 12px 16px 16px; }
.meter p { display: flex; justify-content: space-between; gap: 12px; margin: 0 0 8px; }
.meter div { border-radius: 4px; background: var(--line); overflow: hidden; }
.meter .bar { height: 14px; border-radius: 0; background: var(--accent); }
.commands { padding: 12px 16px; font: 13px/1.6 ui-monospace, monospace; white-space: pre; }
@media (max-width: 1000px) {
  .figures.stages { grid-template-columns: repeat(2, 1fr); }
  .pictures { grid-template-columns: repeat(8, 1fr); }
}
@media (max-width: 680px) {
  .stages div { padding: 10px 12px; }
  .stages dd:nth-of-type(n + 3) { font-size: 13px; }
  .pictures { grid-template-columns: repeat(4, 1fr); }
  .commands { font-size: 12px; }
}
</style>
)";

Markup stage_cards(const DemoResult& result) {
  constexpr std::array titles = {"Trained, in float", "Quantized to int8", "Compiled, emulated",
                                 "Run under QEMU"};
  Markup cards;
  for (int number = 1; const DemoStage& stage : result.stages) {
    const StageTexts texts = texts_of(stage);
    cards += markup(
        "<div><dt>{}. {}</dt><dd>{}</dd><dd>of {} test images</dd><dd>{}</dd><dd>{}</dd></div>\n",
        number++, titles[static_cast<int>(stage.kind)], texts.accuracy, grouped_text(stage.samples),
        texts.size, texts.speed);
  }
  return markup("<dl class='figures stages'>\n{}</dl>\n", cards);
}

/// Draws a gray image as one SVG path for each shade, because the page's security policy allows no
/// images.
Markup drawing(const Tensor& pixels, std::string_view description) {
  constexpr int darkest = 15;
  const Index width = pixels.shape().back();
  const Index height = pixels.size() / width;
  const auto values = pixels.values<float>();
  const auto shade_at = [&](Index y, Index x) {
    return std::lround(darkest * std::clamp(values[y * width + x], 0.0F, 1.0F));
  };
  std::array<std::string, darkest + 1> strokes;
  for (Index y = 0; y < height; ++y) {
    for (Index x = 0, start = 0; x < width; ++x) {
      if (x + 1 < width && shade_at(y, x + 1) == shade_at(y, x)) continue;
      strokes[shade_at(y, x)] += format("M{} {}h{}", start, y, x + 1 - start);
      start = x + 1;
    }
  }
  Markup paths;
  for (int shade = 1; shade <= darkest; ++shade) {
    if (!strokes[shade].empty())
      paths +=
          markup("<path style='opacity:{:.2f}' d='{}'/>", 1.0 * shade / darkest, strokes[shade]);
  }
  constexpr Index margin = 3;
  return markup("<svg viewBox='-{0} -{0}.5 {1} {2}'><title>{3}</title>{4}</svg>", margin,
                width + 2 * margin, height + 2 * margin, description, paths);
}

void add_pictures(Page& page, std::span<const DemoPicture> all) {
  const auto shown = all.first(std::min(all.size(), most_pictures));
  Markup figures;
  for (const auto& [pixels, truth, answer, probability] : shown) {
    const std::string sureness = percent_text(probability, 0);
    figures +=
        markup("<figure class='{}'>{}<figcaption><b>{}</b><span>{}</span></figcaption></figure>\n",
               answer == truth ? "" : "wrong", drawing(pixels, truth), answer,
               answer == truth ? sureness : format("{}; is {}", sureness, truth));
  }
  page.add_heading("Answers",
                   format("The first {} test images, with the firmware's answer under QEMU and its "
                          "probability. A wrong answer has a red frame, and the true class.",
                          shown.size()));
  page.add(markup("<div class='card pictures'>\n{}</div>\n", figures));
}

void add_training(Page& page, const TrainResult& training) {
  static constexpr const char* anchor = "curves";
  double seconds = 0;
  for (const training::Epoch& epoch : training.epochs) seconds += epoch.train_seconds;
  page.add_heading(
      "Training", format("From random weights, on {} images, in {} on {} of the host's threads. "
                         "Training figures are means over an epoch; test figures are from its end.",
                         grouped_text(training.samples), time_text(seconds), training.threads));
  page.add(markup("<div id='{}'>{}</div>\n", anchor,
                  training_curves(training, [](std::size_t) { return anchor; })));
}

Markup meter(std::string_view title, Index bytes, Index room) {
  const double share = ratio(bytes, room);
  return markup(
      "<div class='card meter'><p><b>{}</b><span>{} of {} KiB ({})</span></p>"
      "<div>{}</div></div>\n",
      title, kibibytes_text(bytes), room / 1024, percent_text(share, 0), bar(share));
}

void add_firmware(Page& page, const DemoResult& result) {
  const QemuResult& qemu = result.qemu;
  page.add_heading(
      "Memory",
      "What the linked firmware takes, with its input and its stack, of the budget that "
      "the compiler was given: a small Cortex-M4 board's.");
  page.add(beside(meter("RAM", qemu.ram_bytes, result.budget.ram.value()),
                  meter("Flash", qemu.flash_bytes, result.budget.flash.value())));

  page.add_heading(
      "Layers", format("One image takes {} instructions on QEMU's {}. The last column has them for "
                       "one multiply-add.",
                       grouped_text(qemu.instructions), qemu.machine));
  page.add(steps_markup(qemu));
}

void add_commands(Page& page, const DemoResult& result) {
  constexpr int columns = 110;
  Markup lines;
  // A line at a time, since escaping would spell out a newline.
  for (std::string text = commands_text(result.commands, columns); !text.empty();) {
    lines += markup("{}\n", text.substr(0, text.find('\n')));
    text.erase(0, text.find('\n') + 1);
  }
  page.add_heading("Commands",
                   "These repeat the stages, in the folder that holds this page. The C sources for "
                   "your own firmware are in firmware/build.");
  page.add(markup("<div class='card commands'>{}</div>\n", lines));
}

}  // namespace

void write_page(const DemoResult& result, Page& page) {
  page.set_title("Demo", "Fashion-MNIST on a Cortex-M4");
  page.add(Markup::trusted(own_style));
  page.add(markup("<p class='lead'>A network of {} weights, from random numbers to firmware.</p>\n",
                  grouped_text(result.training.trained_weights())));
  page.add(stage_cards(result));
  const bool agrees = result.same_as_emulated == std::ssize(result.pictures);
  page.add_note(format("{} {}", agreement_text(result), demo_speed_remark),
                agrees ? Tone::plain : Tone::error);
  add_pictures(page, result.pictures);
  add_training(page, result.training);
  add_firmware(page, result);
  add_commands(page, result);
  page.add_note(
      "Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando "
      "Research, under the MIT licence.");
}

}  // namespace skerry
