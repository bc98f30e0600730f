// The names under which fluentd's plugins know the one implementation, each with its own options.

#include "plugins/output/search/search_output.h"

namespace lagline::search {
namespace {

struct Elasticsearch : SearchOutput {
  VersionOptions version;
  LifecycleOptions lifecycle;

  static void describe(Schema<Elasticsearch>& s) {
    s.summary("Stores each record once in Elasticsearch 6 to 9. One that the server refuses is set aside alone.");
    s.include(&Elasticsearch::version);
    s.include(&Elasticsearch::lifecycle);
    s.include_base<SearchOutput>();
  }

  void configure(const Setup& setup) {
    version_ = version;
    index_setup_.lifecycle = lifecycle;
    SearchOutput::configure(setup);
  }
};

struct OpenSearch : SearchOutput {
  static void describe(Schema<OpenSearch>& s) {
    s.summary("Stores each record once in OpenSearch 1 to 3. One that the server refuses is set aside alone.");
    s.section("endpoint", static_cast<std::vector<AwsEndpoint> OpenSearch::*>(&OpenSearch::endpoints_))
        .help("A domain on AWS, in place of the hosts. Requests to it are signed.");
    s.include_base<SearchOutput>();
  }
};

struct AwsElasticsearch final : Elasticsearch {
  static void describe(Schema<AwsElasticsearch>& s) {
    s.include_base<Elasticsearch>();
    s.summary("Like elasticsearch, for a domain on AWS.");
    s.section("endpoint", static_cast<std::vector<AwsEndpoint> AwsElasticsearch::*>(&AwsElasticsearch::endpoints_))
        .required()
        .help("The domain, in place of the hosts. Requests to it are signed.");
  }
};

struct DynamicElasticsearch final : Elasticsearch {
  std::string delimiter;

  static void describe(Schema<DynamicElasticsearch>& s) {
    s.include_base<Elasticsearch>();
    s.summary("Like elasticsearch, but `${...}` is Ruby, which sees each record, in the options from host to tag_key.");
    s.option("delimiter", &DynamicElasticsearch::delimiter).one_of({"."}).help("What divides tag_parts.");
  }

  void configure(const Setup& setup) {
    is_dynamic_ = true;
    Elasticsearch::configure(setup);
  }
};

template <class Base>
struct DataStream final : Base {
  static constexpr bool kIsElasticsearch = std::same_as<Base, Elasticsearch>;

  struct Options : DataStreamOptions {
    static void describe(Schema<Options>& s) {
      s.template option<Parameter>("data_stream_name", &Options::name)
          .required()
          .help("The stream, with placeholders.");
      s.template option<ChunkText>("data_stream_template_name", &Options::template_name)
          .help("Its template's name. By default NAME_template.");
      if (!kIsElasticsearch) return;
      s.template option<ChunkText>("data_stream_ilm_name", &Options::policy_name)
          .help("Its policy's name. By default NAME_policy.");
      s.template option<std::string>("data_stream_ilm_policy", &Options::policy)
          .help("The policy. By default it rolls over at 50gb or 30d.");
      s.template option<bool>("data_stream_ilm_policy_overwrite", &Options::overwrite_policy)
          .defaults_to("false")
          .help("Replace a policy that exists.");
    }
  };
  Options stream;

  static void describe(Schema<DataStream>& s) {
    s.include(&DataStream::stream);
    s.template include_base<Base>();
    s.summary(kIsElasticsearch ? "Like elasticsearch, for a data stream, which it creates if need be."
                               : "Like opensearch, for a data stream, which it creates if need be.");
  }

  void configure(const Setup& setup) {
    stream.has_policy = kIsElasticsearch;
    this->index_setup_.data_stream = stream;
    this->documents_.rewrites_timestamp = !kIsElasticsearch;
    Base::configure(setup);
  }
};

const Register<Elasticsearch> elasticsearch{"elasticsearch"};
const Register<DataStream<Elasticsearch>> elasticsearch_data_stream{"elasticsearch_data_stream"};
const Register<DynamicElasticsearch> elasticsearch_dynamic{"elasticsearch_dynamic"};
const Register<AwsElasticsearch> aws_elasticsearch{"aws-elasticsearch-service"};
const Register<OpenSearch> opensearch{"opensearch"};
const Register<DataStream<OpenSearch>> opensearch_data_stream{"opensearch_data_stream"};

}  // namespace
}  // namespace lagline::search
