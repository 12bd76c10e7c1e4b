#include "tools/commands/run/output_files.h"

#include <algorithm>

#include "core/base/convert.h"
#include "core/base/error.h"
#include "core/base/text.h"
#include "core/platform/files/atomic_file.h"
#include "tools/data/arrays/array.h"

namespace skerry {
namespace {

/// File systems allow 255 bytes, which must hold a suffix and a temporary file's marks too.
constexpr std::size_t longest_stem = 120;

std::string safe_stem(std::string_view name) {
  std::size_t length = std::min(name.size(), longest_stem);
  while (length > 0 && length < name.size() && (name[length] & 0xc0) == 0x80) --length;
  std::string stem(name.substr(0, length));
  const bool readable = printable(stem) == stem;
  for (char& c : stem) {
    const bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
    const bool foreign = (c & 0x80) != 0 && readable;
    const bool inner_mark = (c == '.' || c == '-') && &c != stem.data();
    if (!plain && !foreign && !inner_mark) c = '_';
  }
  return stem.empty() ? "output" : stem;
}

}  // namespace

OutputFiles::OutputFiles(OutputFolder folder, const ModelInfo& model)
    : folder_(std::move(folder)), spool_(folder_.path) {
  for (const ValueInfo& output : model.outputs) outputs_.push_back({output.name});
}

OutputFiles::Part OutputFiles::set_aside(const Tensor& tensor, Index sample, Index item) {
  Part part{sample, item, tensor.dtype(), tensor.shape()};
  if (tensor.dtype() == DType::string) {
    const auto strings = tensor.values<std::string_view>();
    part.strings.assign(strings.begin(), strings.end());
  } else {
    part.dtype = npy_dtype(tensor.dtype());
    const Tensor numbers = converted(tensor, part.dtype);
    part.bytes = spool_.append({numbers.bytes(), numbers.byte_size()});
  }
  return part;
}

void OutputFiles::add(const Batch& batch) {
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    Output& output = outputs_[i];
    const Tensor tensor = batch.part(i, 0, batch.count);
    if (tensor.dtype() == DType::sequence) {
      output.all_tensors = false;
      Index position = 0;
      for (const Tensor& item : tensor.values<Tensor>()) {
        output.parts.push_back(set_aside(item, batch.first, position++));
      }
    } else if (tensor.has_value()) {
      output.parts.push_back(set_aside(tensor, batch.first));
      output.joined.add(tensor.shape(), batch.is_by_sample(i));
    } else {
      output.all_tensors = false;
    }
  }
  samples_ += batch.count;
  if (++batches_ > 1) return;
  // The names are most likely final, and a file in the way should not waste a long run.
  Progress silent;
  FileSet names;
  for (const File& file : plan(silent))
    names.insert(std::filesystem::path(file.written.path).filename());
  folder_.check(names);
}

std::vector<OutputFiles::File> OutputFiles::plan(Progress& progress) const {
  std::vector<File> files;
  std::vector<std::string> suffixes;
  const auto add_file = [&](const Output& output, std::span<const Part> parts, const Shape& shape,
                            const std::string& numbers) {
    files.push_back({{.value = value_info(output.name, parts[0].dtype, shape)}, shape, parts});
    suffixes.push_back(numbers + ".npy");
  };
  const std::size_t digits = std::to_string(samples_ - 1).size();
  for (const Output& output : outputs_) {
    const std::string name = printable(output.name);
    if (output.all_tensors && output.joined.regular()) {
      add_file(output, output.parts, *output.joined.shape(), "");
      if (output.joined.stacked()) {
        progress.note(
            format("The file of '{}' has a new first axis, for the {} runs", name, batches_));
      }
      continue;
    }
    if (output.parts.empty()) {
      progress.note(format("The output '{}' holds no tensor, so it has no file", name));
    } else if (output.all_tensors) {
      progress.note(format("The shape of '{}' varies, so its files are numbered by sample", name));
    }
    for (const Part& part : output.parts) {
      add_file(output, {&part, 1}, part.shape,
               (batches_ > 1 ? format(".{:0{}}", part.sample, digits) : "") +
                   (part.item >= 0 ? format(".{}", part.item) : ""));
    }
  }
  // Names that are safe as they are go first, so that a sanitized name cannot take the file name of
  // one of them.
  FileNames names;
  for (const bool safe : {true, false}) {
    for (std::size_t i = 0; i < files.size(); ++i) {
      auto& [path, value] = files[i].written;
      if ((safe_stem(value.name) == value.name) == safe)
        path = folder_.path / names.claim(value.name, suffixes[i]);
    }
  }
  return files;
}

void OutputFiles::write(const File& file, const std::filesystem::path& path) const {
  const DType dtype = file.written.value.dtype;
  if (dtype == DType::string) {
    std::vector<std::string> strings;
    for (const Part& part : file.parts)
      strings.insert(strings.end(), part.strings.begin(), part.strings.end());
    return write_npy(path, Tensor::of_strings(file.shape, std::move(strings)));
  }
  AtomicFile array(path);
  array.write(npy_header(dtype, file.shape));
  for (const Part& part : file.parts)
    spool_.read(part.bytes, [&](std::span<const std::byte> bytes) { array.write(bytes); });
  array.commit();
}

std::vector<WrittenFile> OutputFiles::commit(Progress& progress) {
  const std::vector<File> files = plan(progress);
  const auto fill = [&](const std::filesystem::path& drafts) {
    for (const File& file : files)
      write(file, drafts / std::filesystem::path(file.written.path).filename());
  };
  folder_.replace(fill, progress);
  return mapped(files, &File::written);
}

std::string FileNames::claim(std::string_view name, std::string_view suffix) {
  const std::string stem = safe_stem(name);
  std::string file = format("{}{}", stem, suffix);
  for (int n = 2; !taken_.insert(lowercase(file)).second; ++n) {
    file = format("{}_{}{}", stem, n, suffix);
  }
  return file;
}

}  // namespace skerry
