#pragma once

#include "pipeline/buffer/record_id.h"
#include "plugins/output/search/target.h"
#include "plugins/shared/time_reader.h"

namespace lagline::search {

/// The options that say how a record becomes a document, and are the same for all records.
struct DocumentOptions {
  bool logstash_format = false;
  std::string logstash_prefix_separator;
  bool utc_index = true;
  std::string target_index_key;
  bool index_in_url = false;
  bool include_timestamp = false;
  std::string time_key_format;
  int64_t time_precision = 0;
  bool time_key_exclude_timestamp = false;
  bool include_tag_key = false;
  std::vector<FieldPath> remove_keys;
  bool flatten_hashes = false;
  std::string flatten_hashes_separator;
  std::optional<bool> generate_ids;
  std::vector<FieldPath> remove_keys_on_update;
  bool suppress_doc_wrap = false;

  bool rewrites_timestamp = false;  // an @timestamp that the record has is written anew, as ISO 8601
  std::optional<FieldPath> index_field;
  TimeReader time_reader{TimeZone::local()};

  static void describe(Schema<DocumentOptions>& s);
  void configure(const Setup& setup);
};

enum class Operation { Index, Create, Update, Upsert };

/// Turns records into the lines of a bulk request. It keeps the text that they have in common, so that a record costs
/// no allocation. One thread uses it.
class DocumentEncoder {
 public:
  /// Throws Error if `target` has a bad value.
  DocumentEncoder(const DocumentOptions& options, const TargetOptions& target, Reporter& reporter);

  [[nodiscard]] Operation operation() const { return operation_; }
  /// Gives each document a _type.
  void use_type(std::string type) { type_ = std::move(type); }

  /// Flattens and stamps the record, and chooses its index. Returns whether that differs from the last record's.
  bool begin(Record& record);
  [[nodiscard]] const std::string& index() const { return index_; }
  /// The end of index(), if logstash_format made it; else empty.
  [[nodiscard]] std::string_view date() const { return period_ ? date_ : std::string_view(); }

  /// Appends the lines for the record that was last begun, or nothing if it cannot be sent.
  std::optional<Failure> append(Record& record, std::string_view tag, const RecordId& id, std::string& out);

 private:
  Instant stamp(Record& record);
  Value timestamp_of(Instant time);
  void flatten(const Value& object, Record& into);
  bool use_date_of(Instant time);
  bool use_index(std::string_view name);
  void append_update(Record& record, std::string& out);

  const DocumentOptions& options_;
  Reporter& reporter_;
  const TimeZone local_zone_ = TimeZone::local();
  const Operation operation_;
  const std::string index_start_;  // all of the name, without logstash_format
  const Strftime date_format_;
  const int64_t date_unit_;  // the seconds for which a date surely stays the same
  const std::string pipeline_;
  const std::string time_key_;
  const std::string tag_key_;
  const std::optional<FieldPath> id_field_;
  const std::optional<FieldPath> routing_field_;
  std::string type_;

  std::optional<int64_t> period_;  // of date_, in date units
  std::string date_;
  std::string index_;
  std::string action_;  // the first line, up to where the record's own id and routing go
  std::optional<Moment> last_timestamp_;
  std::string timestamp_;
  std::string scratch_;
};

}  // namespace lagline::search
