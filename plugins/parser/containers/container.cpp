#include "formats/containers/container_log.h"
#include "formats/json.h"
#include "pipeline/context/json_repairs.h"
#include "plugins/parser/containers/line_joiner.h"
#include "plugins/parser/line_parser.h"
#include "plugins/shared/time_reader.h"

namespace lagline {
namespace {

/// One line of either runtime's file.
struct RuntimeLine {
  Value time;
  std::string_view stream;
  std::string_view text;
  bool is_piece = false;
  Value attributes;  // what Docker's options `labels` and `env` add
};

/// The fields that a file's path gives to each of its records.
Value fields_of_path(std::string_view path, Arena& arena) {
  const ContainerNames names = ContainerNames::of_path(path);
  Record fields(arena, {});
  if (!names.container_id.empty()) {
    Record docker(arena, {});
    docker.append("container_id", Value::text(names.container_id));
    fields.append("docker", docker.object());
  }
  if (names.name_a_pod()) {
    Record pod(arena, {});
    pod.append("container_name", Value::text(names.container_name));
    pod.append("namespace_name", Value::text(names.namespace_name));
    pod.append("pod_name", Value::text(names.pod_name));
    if (!names.pod_id.empty()) pod.append("pod_id", Value::text(names.pod_id));
    if (names.restart_count) pod.append("restart_count", Value::integer(*names.restart_count));
    fields.append("kubernetes", pod.object());
  }
  return fields.object();
}

class ContainerParser final : public Parser {
 public:
  static void describe(Schema<ContainerParser>& s) {
    using Self = ContainerParser;
    s.summary(
        "Reads the logs of containerd, CRI-O and Docker. It joins long lines and stack traces, and adds the pod, "
        "namespace and container from the path. See container-logs.md.");
    s.option("message_key", &Self::text_key_).defaults_to("log").help("Field that gets the text.");
    s.option("languages", &Self::languages_)
        .defaults_to("all")
        .help("Whose stack traces to join: java, js, csharp, python, go, ruby, php or dart; or none.");
    s.option("trace_timeout", &Self::trace_timeout_)
        .defaults_to("5s")
        .at_least("1ms")
        .help("A stack trace ends when its stream has been quiet for this long.");
    s.option("piece_timeout", &Self::piece_timeout_)
        .defaults_to("20s")
        .at_least("1ms")
        .help("The start of a line goes on without its end when its stream has been quiet for this long.");
    s.example({.in = "2024-03-05T01:02:03.045678912Z stderr F disk is full",
               .out = R"({"log":"disk is full","stream":"stderr"})"});
  }

  void configure(const Setup& setup) {
    for (const std::string_view taken : {"stream", "logtag", "attrs", "docker", "kubernetes"}) {
      if (text_key_ == taken) fail_at(setup.where("message_key"), "the parser needs the field {} itself", taken);
    }
    const TraceDetector detector = located_at(setup.where("languages"), [&] { return TraceDetector(languages_); });
    setup.add_joiner(std::make_shared<ContainerLineJoiner>(
        ContainerLineJoiner::Settings{text_key_, detector, trace_timeout_, piece_timeout_}));
    clock_ = &setup.clock();
    reporter_ = &setup.reporter();
  }

  void parse(std::span<const std::string_view> lines, Batch& batch, const OnBadLine& on_bad_line) const override {
    const Instant now = clock_->now();
    const std::span<const Field> of_path = fields_of_path(batch.file, batch.arena()).fields();
    for (size_t index = 0; index < lines.size(); ++index) {
      if (lines[index].empty()) continue;
      const Result<RuntimeLine> line = read(lines[index], batch.arena());
      if (!line) {
        on_bad_line({index, reason_to_count(line.failure()), line.reason()});
      } else if (const Result<Instant> time = time_reader_.read(line->time, now)) {
        add(*line, *time, of_path, batch);
      } else {
        on_bad_line({index, kBadTime, "it has no time like 2024-03-05T01:02:03.045678912Z"});
      }
    }
  }

  [[nodiscard]] bool takes_pieces() const override { return true; }

 private:
  Result<RuntimeLine> read(std::string_view line, Arena& arena) const {
    if (line.starts_with('{')) return read_docker(line, arena);
    const std::optional<CriLine> cri = CriLine::split(line);
    if (!cri) return Failure{"it is neither CRI's TIME STREAM TAG TEXT nor Docker's JSON"};
    return RuntimeLine{Value::text(cri->time), cri->stream, cri->text, marks_a_piece(cri->tags)};
  }

  Result<RuntimeLine> read_docker(std::string_view line, Arena& arena) const {
    thread_local JsonReader reader(JsonReader::Faults::Repaired);
    const Result<Value> object = reader.read_in_place(line, arena);
    if (!object) return object.failure();
    count_json_repairs(*reporter_, reader.take_repairs());
    const Value log = member(*object, "log");
    const Value stream = member(*object, "stream");
    if (!log.is_text() || !stream.is_text()) return Failure{"the JSON lacks Docker's fields log and stream"};
    std::string_view text = log.as_text();
    const bool is_piece = !text.ends_with('\n');
    if (!is_piece) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
    return RuntimeLine{member(*object, "time"), stream.as_text(), text, is_piece, member(*object, "attrs")};
  }

  void add(const RuntimeLine& line, Instant time, std::span<const Field> of_path, Batch& batch) const {
    const size_t capacity = 2 + of_path.size() + Record::kSpareFields;
    const std::span<Field> room(batch.arena().allocate<Field>(capacity), capacity);
    Record& record = batch.records.emplace_back(batch.arena(), time, room, 0);
    record.append(text_key_, Value::text(line.text));
    record.append(ContainerLineJoiner::kStreamKey, Value::text(line.stream));
    if (line.attributes.is_object()) record.append("attrs", line.attributes);
    for (const Field& field : of_path) record.append(field.key, field.value);
    if (line.is_piece) record.append(ContainerLineJoiner::kPieceKey, Value::text("P"));
  }

  std::string text_key_;
  std::vector<std::string> languages_;
  Duration trace_timeout_{};
  Duration piece_timeout_{};

  TimeReader time_reader_{TimeZone::utc()};
  const Clock* clock_ = nullptr;
  Reporter* reporter_ = nullptr;
};

const Register<ContainerParser> registered{"container"};

}  // namespace
}  // namespace lagline
