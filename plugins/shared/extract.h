#pragma once

#include "formats/record.h"
#include "plugins/shared/time_reader.h"
#include "plugins/shared/zone_options.h"

namespace lagline {

/// The `<extract>` section of a source: it moves fields into the tag and the time.
class Extract {
 public:
  static void describe(Schema<Extract>& s) {
    using Self = Extract;
    s.option("tag_key", &Self::tag_key_).help("Field that holds the tag. A record without it gets the source's.");
    s.option("keep_tag_key", &Self::keep_tag_key_).defaults_to("false").help("Leave that field in the record.");
    s.option("time_key", &Self::time_key_).help("Field that holds the time. A record without it keeps the parser's.");
    s.option("keep_time_key", &Self::keep_time_key_).defaults_to("false").help("Leave that field in the record.");
    s.option("time_type", &Self::time_type_)
        .one_of({"float", "unixtime", "string"})
        .defaults_to("float")
        .help("How the time is written, if there is no time_format; unixtime drops a fraction.");
    s.option("time_format", &Self::time_format_).help("A strptime format.");
    s.include(&Self::zone_);
  }

  void configure(const Setup& setup) {
    time_reader_ = TimeReader(zone_.zone());
    if (time_format_) return located_at(setup.where("time_format"), [&] { time_reader_.add(*time_format_); });
    if (time_type_ != "string") time_reader_.add(time_type_);
    time_reader_.add_any_spelling();
  }

  /// The result lasts as long as the record's bytes.
  [[nodiscard]] std::optional<std::string_view> take_tag(Record& record) const {
    const Value* field = tag_key_ ? record.find(*tag_key_) : nullptr;
    if (field == nullptr || field->is_null()) return std::nullopt;
    const std::string_view tag = field->is_text() ? field->as_text() : record.arena().copy(to_text(*field));
    if (!keep_tag_key_) record.remove(*tag_key_);
    return tag;
  }

  Result<Instant> take_time(Record& record) const {
    const Value* field = time_key_ ? record.find(*time_key_) : nullptr;
    if (field == nullptr) return record.time;
    const Result<Instant> time = time_reader_.read(*field, record.time);
    if (!keep_time_key_) record.remove(*time_key_);
    return time;
  }

 private:
  std::optional<std::string> tag_key_;
  bool keep_tag_key_ = false;
  std::optional<std::string> time_key_;
  bool keep_time_key_ = false;
  std::string time_type_;
  std::optional<std::string> time_format_;
  ZoneOptions zone_;
  TimeReader time_reader_;
};

}  // namespace lagline
