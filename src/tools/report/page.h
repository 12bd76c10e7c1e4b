#pragma once

#include <filesystem>
#include <vector>

#include "tools/report/markup.h"

namespace skerry {

/// One HTML page that needs no other file, no network and no script.
class Page {
 public:
  /// A file to write beside the page, with something that the page could not show.
  struct Attachment {
    std::filesystem::path path;
    std::string contents;
    std::string reason;  ///< For the user; it names the file
  };

  explicit Page(std::filesystem::path path) : path_(std::move(path)) {}

  /// `kind` is a word such as "Benchmark". Only the last part of the path `subject` is shown.
  void set_title(std::string_view kind, const std::filesystem::path& subject);

  void add(const Markup& part) { body_ += part; }

  /// Starts a section, and lists it at the top of the page.
  void add_heading(std::string_view title);

  void attach(Attachment attachment) { attachments_.push_back(std::move(attachment)); }

  const std::filesystem::path& path() const { return path_; }
  const std::vector<Attachment>& attachments() const { return attachments_; }
  std::string html() const;

 private:
  std::filesystem::path path_;
  std::string kind_;
  std::string subject_;
  Markup contents_;
  Markup body_;
  int sections_ = 0;
  std::vector<Attachment> attachments_;
};

/// The CSS for every part of a page.
const char* page_style();

}  // namespace skerry
