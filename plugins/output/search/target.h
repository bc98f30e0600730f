#pragma once

#include "pipeline/buffer/chunk.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/ruby/expression.h"
#include "pipeline/schema/schema.h"

namespace lagline::search {

/// The options whose text may differ between chunks, or in elasticsearch_dynamic between records.
struct TargetOptions {
  Parameter host;
  Parameter port;
  Parameter hosts;
  Parameter index_name;
  Parameter logstash_prefix;
  Parameter logstash_dateformat;
  Parameter type_name;
  Parameter pipeline;
  Parameter write_operation;
  Parameter id_key;
  Parameter routing_key;
  Parameter time_key;
  Parameter tag_key;

  static void describe(Schema<TargetOptions>& s);

  [[nodiscard]] const Parameter& address() const { return hosts.value.empty() ? host : hosts; }
};

/// Fills in the placeholders, or evaluates the Ruby, in TargetOptions. Any thread may use it.
class TargetTemplate {
 public:
  TargetTemplate() = default;
  /// With placeholders. Throws Error.
  TargetTemplate(TargetOptions written, const ChunkKeys& keys);
  /// With Ruby. Throws Error.
  TargetTemplate(TargetOptions written, const Clock& clock);

  [[nodiscard]] bool varies_by_record() const { return !code_.empty(); }

  [[nodiscard]] TargetOptions fill(const ChunkKey& key, std::string_view chunk_id) const;

  /// Sets `values` to what the Ruby gives for this record. Throws Error.
  void evaluate(Record& record, std::string_view tag, std::vector<std::string>& values) const;
  [[nodiscard]] TargetOptions fill(std::span<const std::string> values) const;

  /// With a harmless value for whatever varies, to check the rest.
  [[nodiscard]] TargetOptions sample() const;

 private:
  using Member = Parameter TargetOptions::*;

  TargetOptions written_;
  std::vector<std::pair<Member, Placeholders>> placeholders_;
  std::vector<std::pair<Member, ruby::Template>> code_;
  size_t key_field_count_ = 0;
};

}  // namespace lagline::search
