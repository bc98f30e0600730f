#include "pipeline/sql/sql_query.h"
#include "pipeline/stream/query_source.h"

namespace lagline {
namespace {

struct TableSection {
  std::string name;
  Parameter path;

  static void describe(Schema<TableSection>& s) {
    s.argument("name", &TableSection::name).required().help("The table's name in the SQL.");
    s.option("path", &TableSection::path)
        .required()
        .help("A CSV or JSON file, relative to this config file. It is read at start.");
  }
};

struct StreamSql final : QuerySource {
  enum class Format { Json, Csv };

  std::vector<std::string> files;
  std::optional<std::string> definition;
  std::string tag;
  std::vector<std::string> outputs;
  std::optional<Format> input_format;
  std::optional<std::string> delimiter;
  ByteSize state_limit;
  std::vector<TableSection> tables;

  static void describe(Schema<StreamSql>& s) {
    s.summary("Runs Kinesis Data Analytics SQL over a stream, and emits the rows as records.");
    s.include<Consumer>(&StreamSql::consumer_);
    s.option("files", &StreamSql::files).help("SQL files, in order, relative to this config file.");
    s.option("application", &StreamSql::definition)
        .help("A Kinesis Data Analytics application definition in JSON, in place of files or before them.");
    s.option("tag", &StreamSql::tag)
        .defaults_to("sql")
        .help("Rows of the SQL stream S leave as TAG.S, and failed rows as TAG.error_stream.");
    s.option("outputs", &StreamSql::outputs)
        .help("The SQL streams to emit. The default is the definition's outputs, else the streams that no pump reads.");
    s.option("input_format", &StreamSql::input_format)
        .one_of({"json", "csv"})
        .help(
            "With csv, each record's field message holds the columns in order. The default is the definition's, else "
            "json.");
    s.option("delimiter", &StreamSql::delimiter).help("What separates CSV columns, if not a comma.");
    s.option("state_limit", &StreamSql::state_limit)
        .defaults_to("1g")
        .at_least("1k")
        .help("Most memory for open windows. A query that needs more halts with an error, and loses nothing.");
    s.section("table", &StreamSql::tables).help("A reference table.");
  }

  void configure(const Setup& setup) {
    sql::SqlQuery::Settings settings{tag, {}, state_limit.bytes};
    for (const std::string& output : outputs) settings.outputs.push_back({output, setup.where("outputs")});
    sql::Application application = load(setup);
    const std::string digest = std::to_string(checksum(application.source_text));
    auto query = std::make_unique<sql::SqlQuery>(std::move(application), std::move(settings), setup.stream(),
                                                 setup.clock(), setup.reporter());
    tags_ = query->tags();
    define(std::move(query), setup, tag, digest);
  }

  [[nodiscard]] std::vector<std::string> tags() const override { return tags_; }

 private:
  [[nodiscard]] sql::Application load(const Setup& setup) const {
    if (files.empty() && !definition) fail("stream_sql needs files or application");
    sql::Application application;
    if (const Location& at = setup.where("application"); definition) {
      located_at(at, [&] { application.add_definition_file(path_beside(at, *definition)); });
    }
    for (const Location& at = setup.where("files"); const std::string& file : files) {
      located_at(at, [&] { application.add_sql_file(path_beside(at, file)); });
    }
    for (const TableSection& table : tables) {
      located_at(table.path.value_at,
                 [&] { application.add_table(table.name, path_beside(table.path.value_at, table.path.value)); });
    }
    if (input_format == Format::Json) application.csv.reset();
    if (input_format == Format::Csv && !application.csv) application.csv.emplace();
    if (delimiter && (!application.csv || delimiter->empty())) {
      fail_at(setup.where("delimiter"), "delimiter needs input_format csv, and cannot be empty");
    }
    if (delimiter) application.csv->column_delimiter = *delimiter;
    application.warn_of_stopped_pumps();
    return application;
  }

  std::vector<std::string> tags_;
};

const Register<StreamSql> registered{"stream_sql"};

}  // namespace
}  // namespace lagline
