#include "plugins/output/search/target.h"

#include "formats/json.h"
#include "pipeline/ruby/this_machine.h"

namespace lagline::search {
namespace {

constexpr std::array kTargetMembers{&TargetOptions::host,
                                    &TargetOptions::port,
                                    &TargetOptions::hosts,
                                    &TargetOptions::index_name,
                                    &TargetOptions::logstash_prefix,
                                    &TargetOptions::logstash_dateformat,
                                    &TargetOptions::type_name,
                                    &TargetOptions::pipeline,
                                    &TargetOptions::write_operation,
                                    &TargetOptions::id_key,
                                    &TargetOptions::routing_key,
                                    &TargetOptions::time_key,
                                    &TargetOptions::tag_key};

/// The original's Ruby sees the plugin's own variables, and its manual uses this one.
std::string with_date_format(std::string code, const std::string& format) {
  constexpr std::string_view kVariable = "@logstash_dateformat";
  const std::string literal = to_json(Value::text(format));
  for (size_t at = 0; (at = code.find(kVariable, at)) != std::string::npos; at += literal.size()) {
    code.replace(at, kVariable.size(), literal);
  }
  return code;
}

}  // namespace

void TargetOptions::describe(Schema<TargetOptions>& s) {
  using Self = TargetOptions;
  s.option("host", &Self::host).defaults_to("localhost").help("The server, with placeholders.");
  s.option("port", &Self::port).defaults_to("9200").help("For a host without one.");
  s.option("hosts", &Self::hosts).help("Several servers of one cluster, such as a, b:9201, https://user:password@c/p.");
  s.option("index_name", &Self::index_name).defaults_to("fluentd").help("The index, with placeholders.");
  s.option("logstash_prefix", &Self::logstash_prefix)
      .defaults_to("logstash")
      .help("The start of the index's name with logstash_format, with placeholders.");
  s.option("logstash_dateformat", &Self::logstash_dateformat).defaults_to("%Y.%m.%d").help("Its end.");
  s.option("type_name", &Self::type_name).defaults_to("fluentd").help("The _type, which only Elasticsearch 6 gets.");
  s.option("pipeline", &Self::pipeline).help("An ingest pipeline, with placeholders.");
  s.option("write_operation", &Self::write_operation)
      .defaults_to("index")
      .help("One of index, create, update and upsert. The last two need id_key.");
  s.option("id_key", &Self::id_key).help("The field that holds the document's id, such as id or request.id.");
  s.option("routing_key", &Self::routing_key).help("The field that chooses the shard.");
  s.option("time_key", &Self::time_key).help("A field to take @timestamp from, in place of the event time.");
  s.option("tag_key", &Self::tag_key).defaults_to("tag").help("The field for include_tag_key.");
}

TargetTemplate::TargetTemplate(TargetOptions written, const ChunkKeys& keys)
    : written_(std::move(written)), key_field_count_(keys.fields.size()) {
  ChunkKeys without_time = keys;
  without_time.timekey.reset();
  for (const Member member : kTargetMembers) {
    using enum Placeholders::Context;
    const bool is_address = member == &TargetOptions::host || member == &TargetOptions::hosts;
    // An address has % in its password, and the date in an index's name is each record's own.
    const bool keeps_percent = is_address || member == &TargetOptions::logstash_dateformat;
    const Parameter& option = written_.*member;
    if (option.value.find_first_of("$%") == std::string::npos) continue;
    placeholders_.emplace_back(member,
                               Placeholders(option, keeps_percent ? without_time : keys, is_address ? Url : Text));
  }
}

TargetTemplate::TargetTemplate(TargetOptions written, const Clock& clock) : written_(std::move(written)) {
  const std::array variables{ruby::kRecord, ruby::kTag, ruby::kTagParts, ruby::kEventTime};
  for (const Member member : kTargetMembers) {
    const Parameter& option = written_.*member;
    if (option.value.find("${") == std::string::npos) continue;
    const std::string text = with_date_format(option.value, written_.logstash_dateformat.value);
    code_.emplace_back(member, ruby::Template(text, option.value_at, {variables, {&this_machine(), &clock}}));
  }
}

TargetOptions TargetTemplate::fill(const ChunkKey& key, std::string_view chunk_id) const {
  TargetOptions filled = written_;
  for (const auto& [member, text] : placeholders_) (filled.*member).value = text.fill(key, chunk_id);
  return filled;
}

void TargetTemplate::evaluate(Record& record, std::string_view tag, std::vector<std::string>& values) const {
  values.resize(code_.size());
  for (size_t i = 0; i < code_.size(); ++i) {
    const Parameter& option = written_.*code_[i].first;
    const Value value = code_[i].second.evaluate(record, tag);
    if (value.is_null()) fail_at(option.value_at, "{} comes out nil", option.key);
    values[i].clear();
    append_text(values[i], value);
  }
}

TargetOptions TargetTemplate::fill(std::span<const std::string> values) const {
  TargetOptions filled = written_;
  for (size_t i = 0; i < code_.size(); ++i) (filled.*code_[i].first).value = values[i];
  return filled;
}

TargetOptions TargetTemplate::sample() const {
  TargetOptions filled = fill({"1.1.1.1", 0, std::vector<std::string>(key_field_count_, "1")}, "1");
  for (const auto& [member, code] : code_) {
    (filled.*member).value = member == &TargetOptions::write_operation ? "index" : "1";
  }
  return filled;
}

}  // namespace lagline::search
