#include "tools/report/page.h"

namespace skerry {

void Page::set_title(std::string_view kind, const std::filesystem::path& subject) {
  kind_ = kind;
  // A shell completes a folder's name with a slash.
  subject_ = (subject.has_filename() ? subject : subject.parent_path()).filename();
}

void Page::add_heading(std::string_view title) {
  ++sections_;
  contents_ += markup("<a href='#section-{}'>{}</a>", sections_, title);
  body_ += markup("<h2 id='section-{}'>{}</h2>\n", sections_, title);
}

std::string Page::html() const {
  constexpr const char* pattern = R"(<!DOCTYPE html>
<html lang='en'>
<head>
<meta charset='utf-8'/>
<meta http-equiv='Content-Security-Policy' content="default-src 'none'; style-src 'unsafe-inline'"/>
<meta name='viewport' content='width=device-width, initial-scale=1'/>
<title>{1} · {0}</title>
<style>{2}</style>
</head>
<body>
<header><div><p>Skerry · {0}</p><h1>{1}</h1></div><nav>{3}</nav></header>
<main>
{4}</main>
</body>
</html>
)";
  return markup(pattern, kind_, subject_, Markup::trusted(page_style()), contents_, body_).source();
}

}  // namespace skerry
