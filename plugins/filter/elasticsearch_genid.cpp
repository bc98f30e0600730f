#include "formats/text.h"
#include "pipeline/plugin/filter.h"
#include "pipeline/ruby/expression.h"
#include "pipeline/ruby/this_machine.h"

namespace lagline {
namespace {

class ElasticsearchGenid {
 public:
  static void describe(Schema<ElasticsearchGenid>& s) {
    using Self = ElasticsearchGenid;
    s.summary(
        "Adds a field to use as id_key: random, or a hash of the record. The outputs need none to store a record "
        "once.");
    s.from_fluentd();
    s.option("hash_id_key", &Self::id_key_).defaults_to("_hash").help("The field.");
    s.option("use_record_as_seed", &Self::is_hash_)
        .defaults_to("false")
        .help("Hash the record, so that equal ones are stored once.");
    s.option("record_keys", &Self::keys_).help("The fields to hash.");
    s.option("use_entire_record", &Self::has_all_fields_).defaults_to("false").help("Hash all of them.");
    s.option("include_tag_in_seed", &Self::has_tag_).defaults_to("false").help("Hash the tag too.");
    s.option("include_time_in_seed", &Self::has_time_).defaults_to("false").help("Hash the event time's second too.");
    s.option("separator", &Self::separator_).defaults_to("_").help("What joins these.");
    s.option("hash_type", &Self::hash_type_)
        .one_of({"md5", "sha1", "sha256", "sha512"})
        .defaults_to("sha1")
        .help("The hash.");
    s.example({.config = "use_record_as_seed true\nrecord_keys user, n\nhash_type md5",
               .in = R"({"user":"Ada","n":1})",
               .out = R"({"user":"Ada","n":1,"_hash":"e2VEdiQi/ZLIJ3YEgl82wQ=="})"});
  }

  void configure(const Setup& setup) {
    if (is_hash_ && !has_all_fields_ && keys_.empty()) {
      fail_at(setup.where("use_record_as_seed"), "use_record_as_seed needs record_keys or use_entire_record");
    }
    // The interpreter has the hashes and the UUID. The seed reaches it in place of the tag.
    const std::string hash = fmt::format("Digest::{}.base64digest(tag)", ascii_upper(hash_type_));
    id_.emplace(is_hash_ ? hash : "Base64.strict_encode64(SecureRandom.uuid)", setup.section().at,
                ruby::Scope{{&ruby::kTag, 1}, {&this_machine(), &setup.clock()}});
  }

  FilterResult filter(Record& record, std::string_view tag) const {
    record.set(id_key_, id_->evaluate(record, is_hash_ ? seed_of(record, tag) : ""));
    return FilterResult::keep();
  }

 private:
  [[nodiscard]] std::string seed_of(const Record& record, std::string_view tag) const {
    std::string seed;
    if (has_tag_) seed.append(tag).append(separator_);
    if (has_time_) seed.append(std::to_string(Moment::of(record.time).seconds)).append(separator_);
    if (has_all_fields_) {
      Record sorted = record.shallow_copy(record.arena());
      std::ranges::sort(sorted.fields(), {}, &Field::key);
      for (const Field& field : sorted.fields())
        append_text(seed.append("|").append(field.key).append("|"), field.value);
      return seed;
    }
    for (const std::string& key : keys_) {
      append_joined(seed.append(&key == keys_.data() ? "" : separator_), member(record.object(), key));
    }
    return seed;
  }

  /// As Ruby's Array#join does.
  void append_joined(std::string& seed, const Value& value) const {
    if (!value.is_array()) return append_text(seed, value);
    for (const Value& item : value.items())
      append_joined(seed.append(&item == value.items().data() ? "" : separator_), item);
  }

  std::string id_key_;
  bool is_hash_ = false;
  std::vector<std::string> keys_;
  bool has_all_fields_ = false;
  bool has_tag_ = false;
  bool has_time_ = false;
  std::string separator_;
  std::string hash_type_;

  std::optional<ruby::Expression> id_;
};

const RegisterFilter<ElasticsearchGenid> registered{"elasticsearch_genid"};

}  // namespace
}  // namespace lagline
