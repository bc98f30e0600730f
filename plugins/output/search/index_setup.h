#pragma once

#include "pipeline/buffer/placeholders.h"
#include "plugins/output/search/cluster.h"

namespace lagline::search {

/// An option with a chunk's placeholders.
struct ChunkText {
  Parameter written;
  Placeholders compiled;

  [[nodiscard]] bool is_set() const { return !written.value.empty(); }
  void compile(const ChunkKeys& keys) { compiled = Placeholders(written, keys, Placeholders::Context::Text); }
  [[nodiscard]] std::string fill(const Chunk& chunk) const { return compiled.fill(chunk.key(), chunk.id()); }
};

/// Index lifecycle management, and rollover without it.
struct LifecycleOptions {
  bool enabled = false;
  ChunkText policy_id;
  std::string policy;
  std::string policies;
  bool overwrite = false;
  bool rollover_index = false;
  ChunkText deflector_alias;
  ChunkText application_name;
  std::string date_pattern;
  std::string separator;

  static void describe(Schema<LifecycleOptions>& s);
};

struct DataStreamOptions {
  Parameter name;
  ChunkText template_name;
  bool has_policy = false;  // OpenSearch has no ILM
  ChunkText policy_name;
  std::string policy;
  bool overwrite_policy = false;
};

/// Creates the templates, policies, aliases and data streams that an index needs before its first document. Nothing is
/// sent before that, so a cluster that is down does not hold up the start.
class IndexSetup {
 public:
  /// The index that documents are about to go to.
  struct Index {
    std::string name;
    std::string configured_name;  // index_name
    std::string prefix;
    std::string separator;
    std::string date;  // empty unless logstash_format made the name from these three
  };

  static void describe(Schema<IndexSetup>& s);
  void configure(const Setup& setup);
  /// Throws Error.
  void use_chunk_keys(const ChunkKeys& keys);

  [[nodiscard]] bool is_needed() const { return main_template_ || !other_templates_.empty() || data_stream; }

  /// Any thread may call it. Throws Postponed if the cluster refuses what this index needs, and otherwise Error.
  void prepare(Cluster& cluster, Chunk& chunk, const Index& index) const;

  LifecycleOptions lifecycle;
  std::optional<DataStreamOptions> data_stream;

 private:
  class Session;

  void prepare_template(const Session& session, Chunk& chunk, const Index& index) const;
  void prepare_data_stream(const Session& session, Chunk& chunk, const std::string& name) const;
  [[nodiscard]] std::string customized_template(const Chunk& chunk) const;
  [[nodiscard]] std::string template_path(std::string_view name) const;
  [[nodiscard]] std::string with_lifecycle(std::string_view text, const std::string& first_part,
                                           const std::string& alias, const std::string& policy_id) const;

  ChunkText template_name_;
  std::string template_file_;
  StringPairs template_files_;
  StringPairs replacements_;
  bool overwrite_ = false;
  bool is_legacy_ = true;
  bool is_required_ = true;

  Reporter* reporter_ = nullptr;
  std::optional<std::string> main_template_;
  StringPairs other_templates_;  // names and texts
  std::vector<std::pair<std::string, ChunkText>> customizations_;
  std::map<std::string, std::string> policies_;
};

}  // namespace lagline::search

template <>
struct lagline::OptionType<lagline::search::ChunkText> {
  static constexpr std::string_view kName = "string";
  static search::ChunkText parse(const Parameter& parameter) { return {parameter}; }
};
