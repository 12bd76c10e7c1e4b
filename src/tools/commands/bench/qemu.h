#pragma once

// `bench --device qemu`, which counts the instructions of a compiled folder's firmware.

#include "targets/cortex_m/qemu/qemu.h"
#include "tools/commands/bench/options.h"
#include "tools/commands/common/random_inputs.h"
#include "tools/commands/common/report.h"
#include "tools/report/table.h"

namespace skerry {

struct QemuResult : qemu::Measurement {
  std::filesystem::path path;
  const Target* target = nullptr;
  std::vector<InputShape> inputs;
};

QemuResult bench_on_qemu(const BenchOptions& options, Progress& progress);

void write_text(const QemuResult& result, const Style& style, Sink out);
void write_json(const QemuResult& result, Sink out);
void write_page(const QemuResult& result, Page& page);

/// The page's table of steps, with a bar for each.
Markup steps_markup(const QemuResult& result);

}  // namespace skerry
