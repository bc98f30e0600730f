#include "formats/config/yaml_document.h"

#include <yaml.h>

#include <map>

#include "formats/text.h"

namespace lagline {
namespace {

constexpr int kDeepestYaml = 64;
// A few lines of aliases or includes can stand for billions of nodes. Each use of a node counts towards this limit.
constexpr size_t kLargestExpansion = 16 << 20;
constexpr size_t kBytesPerNode = 64;

std::string_view text_at(const yaml_char_t* text) { return text != nullptr ? reinterpret_cast<const char*>(text) : ""; }

/// The events of one file, from libyaml.
class YamlEvents {
 public:
  explicit YamlEvents(const ConfigFile& file) : path_(file.path), text_(without_bom(file.text)) {
    if (yaml_parser_initialize(&parser_) == 0) throw std::bad_alloc();
    yaml_parser_set_encoding(&parser_, YAML_UTF8_ENCODING);
    yaml_parser_set_input_string(&parser_, reinterpret_cast<const unsigned char*>(text_.data()), text_.size());
  }
  YamlEvents(const YamlEvents&) = delete;
  ~YamlEvents() {
    yaml_event_delete(&event_);
    yaml_parser_delete(&parser_);
  }

  /// Moves on, and returns the type of the new event.
  yaml_event_type_t next() {
    yaml_event_delete(&event_);
    if (yaml_parser_parse(&parser_, &event_) == 0) fail_with_problem();
    return event_.type;
  }
  [[nodiscard]] const yaml_event_t& event() const { return event_; }
  [[nodiscard]] Location location() const { return location_of(event_.start_mark); }

 private:
  [[nodiscard]] Location location_of(const yaml_mark_t& mark) const {
    return {path_, static_cast<int>(mark.line + 1), static_cast<int>(mark.column + 1)};
  }

  [[noreturn]] void fail_with_problem() const {
    if (parser_.problem == nullptr) throw std::bad_alloc();
    if (parser_.error == YAML_READER_ERROR) {
      fail_at(Location{path_, 1, 1}.after(text_.substr(0, parser_.problem_offset)), "{}; save the file as UTF-8 text",
              parser_.problem);
    }
    const Location at = location_of(parser_.problem_mark);
    const std::string_view context = parser_.context != nullptr ? parser_.context : "";
    const std::string_view from_problem = text_.substr(utf8_prefix(text_, parser_.problem_mark.index).size());
    if (from_problem.starts_with('\t')) fail_at(at, "YAML takes no tab here; indent with blanks");
    if (context.ends_with("the next token") || context.ends_with("an alias")) {
      fail_at(at, "a value that starts with a sign such as * or @ must stand in quotes");
    }
    if (context.empty()) fail_at(at, "{}", parser_.problem);
    fail_at(at, "{} {} from line {}", parser_.problem, context, parser_.context_mark.line + 1);
  }

  const std::string& path_;
  std::string_view text_;
  yaml_parser_t parser_{};
  yaml_event_t event_{};
};

/// How much all files together have expanded to so far.
struct YamlExtent {
  size_t size = 0;
  int deepest = 0;  // within the node that is being read
};

class YamlReader {
 public:
  YamlReader(const ConfigFile& file, ConfigEnvironment& environment, YamlExtent& extent)
      : events_(file), environment_(environment), extent_(extent) {}

  /// A file with no document gives an empty scalar.
  YamlNode::Pointer read_document(int depth) {
    events_.next();
    YamlNode::Pointer root = std::make_shared<YamlNode>(YamlNode{.at = events_.location()});
    for (; events_.next() == YAML_DOCUMENT_START_EVENT; events_.next()) {
      const Location start = events_.location();
      events_.next();
      const YamlNode::Pointer document = read_node(depth);
      if (is_nothing(*document)) continue;
      if (!is_nothing(*root)) fail_at(start, "the file must be one YAML document; remove this ---");
      root = document;
    }
    return root;
  }

 private:
  struct Anchored {
    YamlNode::Pointer node;
    size_t size;
    int height;
  };

  static bool is_nothing(const YamlNode& node) { return node.kind == YamlNode::Kind::Scalar && node.text.empty(); }

  void grow(size_t size, int depth) {
    extent_.size += size;
    extent_.deepest = std::max(extent_.deepest, depth);
    if (depth > kDeepestYaml) {
      fail_at(events_.location(), "values and includes nest more than {} deep; does a file include itself?",
              kDeepestYaml);
    }
    if (extent_.size > kLargestExpansion) {
      fail_at(events_.location(), "with its aliases and includes, the file expands to more than 16 MiB");
    }
  }

  /// Reads the node that starts with the present event, up to its last.
  YamlNode::Pointer read_node(int depth) {
    const yaml_event_t& event = events_.event();
    if (event.type == YAML_ALIAS_EVENT) return read_alias(depth);
    const auto [anchor_text, tag_text] =
        event.type == YAML_SCALAR_EVENT ? std::pair(event.data.scalar.anchor, event.data.scalar.tag)
        : event.type == YAML_MAPPING_START_EVENT
            ? std::pair(event.data.mapping_start.anchor, event.data.mapping_start.tag)
            : std::pair(event.data.sequence_start.anchor, event.data.sequence_start.tag);
    const std::string anchor(text_at(anchor_text));
    const std::string tag(text_at(tag_text));
    const size_t size_before = extent_.size;
    const size_t anchors_before = anchors_defined_;
    const int deepest_before = std::exchange(extent_.deepest, 0);

    YamlNode node{.at = events_.location()};
    grow(kBytesPerNode, depth);
    read_content(node, depth);
    tag == "!include" ? include(node, depth) : apply_tag(tag, node);
    anchors_defined_ += anchor.empty() ? 0 : 1;
    node.defines_anchors = anchors_defined_ > anchors_before;

    YamlNode::Pointer finished = std::make_shared<YamlNode>(std::move(node));
    // Only now, so that no node can hold an alias of itself.
    if (!anchor.empty()) anchors_[anchor] = {finished, extent_.size - size_before, extent_.deepest - depth};
    extent_.deepest = std::max(extent_.deepest, deepest_before);
    return finished;
  }

