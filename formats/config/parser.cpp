#include "formats/config/parser.h"

#include "formats/config/literal.h"
#include "formats/text.h"

namespace lagline {
namespace {

// Sections and includes together.
constexpr int kMaxDepth = 64;
// Without this limit, files that each include the next one twice would grow exponentially.
constexpr size_t kMaxIncludes = 10'000;
constexpr size_t kMaxOptions = 10'000;

class FileParser {
 public:
  FileParser(const ConfigFile& file, ConfigEnvironment& environment, size_t& includes)
      : in_(without_bom(file.text), {file.path, 1, 1}), environment_(environment), includes_(includes) {
    if (file.text.find('\0') != std::string::npos) {
      fail_at({file.path}, "this is not a UTF-8 text file; if it was saved as UTF-16, save it again as UTF-8");
    }
  }

  /// Reads the whole file into `section`.
  void read_into(Section& section, int depth) {
    read_body(section, depth);
    const Location at = in_.location();
    if (!in_.at_end()) fail_at(at, "{} closes nothing", printable(trim(in_.take_line())));
  }

 private:
  /// Reads up to a closing tag or the end.
  void read_body(Section& section, int depth) {
    if (depth > kMaxDepth) {
      fail_at(in_.location(), "sections and includes nest more than {} deep; does a file include itself?", kMaxDepth);
    }
    for (skip_to_content(); !in_.at_end() && !in_.rest().starts_with("</"); skip_to_content()) {
      if (in_.peek() == '<') {
        section.sections.push_back(read_section(depth + 1));
        continue;
      }
      Parameter parameter = read_parameter();
      if (parameter.key == "@include" || (parameter.key == "include" && section.name.empty())) {
        include(parameter, section, depth + 1);
      } else {
        section.set(std::move(parameter));
        if (section.parameters.size() > kMaxOptions) {
          fail_at(section.parameters.back().key_at, "a section may have at most {} options", kMaxOptions);
        }
      }
    }
  }

  Section read_section(int depth) {
    Section section{.at = in_.location()};
    in_.take(1);
    skip_blanks();
    section.name = in_.take_while(is_word_char);
    if (section.name.empty()) fail_at(in_.location(), "expected a section's name after <");
    skip_blanks();
    section.argument = at_quote() ? read_quoted(in_, environment_).text
                                  : std::string(trim(in_.take_while([](char c) { return c != '>' && c != '\n'; })));
    read_tag_end(section.name);

    environment_.enter(section);
    read_body(section, depth);
    environment_.leave(section);
    const Location closing = in_.location();
    if (!in_.skip("</")) fail_at(section.at, "<{0}> is not closed; add </{0}>", section.name);
    skip_blanks();
    if (const std::string_view name = in_.take_while(is_word_char); name != section.name) {
      fail_at(closing, "expected </{}> to close the section from line {}, not </{}>", section.name, section.at.line,
              name);
    }
    read_tag_end("/" + section.name);
    return section;
  }

  void read_tag_end(std::string_view name) {
    skip_blanks();
    if (!in_.skip(">")) fail_at(in_.location(), "expected > to end <{}", name);
    read_line_end();
  }

  Parameter read_parameter() {
    Parameter parameter{.key_at = in_.location()};
    parameter.key = at_quote() ? read_quoted(in_, environment_).text
                               : std::string(in_.take_while([](char c) { return !is_space(c); }));
    skip_blanks();
    parameter.value_at = in_.location();
    if (at_quote()) ++parameter.value_at.column;
    Literal value = read_value(in_, environment_);
    parameter.is_unset = value.is_interpolated && value.text.empty() && value.kind == Parameter::Kind::Text;
    parameter.value = std::move(value.text);
    parameter.kind = value.kind;
    read_line_end();
    return parameter;
  }

  void include(const Parameter& directive, Section& section, int depth) {
    const auto files =
        located_at(directive.value_at, [&] { return environment_.include(directive.value, directive.value_at); });
    includes_ += files.size();
    if (includes_ > kMaxIncludes) fail_at(directive.value_at, "more than {} files are included", kMaxIncludes);
    for (const ConfigFile& file : files) FileParser(file, environment_, includes_).read_into(section, depth);
  }

  void read_line_end() {
    skip_blanks();
    if (in_.at_end() || in_.peek() == '\n' || in_.peek() == '#') return;
    // What does follow is not shown, since it may be the rest of a password with a quote in it.
    fail_at(in_.location(), "only a comment may follow on this line");
  }

  void skip_to_content() {
    for (in_.take_while(is_space); in_.peek() == '#'; in_.take_while(is_space)) in_.take_line();
  }
  void skip_blanks() {
    in_.take_while([](char c) { return is_space(c) && c != '\n'; });
  }
  [[nodiscard]] bool at_quote() const { return in_.peek() == '"' || in_.peek() == '\''; }

  TextCursor in_;
  ConfigEnvironment& environment_;
  size_t& includes_;  // so far, by all files
};

}  // namespace

Section parse_config(const ConfigFile& file, ConfigEnvironment& environment) {
  Section root{.at = {file.path}};
  size_t includes = 0;
  FileParser(file, environment, includes).read_into(root, 0);
  return root;
}

}  // namespace lagline
