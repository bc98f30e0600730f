#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "plugins/output/cloudwatch_logs/log_service.h"
#include "plugins/shared/inject.h"
#include "plugins/shared/one_by_one.h"

namespace lagline::cloudwatch {
namespace {

/// A field that a record may give a setting in.
struct SettingField {
  std::optional<FieldPath> key;
  bool remove = false;

  Value take(Record& record) const {
    const Value* found = key ? key->find(record) : nullptr;
    const Value value = found != nullptr ? *found : Value();
    if (found != nullptr && remove) key->remove(record);
    return value;
  }

  template <class Derived>
  static void describe_as(Schema<Derived>& s, std::string_view key_option, std::string_view remove_option) {
    s.template option<std::optional<FieldPath>>(key_option, &SettingField::key).help("Take it from this field.");
    s.template option<bool>(remove_option, &SettingField::remove).defaults_to("false").help("Leave that field out.");
  }
};

struct RetentionField : SettingField {
  static void describe(Schema<RetentionField>& s) {
    describe_as(s, "retention_in_days_key", "remove_retention_in_days_key");
  }
};

struct TagsField : SettingField {
  static void describe(Schema<TagsField>& s) {
    describe_as(s, "log_group_aws_tags_key", "remove_log_group_aws_tags_key");
  }
};

/// The options for the name of a group or of a stream, and what such a name may be.
struct NameKind {
  std::string_view option;
  std::string_view tag_option;
  std::string_view key_option;
  std::string_view remove_option;
  std::string_view valid;
  std::string_view rule;
};

constexpr NameKind kGroupName{"log_group_name",
                              "use_tag_as_group",
                              "log_group_name_key",
                              "remove_log_group_name_key",
                              R"(\A[A-Za-z0-9_./#-]{1,512}\z)",
                              "a group's name is 1 to 512 letters, digits and _./#-"};
constexpr NameKind kStreamName{"log_stream_name",     "use_tag_as_stream",
                               "log_stream_name_key", "remove_log_stream_name_key",
                               R"(\A[^:*]{1,512}\z)", "a stream's name is 1 to 512 characters, without : or *"};

template <const NameKind& Kind>
struct Name : SettingField {
  std::optional<Parameter> text;
  bool use_tag = false;

  static void describe(Schema<Name>& s) {
    s.option(Kind.option, &Name::text).help("The name, with placeholders. Give it, or one of the next two.");
    s.option(Kind.tag_option, &Name::use_tag).defaults_to("false").help("The name is the tag.");
    describe_as(s, Kind.key_option, Kind.remove_option);
  }

  void use_chunk_keys(const ChunkKeys& keys) {
    if (int{text.has_value()} + int{use_tag} + int{key.has_value()} != 1) {
      fail("set one of {}, {} and {}", Kind.option, Kind.tag_option, Kind.key_option);
    }
    if (!text) return;
    compiled_ = Placeholders(*text, keys, Placeholders::Context::Text);
    const ChunkKey sample{"a.a.a.a.a.a.a.a", 0, std::vector<std::string>(keys.fields.size(), "a")};
    if (!is_valid(compiled_.fill(sample, "a"))) fail_at(text->value_at, "{}: {}", Kind.option, Kind.rule);
  }

  /// Empty unless it is the same for the whole chunk.
  [[nodiscard]] std::string of(const ChunkKey& chunk_key, std::string_view chunk_id) const {
    return compiled_.fill(chunk_key, chunk_id);
  }
  std::string of(Record& record, const std::string& tag, const std::string& of_chunk) const {
    return valid_utf8(text ? of_chunk : use_tag ? tag : to_text(take(record)));
  }

  [[nodiscard]] bool is_valid(std::string_view name) const { return valid_.matches(name); }

 private:
  Placeholders compiled_;
  Regex valid_{Kind.valid, {}};
};

struct CloudWatchLogs final : BufferedOutput {
  Name<kGroupName> group;
  Name<kStreamName> stream;
  std::optional<int64_t> retention_in_days;
  RetentionField retention_field;
  StringPairs tags;
  TagsField tags_field;
  std::vector<FieldPath> message_keys;
  std::optional<int64_t> max_message_length;
  LogService service;
  std::unique_ptr<Formatter> formatter;
  std::optional<Inject> inject;

  static void describe(Schema<CloudWatchLogs>& s) {
    using Self = CloudWatchLogs;
    s.summary("Sends each record as an event to Amazon CloudWatch Logs.");
    s.from_fluentd();
    s.include(&Self::group);
    s.include(&Self::stream);
    s.option("retention_in_days", &Self::retention_in_days).at_least("0").help("Of a new group. 0 is for ever.");
    s.include(&Self::retention_field);
    s.option("log_group_aws_tags", &Self::tags).help("The tags of a new group.");
    s.include(&Self::tags_field);
    s.option("message_keys", &Self::message_keys)
        .help("Send these fields, joined by blanks. A record with none of them is sent whole.");
    s.option("max_message_length", &Self::max_message_length).at_least("1").help("Cut to so many characters.");
    s.include(&Self::service);
    s.section("format", &Self::formatter).help("How records are written. Without it, as JSON with no newline.");
    s.section("inject", &Self::inject).help("Fields to add to each record.");
    describe_buffer(s);
  }

