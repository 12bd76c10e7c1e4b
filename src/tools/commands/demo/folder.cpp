#include "tools/commands/demo/folder.h"

#include <algorithm>
#include <array>

#include "core/base/text.h"
#include "core/onnx/onnx.h"
#include "core/platform/files/atomic_file.h"
#include "core/platform/files/blob.h"
#include "core/platform/files/paths.h"
#include "core/platform/process/subprocess.h"
#include "targets/common/checksum.h"

namespace skerry {
namespace {

namespace fs = std::filesystem;
using namespace demo_file;

/// The first line of the script. It identifies the folder of an earlier demo, so it must not
/// change.
constexpr std::string_view script_start = "# The stages of `skerry demo`, as plain commands.\n";

constexpr const char* class_names =
    "T-shirt/top\nTrouser\nPullover\nDress\nCoat\nSandal\nShirt\nSneaker\nBag\nAnkle boot\n";

struct DataFile {
  const char* published;
  const char* link;
};
constexpr std::array<DataFile, 4> data_files = {{{"train-images-idx3-ubyte.gz", train_images},
                                                 {"train-labels-idx1-ubyte.gz", train_truth},
                                                 {"t10k-images-idx3-ubyte.gz", test_images},
                                                 {"t10k-labels-idx1-ubyte.gz", test_truth}}};

/// On Debian the headers are in a package that the compiler only recommends, so they may be
/// missing.
bool has_c_headers(const char* compiler) {
  try {
    output_of({compiler, "-E", "-x", "c", "-"}, "#include <stdint.h>\n", std::chrono::minutes(1));
    return true;
  } catch (const Error&) {
    return false;
  }
}

/// The script, with a checksum that shows later whether `body` was edited.
std::string script_text(std::string_view body) {
  return format("{}# Checksum {:08x}\n{}", script_start, crc_of(body), body);
}

bool is_demo_model(const fs::path& file) {
  try {
    return !is_there(file) || load_onnx(file).info.graph_name == demo_network().info.graph_name;
  } catch (const Error&) {
    return false;
  }
}

/// Recognizes an earlier demo by the files' contents. The record is not enough: the script writes
/// files that it does not list, and Skerry 0.1 kept none.
EarlierFiles earlier_demo(const fs::path& folder) {
  EarlierFiles files;
  const std::string text = contents_if_any(folder / script);
  if (!text.starts_with(script_start)) return files;
  if (text == script_text(text.substr(std::min(script_text("").size(), text.size()))))
    files[script] = Earlier::ours;
  if (contents_if_any(folder / labels) == class_names) files[labels] = Earlier::ours;
  const auto add = [&](const fs::path& name) { files[name] = Earlier::unverified; };
  for (const char* name :
       {train_images, train_truth, test_images, test_truth, few_images, few_truth, report}) {
    add(name);
  }
  for (const char* name : {network, trained, quantized}) {
    if (is_demo_model(folder / name)) add(name);
  }
  for (const char* name : {"checkpoint", "report.json"}) add(fs::path(demo_file::run) / name);
  if (is_demo_model(folder / firmware / compiled_model_file)) {
    for (const auto& [name, known] : unrecorded_compilation(folder / firmware))
      add(fs::path(firmware) / name);
    files[fs::path(firmware) / compiled_folder({}, {}).record] = Earlier::expendable;
  }
  return files;
}

/// Copies the file if the file system has no symbolic links.
void link_file(const fs::path& source, const fs::path& link) {
  std::error_code error;
  fs::create_symlink(fs::absolute(source), link, error);
  if (error) write_file(link, as_text(Blob::map(source).bytes()));
}

}  // namespace

void check_demo_needs(const fs::path& data) {
  constexpr const char* compiler = "arm-none-eabi-gcc";
  std::string lines;
  Strings packages;
  const auto lacks = [&](const std::string& what, const char* package) {
    lines += "\n  " + what;
    packages.emplace_back(package);
  };
  const auto* absent = std::ranges::find_if(
      data_files, [&](const DataFile& file) { return !is_there(data / file.published); });
  if (absent != data_files.end()) {
    lacks(format("Fashion-MNIST: there is no '{}'", (data / absent->published).string()),
          "dataset-fashion-mnist");
  }
  if (!is_on_path(compiler)) {
    lacks(format("the cross compiler: `{}` is not on the PATH", compiler),
          "gcc-arm-none-eabi libnewlib-arm-none-eabi");
  } else if (!has_c_headers(compiler)) {
    lacks(format("a C library: `{}` cannot include <stdint.h>", compiler),
          "libnewlib-arm-none-eabi");
  }
  if (!is_on_path("qemu-system-arm"))
    lacks("QEMU: `qemu-system-arm` is not on the PATH", "qemu-system-arm");

  std::string other_way;
  if (absent != data_files.end()) {
    other_way = format("\n--data names the folder of the data set's four .gz files; Debian's is {}",
                       DemoOptions().data.string());
  }
  require(packages.empty(), "the demo lacks{}\nOn Debian or Ubuntu: sudo apt install {}{}", lines,
          join(packages, " "), other_way);
}

OutputFolder checked_demo_folder(const fs::path& path) {
  const auto may_stay = [](const std::string& name) {
    return name.starts_with(firmware) &&
           compiled_folder({}, {}).may_stay(fs::path(name).lexically_relative(firmware));
  };
  OutputFolder folder = {.path = path,
                         .noun = "demo",
                         .record = ".skerry-demo",
                         .earlier = [path](const FileSet&) { return earlier_demo(path); },
                         .may_stay = may_stay};
  FileSet names = {script,     labels,    train_images, train_truth, test_images, test_truth,
                   few_images, few_truth, network,      trained,     quantized,   report};
  names.insert(fs::path(firmware) / compiled_model_file);
  for (const char* name : {demo_file::run, firmware}) {
    if (!is_folder(path / name)) names.insert(name);
  }
  folder.check(names);
  return folder;
}

void fill_demo_folder(const fs::path& folder, const fs::path& data,
                      const std::vector<Strings>& commands) {
  constexpr int columns = 100;
  write_file(folder / script, script_text("set -e\ncd -- \"$(dirname -- \"$0\")\"\n" +
                                          commands_text(commands, columns)));
  write_file(folder / labels, class_names);
  for (const auto& [published, link] : data_files) link_file(data / published, folder / link);
}

}  // namespace skerry