  YamlNode::Pointer read_alias(int depth) {
    const auto found = anchors_.find(text_at(events_.event().data.alias.anchor));
    // The name is not shown, since it may be a password that lacks its quotes.
    if (found == anchors_.end()) {
      fail_at(events_.location(), "no finished anchor has this name; text that starts with * must stand in quotes");
    }
    grow(found->second.size, depth + found->second.height);
    return found->second.node;
  }

  void read_content(YamlNode& node, int depth) {
    const yaml_event_t& event = events_.event();
    if (event.type == YAML_MAPPING_START_EVENT) return read_map(node, depth);
    if (event.type == YAML_SEQUENCE_START_EVENT) {
      node.kind = YamlNode::Kind::List;
      while (events_.next() != YAML_SEQUENCE_END_EVENT) node.items.push_back(read_node(depth + 1));
      return;
    }
    node.text.assign(reinterpret_cast<const char*>(event.data.scalar.value), event.data.scalar.length);
    if (event.data.scalar.style != YAML_PLAIN_SCALAR_STYLE) node.tag = YamlNode::Tag::Text;
    grow(node.text.size(), depth);
  }

  void read_map(YamlNode& map, int depth) {
    map.kind = YamlNode::Kind::Map;
    struct Known {
      size_t index;
      bool is_merged;
    };
    std::map<std::string, Known> known;
    const auto add = [&](const YamlNode::Entry& entry, bool is_merged) {
      const auto [found, is_new] = known.try_emplace(entry.key->text, Known{map.entries.size(), is_merged});
      if (is_new) return map.entries.push_back(entry);
      if (is_merged) return;
      YamlNode::Entry& earlier = map.entries[found->second.index];
      // The last value of an option wins, as in the other syntax. But a whole section must not go unnoticed.
      if (!std::exchange(found->second.is_merged, false) && earlier.value->kind != YamlNode::Kind::Scalar) {
        fail_at(entry.key->at, "{} is on line {} already; write a list to repeat a section", printable(entry.key->text),
                earlier.key->at.line);
      }
      earlier = entry;
    };
    while (events_.next() != YAML_MAPPING_END_EVENT) {
      const YamlNode::Pointer key = read_node(depth + 1);
      if (key->kind != YamlNode::Kind::Scalar)
        fail_at(key->at, "a key must be text; put a value that starts with {{ in quotes");
      events_.next();
      const YamlNode::Pointer value = read_node(depth + 1);
      if (key->text != "<<" || key->tag != YamlNode::Tag::None) {
        add({key, value}, false);
        continue;
      }
      for (const YamlNode::Pointer& merged : value->kind == YamlNode::Kind::List ? value->items : std::vector{value}) {
        if (merged->kind != YamlNode::Kind::Map) fail_at(key->at, "<< needs a map, or a list of maps");
        for (const YamlNode::Entry& entry : merged->entries) add(entry, true);
      }
    }
  }

  static void apply_tag(std::string_view tag, YamlNode& node) {
    constexpr std::string_view kStandard = "tag:yaml.org,2002:";
    if (tag.empty()) return;
    if (tag == "!fluent/json") {
      if (node.kind == YamlNode::Kind::Scalar) fail_at(node.at, "!fluent/json needs a map or a list");
      node.tag = YamlNode::Tag::Json;
    } else if (tag == "!fluent/s") {
      if (node.kind != YamlNode::Kind::Scalar) fail_at(node.at, "!fluent/s needs a text in quotes");
      node.tag = YamlNode::Tag::Template;
    } else if (!tag.starts_with(kStandard) || tag.ends_with(":binary")) {
      fail_at(node.at,
              "the tags are !include, !fluent/s and !fluent/json; text that starts with ! must stand in quotes");
    } else if (tag.substr(kStandard.size()) == "str") {
      node.tag = YamlNode::Tag::Text;
    }
  }

  /// Makes `node` the list of all that the files hold, or the map in a lone file.
  void include(YamlNode& node, int depth) {
    if (node.kind != YamlNode::Kind::Scalar || node.text.empty()) fail_at(node.at, "!include needs a path");
    const std::vector<ConfigFile> files = located_at(node.at, [&] { return environment_.include(node.text, node.at); });
    node = {.kind = YamlNode::Kind::List, .at = node.at};
    for (const ConfigFile& file : files) {
      grow(kBytesPerNode + file.text.size(), depth);
      const YamlNode::Pointer root = YamlReader(file, environment_, extent_).read_document(depth + 1);
      if (root->kind == YamlNode::Kind::List) {
        node.items.insert(node.items.end(), root->items.begin(), root->items.end());
      } else if (root->kind == YamlNode::Kind::Map && files.size() == 1) {
        node = *root;
      } else if (!is_nothing(*root)) {
        node.items.push_back(root);
      }
    }
  }

  YamlEvents events_;
  ConfigEnvironment& environment_;
  YamlExtent& extent_;
  std::map<std::string, Anchored, std::less<>> anchors_;
  size_t anchors_defined_ = 0;
};

}  // namespace

YamlNode::Pointer read_yaml(const ConfigFile& file, ConfigEnvironment& environment) {
  YamlExtent extent;
  return YamlReader(file, environment, extent).read_document(0);
}

}  // namespace lagline