  void configure(const Setup& setup) {
    service.configure(setup);
    configure_buffer(setup, fmt::format("{} {}", service.host(), group.text ? group.text->value : ""),
                     {.chunk_limit_size = ByteSize{8 << 20}});
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    group.use_chunk_keys(keys);
    stream.use_chunk_keys(keys);
  }

  [[nodiscard]] std::string destination_of(const ChunkKey& key) const override { return group.of(key, ""); }

  void send(Chunk& chunk) override {
    constexpr size_t kMostBytesHeld = 8 << 20;
    const std::string chunk_group = group.of(chunk.key(), chunk.id());
    const std::string chunk_stream = stream.of(chunk.key(), chunk.id());
    std::optional<OneByOne> one_by_one;
    if (formatter) one_by_one.emplace(*formatter);
    Sorted sorted;
    uint64_t place = 0;
    chunk.for_each_batch([&](Batch& batch) {
      if (inject) inject->apply(batch);
      for (Record& record : batch.records) {
        Target& target = sorted.targets[{group.of(record, batch.tag, chunk_group),  //
                                         stream.of(record, batch.tag, chunk_stream)}];
        take_group_settings(record, target);
        Event event{epoch_millis(record.time), place++, message_of(record, batch.tag, one_by_one)};
        if (event.size() > kLargestBatch) {
          chunk.mark_refused(event.place,
                             "it is larger than CloudWatch Logs' limit of " + describe_size(kLargestBatch));
          continue;
        }
        sorted.bytes += sizeof event + event.size();
        target.events.push_back(std::move(event));
      }
      if (sorted.bytes > kMostBytesHeld) put(sorted, chunk);
    });
    put(sorted, chunk);
    if (sorted.postponed) throw Postponed(*sorted.postponed);
  }

 private:
  struct Target {
    Stream stream;
    std::vector<Event> events;
  };

  /// The events that have not been put yet.
  struct Sorted {
    std::map<std::pair<std::string, std::string>, Target> targets;  // by group and stream
    size_t bytes = 0;
    std::optional<std::string> postponed;  // why a stream has been left for a later try
  };

  /// A stream's first record decides them.
  void take_group_settings(Record& record, Target& target) const {
    const Value own_days = retention_field.take(record);
    Value own_tags = tags_field.take(record);
    if (!target.events.empty()) return;
    const std::optional<int64_t> days = retention_in_days ? retention_in_days : parse_integer(to_text(own_days));
    target.stream = {.retention_days = days > 0 ? days : std::nullopt, .tags = tags};
    if (own_tags.is_text()) {
      if (const Result<Value> parsed = JsonReader().read(own_tags.as_text(), record.arena())) own_tags = *parsed;
    }
    if (!tags.empty() || !own_tags.is_object()) return;
    for (const Field& tag : own_tags.fields()) target.stream.tags.emplace_back(tag.key, to_text(tag.value));
  }

  std::string message_of(const Record& record, const std::string& tag, std::optional<OneByOne>& one_by_one) const {
    std::string message;
    bool has_a_key = false;
    for (const FieldPath& key : message_keys) {
      const Value* value = key.find(record);
      has_a_key |= value != nullptr;
      const std::string text = value != nullptr ? to_text(*value) : "";
      message.append(message.empty() || text.empty() ? "" : " ").append(text);
    }
    if (!has_a_key) {
      message = one_by_one ? one_by_one->format(tag, record.time, record.object()) : to_json(record.object());
    }
    message = valid_utf8(message);
    if (max_message_length) message.resize(utf8_prefix(message, *max_message_length).size());
    // The service takes no empty message.
    return message.empty() ? " " : message;
  }

  void put(Sorted& sorted, Chunk& chunk) {
    sorted.bytes = 0;
    for (auto& [names, target] : std::exchange(sorted.targets, {})) {
      std::tie(target.stream.group, target.stream.name) = names;
      const bool has_valid_group = group.is_valid(names.first);
      if (!has_valid_group || !stream.is_valid(names.second)) {
        const std::string why =
            fmt::format("{}, which \"{}\" is not", (has_valid_group ? kStreamName : kGroupName).rule,
                        printable(has_valid_group ? names.second : names.first));
        for (const Event& event : target.events) chunk.mark_refused(event.place, why);
        continue;
      }
      try {
        service.put(target.stream, std::move(target.events), chunk);
      } catch (const Postponed& error) {
        sorted.postponed = error.cause();
      }
    }
  }
};

const Register<CloudWatchLogs> registered{"cloudwatch_logs"};

}  // namespace
}  // namespace lagline::cloudwatch
