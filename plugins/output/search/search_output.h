#pragma once

#include "pipeline/buffer/buffered_output.h"
#include "plugins/output/search/bulk_sender.h"
#include "plugins/output/search/connector.h"
#include "plugins/output/search/document_encoder.h"
#include "plugins/output/search/index_setup.h"

namespace lagline::search {

/// All that the outputs to Elasticsearch and OpenSearch have in common. Each of them only adds options.
class SearchOutput : public BufferedOutput {
 public:
  static void describe(Schema<SearchOutput>& s);
  void configure(const Setup& setup);

  void send(Chunk& chunk) override;
  [[nodiscard]] std::string destination_of(const ChunkKey& key) const override;

 protected:
  /// Only Elasticsearch has versions that differ in what they take.
  struct VersionOptions {
    bool asks = true;
    std::optional<int64_t> assumed;

    static void describe(Schema<VersionOptions>& s);
  };

  void use_chunk_keys(const ChunkKeys& keys) override;

  std::vector<AwsEndpoint> endpoints_;
  std::optional<VersionOptions> version_;
  bool is_dynamic_ = false;
  TargetOptions target_;
  DocumentOptions documents_;
  IndexSetup index_setup_;

 private:
  class Delivery;

  void use_data_stream(const Setup& setup, const Parameter& name);

  Connector connector_;
  BulkOptions bulk_;
  bool has_index_affinity_ = false;

  TargetTemplate targets_;
  Reporter* reporter_ = nullptr;
};

}  // namespace lagline::search
