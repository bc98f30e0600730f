#include "plugins/output/search/search_output.h"

#include "formats/text.h"

namespace lagline::search {

/// One try of one chunk.
class SearchOutput::Delivery {
 public:
  Delivery(SearchOutput& output, Chunk& chunk)
      : output_(output), chunk_(chunk), sender_(chunk, output.bulk_, *output.reporter_) {}

  void run() {
    chunk_.for_each_batch([&](Batch& batch) {
      const std::span<const RecordId> ids = chunk_.record_ids();
      for (size_t i = 0; i < batch.records.size(); ++i, ++place_) add(batch.records[i], batch.tag, ids[i]);
    });
    sender_.finish();
  }

 private:
  /// What the records have in common for which the options come out the same.
  struct Target {
    Target(SearchOutput& output, TargetOptions filled)
        : options(std::move(filled)),
          cluster(output.connector_.cluster(options.address().value, options.port.value)),
          encoder(output.documents_, options, *output.reporter_) {}

    const TargetOptions options;
    const std::shared_ptr<Cluster> cluster;
    DocumentEncoder encoder;
    bool knows_version = false;
    std::map<std::string, BulkRequest*> requests;  // by index; null if that could not be set up
    BulkRequest* request = nullptr;                // for the encoder's index
  };

  void add(Record& record, const std::string& tag, const RecordId& id) {
    Target* target = target_of(record, tag);
    if (target == nullptr) return;
    if (!std::exchange(target->knows_version, true) && needs_types(*target->cluster)) {
      target->encoder.use_type(target->options.type_name.value);
    }
    if (target->encoder.begin(record)) target->request = request_of(*target);
    if (target->request == nullptr) return;
    if (const std::optional<Failure> failure = target->encoder.append(record, tag, id, target->request->body)) {
      return chunk_.mark_refused(place_, failure->reason);
    }
    sender_.add(*target->request, place_, target->encoder.operation() == Operation::Create);
  }

  /// Null, with the record refused, if it makes an option invalid.
  Target* target_of(Record& record, const std::string& tag) {
    constexpr size_t kMostTargets = 256;
    const TargetTemplate& options = output_.targets_;
    if (!options.varies_by_record() && !targets_.empty()) return &targets_.begin()->second;
    try {
      options.evaluate(record, tag, values_);
      if (const auto found = targets_.find(values_); found != targets_.end()) return &found->second;
      if (targets_.size() == kMostTargets) targets_.clear();
      TargetOptions filled =
          options.varies_by_record() ? options.fill(values_) : options.fill(chunk_.key(), chunk_.id());
      return &targets_.try_emplace(values_, output_, std::move(filled)).first->second;
    } catch (const Error& error) {
      if (!options.varies_by_record()) throw Unrecoverable(error.what());
      chunk_.mark_refused(place_, error.what());
      return nullptr;
    }
  }

  bool needs_types(Cluster& cluster) {
    const std::optional<VersionOptions>& version = output_.version_;
    if (!version) return false;
    return version->asks || !version->assumed ? cluster.needs_types(chunk_, version->assumed) : *version->assumed < 7;
  }

  BulkRequest* request_of(Target& target) {
    const std::string& index = target.encoder.index();
    const auto [found, is_new] = target.requests.try_emplace(index);
    if (!is_new) return found->second;
    try {
      if (output_.index_setup_.is_needed() && !index.empty()) {
        output_.index_setup_.prepare(
            *target.cluster, chunk_,
            {index, target.options.index_name.value, target.options.logstash_prefix.value,
             output_.documents_.logstash_prefix_separator, std::string(target.encoder.date())});
      }
    } catch (const Postponed& refusal) {
      sender_.postpone(refusal.cause());
      return nullptr;
    }
    return found->second = &sender_.request_to(target.cluster, output_.documents_.index_in_url ? index : "");
  }

  SearchOutput& output_;
  Chunk& chunk_;
  BulkSender sender_;
  uint64_t place_ = 0;
  std::vector<std::string> values_;
  std::map<std::vector<std::string>, Target> targets_;
};

void SearchOutput::VersionOptions::describe(Schema<VersionOptions>& s) {
  s.option("verify_es_version_at_startup", &VersionOptions::asks)
      .defaults_to("true")
      .help("Ask the cluster for its version, before the first send. False uses default_elasticsearch_version.");
  s.option("default_elasticsearch_version", &VersionOptions::assumed)
      .help("The version to assume if the cluster does not tell. By default 7 or later.");
}

void SearchOutput::describe(Schema<SearchOutput>& s) {
  using Self = SearchOutput;
  s.from_fluentd();
  s.include(&Self::target_);
  s.include(&Self::connector_);
  s.include(&Self::documents_);
  s.include(&Self::bulk_);
  s.include(&Self::index_setup_);
  s.option("target_index_affinity", &Self::has_index_affinity_).defaults_to("false").help("Only false is supported.");
  s.refuse("parent_key", "Elasticsearch 6 replaced parents with join fields; use routing_key");
  s.refuse("remove_keys_on_update_key", "list the fields in remove_keys_on_update");
  s.refuse("metadata", "a repeated chunk is stored once, so its id is not needed to find repeats");
  describe_buffer(s);
}

void SearchOutput::configure(const Setup& setup) {
  reporter_ = &setup.reporter();
  if (has_index_affinity_) fail_at(setup.where("target_index_affinity"), "target_index_affinity is not supported");
  // Serverless refuses ids in the collections that are meant for logs.
  if (!documents_.generate_ids) documents_.generate_ids = endpoints_.empty() || endpoints_[0].service != "aoss";
  if (index_setup_.data_stream) use_data_stream(setup, index_setup_.data_stream->name);
  connector_.configure(setup, endpoints_);
  documents_.configure(setup);
  bulk_.configure(setup);
  index_setup_.configure(setup);
  if (is_dynamic_) targets_ = TargetTemplate(target_, setup.clock());

  const std::string& written = connector_.fixed_url().empty() ? target_.address().value : connector_.fixed_url();
  std::string_view first_host = std::string_view(written).substr(written.rfind('@') + 1);
  first_host = first_host.substr(0, first_host.find(','));
  if (const size_t at = first_host.find("://"); at != std::string_view::npos) first_host.remove_prefix(at + 3);
  const Parameter& index = documents_.logstash_format ? target_.logstash_prefix : target_.index_name;
  configure_buffer(setup, fmt::format("{} {}", first_host.substr(0, first_host.find('/')), index.value),
                   {.chunk_keys = {"tag"}, .chunk_limit_size = ByteSize{8 << 20}, .has_utc_slots = true});
}

/// The options that a stream overrules only give a warning, since fluentd's images set some of them.
void SearchOutput::use_data_stream(const Setup& setup, const Parameter& name) {
  const auto warn_if = [&](bool is_overruled, std::string_view option) {
    if (!is_overruled || setup.section().find(option) == nullptr) return;
    setup.warn(setup.where(option), fmt::format("{} has no effect on a data stream", option));
  };
  warn_if(target_.write_operation.value != "create", "write_operation");
  warn_if(target_.index_name.value != name.value, "index_name");
  warn_if(!documents_.target_index_key.empty(), "target_index_key");
  warn_if(documents_.logstash_format, "logstash_format");
  warn_if(!documents_.include_timestamp, "include_timestamp");
  warn_if(!documents_.index_in_url, "include_index_in_url");
  for (const char* option : {"logstash_prefix", "logstash_prefix_separator", "logstash_dateformat", "utc_index"}) {
    warn_if(true, option);
  }

  target_.index_name = name;
  target_.write_operation.value = "create";
  documents_.logstash_format = false;
  documents_.target_index_key.clear();
  documents_.include_timestamp = documents_.index_in_url = true;
}

void SearchOutput::use_chunk_keys(const ChunkKeys& keys) {
  if (!is_dynamic_) targets_ = TargetTemplate(target_, keys);
  index_setup_.use_chunk_keys(keys);

  const TargetOptions sample = targets_.sample();
  if (const int64_t port = parse_integer(sample.port.value).value_or(0); port < 1 || port > UINT16_MAX) {
    fail_at(sample.port.value_at, "port: \"{}\" is not a port's number", printable(sample.port.value));
  }
  located_at(sample.address().value_at, [&] { connector_.cluster(sample.address().value, sample.port.value); });
  const DocumentEncoder check(documents_, sample, *reporter_);
}

void SearchOutput::send(Chunk& chunk) { Delivery(*this, chunk).run(); }

std::string SearchOutput::destination_of(const ChunkKey& key) const { return targets_.fill(key, "").address().value; }

}  // namespace lagline::search
