#include <future>
#include <numbers>

#include "formats/forward_message.h"
#include "formats/gzip.h"
#include "formats/tag.h"
#include "formats/zstd.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/status/path_monitor.h"
#include "plugins/output/forward/balancer.h"
#include "plugins/output/forward/server.h"

namespace lagline::forward {
namespace {

constexpr ByteSize kDefaultChunk{8 << 20};  // a chunk is encoded whole, and the receiver holds it whole
constexpr std::string_view kHeartbeatTag = "lagline.heartbeat";
constexpr Duration kTimeForGoodbye = std::chrono::seconds(1);
constexpr Metric kServerUp{"lagline_forward_server_up", "1 while a forward output takes a server to be working."};

struct Forward final : BufferedOutput {
  enum class Heartbeat { Transport, Tcp, Udp, None };

  std::vector<ServerOptions> server_options;
  LinkOptions link;
  bool require_ack_response = true;
  std::string compress;
  bool time_as_integer = false;
  bool sends_metadata = false;
  Heartbeat heartbeat_type = Heartbeat::Transport;
  Duration heartbeat_interval{};
  bool phi_failure_detector = true;
  int64_t phi_threshold = 0;
  Duration hard_timeout{};
  Duration recover_wait{};
  bool verify_connection_at_startup = false;
  bool ignore_network_errors_at_startup = false;

  static void describe(Schema<Forward>& s) {
    s.summary("Sends records to lagline, fluentd or Fluent Bit, sharing them among several servers.");
    s.from_fluentd();
    s.section("server", &Forward::server_options).required().help("Where to send.");
    s.option("require_ack_response", &Forward::require_ack_response)
        .defaults_to("true")
        .help("Keep a chunk until the server acknowledges it. Turn it off only for a server that never does.");
    s.option("compress", &Forward::compress)
        .one_of({"text", "gzip", "zstd"})
        .defaults_to("text")
        .help("How chunks travel. zstd needs lagline, or fluentd 1.19 or later.");
    s.option("time_as_integer", &Forward::time_as_integer)
        .defaults_to("false")
        .help("Send whole seconds, for fluentd 0.12.");
    s.option("retain_metadata_in_forward_mode", &Forward::sends_metadata)
        .defaults_to("false")
        .help("Send each record's metadata too. lagline and Fluent Bit take it, and fluentd does not.");
    s.option("heartbeat_type", &Forward::heartbeat_type)
        .one_of({"transport", "tcp", "udp", "none"})
        .defaults_to("transport")
        .help(
            "How servers are checked: by connecting (transport or tcp), by a datagram, or only by sending. A server "
            "that is known to be lagline gets this daemon's report in any case.");
    s.option("heartbeat_interval", &Forward::heartbeat_interval)
        .defaults_to("1s")
        .at_least("10ms")
        .at_most("1d")
        .help("Time between checks.");
    s.option("hard_timeout", &Forward::hard_timeout)
        .defaults_to("60s")
        .help("A server is down once its heartbeats have failed for so long, or as soon as a send fails.");
    s.option("phi_failure_detector", &Forward::phi_failure_detector)
        .defaults_to("true")
        .help("It is also down after 2.3 times phi_threshold heartbeat intervals of failure.");
    s.option("phi_threshold", &Forward::phi_threshold)
        .defaults_to("16")
        .at_least("1")
        .at_most("1000")
        .help("See above.");
    s.option("recover_wait", &Forward::recover_wait)
        .defaults_to("10s")
        .help("A server is up again once its heartbeats have been good for so long.");
    s.option("verify_connection_at_startup", &Forward::verify_connection_at_startup)
        .defaults_to("false")
        .help("Do not start unless every server can be reached.");
    s.option("ignore_network_errors_at_startup", &Forward::ignore_network_errors_at_startup)
        .defaults_to("false")
        .help("Only warn if that check fails.");
    s.include(&Forward::link);
    describe_buffer(s);
    s.refuse("service_discovery", "list each server in a <server> section");
  }

  void configure(const Setup& setup) {
    reporter_ = &setup.reporter();
    clock_ = &setup.clock();
    path_monitor_ = setup.components().path_monitor;
    compression_ = std::ranges::find(kCompressions, compress, [](const auto& each) { return each.first; })->second;
    link.configure(setup);
    const auto by_phi = std::chrono::duration_cast<Duration>(heartbeat_interval * phi_threshold * std::numbers::ln10);
    balancer_ = Balancer({phi_failure_detector ? std::min(hard_timeout, by_phi) : hard_timeout, recover_wait});
    for (const ServerOptions& options : server_options) {
      if (!link.security && (options.shared_key || !options.username.empty())) {
        fail("a server's shared_key and username need a <security> section");
      }
      peers_.emplace_back(options, link, *clock_);
      balancer_.add(options.weight, options.standby);
    }
    if (std::ranges::none_of(server_options, &ServerOptions::weight)) fail("some <server> needs a weight above 0");
    configure_buffer(setup, peers_.front().name, {.chunk_keys = {"tag"}, .chunk_limit_size = kDefaultChunk});
    setup.add_service(heartbeats_);
    setup.metrics().add([this](MetricWriter& out) { collect(out); });
  }

  ~Forward() override { closing_ = true; }

  void open(Store& store) override {
    BufferedOutput::open(store);
    store_ = &store;
    for (Peer& peer : peers_) {
      peer.is_saved_as_lagline = store.get(peer.journal_key()).has_value();
      if (peer.is_saved_as_lagline) peer.server.expect_lagline();
    }
    if (!verify_connection_at_startup) return;
    for (Peer& peer : peers_) {
      try {
        peer.server.probe([] { return false; });
      } catch (const Error& error) {
        if (!ignore_network_errors_at_startup) fail("{} cannot reach {}: {}", reporter_->id(), peer.name, error.what());
        reporter_->log(LogLevel::Warn, "cannot reach {}: {}", peer.name, error.what());
      }
    }
  }

  void send(Chunk& chunk) override {
    const auto chunk_id = require_ack_response ? std::optional<std::string_view>(chunk.id()) : std::nullopt;
    std::string entries;
    entries.reserve(chunk.weight() + chunk.weight() / 8);
    std::vector<SenderReport::Run> runs;
    chunk.for_each_batch([&](Batch& batch) {
      for (const Record& record : batch.records) append_entry(entries, record, {time_as_integer, sends_metadata});
      add_runs(runs, batch, clock_->now());
    });
    const size_t message_size = entries.size();
    if (compression_) entries = compressed(entries);
    std::string message = encode_packed_start(chunk.tag(), std::move(entries));
    const size_t options_start = message.size();
    std::string failures;
    bool is_refused = true;
    for (const size_t index : next_order()) {
      Peer& peer = peers_[index];
      message.resize(options_start);
      message += encode_options({chunk.record_count(), compression_, chunk_id, report_for(peer, runs, false)});
      try {
        peer.server.deliver(message, chunk_id, [&] { return chunk.is_cancelled(); });
        remember_kind_of(peer);
        return note(index, "", [&] { return balancer_.note_send(index, true); });
      } catch (const Error& error) {
        failures += fmt::format("{}{}: {}", failures.empty() ? "" : "; ", peer.name, error.what());
        is_refused &= dynamic_cast<const Refused*>(&error) != nullptr;
        if (chunk.is_cancelled()) break;
        note(index, error.what(), [&] { return balancer_.note_send(index, false); });
      }
    }
    if (message_size > kLargestRecord || chunk.tag().size() > kLongestTag) refuse_oversized(chunk, failures);
    if (is_refused) throw Refused(failures);
    throw Error(failures);
  }

  void close() override {
    closing_ = true;
    // So that no heartbeat comes after the goodbye.
    await_heartbeats();
    if (!path_monitor_->may_say_goodbye(*reporter_)) return;
    const auto deadline = std::chrono::steady_clock::now() + kTimeForGoodbye;
    for (Peer& peer : peers_) {
      if (!peer.server.is_lagline()) continue;
      peer.heartbeat = std::async(std::launch::async, [this, &peer, deadline] {
        peer.server.probe([&] { return std::chrono::steady_clock::now() > deadline; },
                          [&] { return heartbeat_for(peer, true); });
      });
    }
    await_heartbeats();
  }

 private:
  struct Peer {
    Peer(const ServerOptions& options, const LinkOptions& shared, const Clock& clock)
        : name(fmt::format("{}:{}", options.host, options.port)), server(options, shared, clock) {}

    [[nodiscard]] std::string journal_key() const { return "lagline server/" + name; }

    std::string name;
    Server server;
    std::atomic<bool> is_saved_as_lagline = false;
    std::future<void> heartbeat;  // on a thread of its own, so that a dead server delays no chunk
  };

  /// On a thread of its own, so that a long send does not look like a silence.
  class Heartbeats final : public Service {
   public:
    explicit Heartbeats(Forward& output) : output_(output) {}

    void start(TaskContext& /*context*/) override {}
    Duration poll() override { return output_.beat_if_due(); }

   private:
    Forward& output_;
  };

  void await_heartbeats() {
    for (const Peer& peer : peers_) {
      if (peer.heartbeat.valid()) peer.heartbeat.wait();
    }
  }

  /// Without probes of its own, a later run could not tell that a server expects heartbeats before it has sent a chunk.
  void remember_kind_of(Peer& peer) const {
    const bool is_lagline = peer.server.is_lagline();
    if (probes_by_tcp() || peer.is_saved_as_lagline.exchange(is_lagline) == is_lagline) return;
    Transaction change;
    is_lagline ? change.put(peer.journal_key(), "") : change.erase(peer.journal_key());
    store_->submit(std::move(change));
  }

  /// Empty within <secondary>.
  std::string report_for(Peer& peer, std::vector<SenderReport::Run> runs, bool is_goodbye) const {
    std::optional<SenderReport> report = path_monitor_->report_for(*reporter_);
    if (!report) return {};
    report->clock_offset = peer.server.clock_offset();
    // Without a connection of its own to ask on, only an ack shows that a server is lagline.
    if (probes_by_tcp() || require_ack_response) report->heartbeat_interval = heartbeat_interval;
    report->is_goodbye = is_goodbye;
    report->runs = std::move(runs);
    return report->encode();
  }

  std::string heartbeat_for(Peer& peer, bool is_goodbye) const {
    const std::string report = report_for(peer, {}, is_goodbye);
    return report.empty() ? "" : encode_packed(kHeartbeatTag, {}, {.report = report});
  }

  [[nodiscard]] bool probes_by_tcp() const {
    return heartbeat_type == Heartbeat::Transport || heartbeat_type == Heartbeat::Tcp;
  }

  Duration beat_if_due() {
    const Duration uptime = clock_->uptime();
    if (last_beat_ && uptime - *last_beat_ < heartbeat_interval) return *last_beat_ + heartbeat_interval - uptime;
    last_beat_ = uptime;
    for (size_t index = 0; index < peers_.size(); ++index) {
      peers_[index].server.close_idle();
      beat(index, clock_->now());
    }
    return heartbeat_interval;
  }

  void use_chunk_keys(const ChunkKeys& keys) override {
    if (!keys.tag) fail("forward needs tag among the chunk keys, as in <buffer tag>");
  }

  /// In one gzip member or zstd frame, since not every receiver reads several.
  [[nodiscard]] std::string compressed(std::string_view entries) const {
    std::string bytes;
    compression_ == Compression::Zstd ? append_zstd(bytes, entries) : append_gzip(bytes, entries);
    return bytes;
  }

  /// A server cannot say why it closes a connection. If it takes other chunks, the cause is a record past lagline's
  /// limits, which no retry would get through.
  void refuse_oversized(Chunk& chunk, const std::string& failures) const {
    const bool is_tag_too_long = chunk.tag().size() > kLongestTag;
    std::vector<uint64_t> oversized;
    uint64_t place = 0;
    chunk.for_each_batch([&](Batch& batch) {
      for (const Record& record : batch.records) {
        std::string entry;
        append_entry(entry, record, {time_as_integer, sends_metadata});
        if (is_tag_too_long || entry.size() > kLargestRecord) oversized.push_back(place);
        ++place;
      }
    });
    if (oversized.empty() || chunk.is_cancelled()) return;
    if (!chunk.were_others_accepted()) throw Postponed(failures);
    for (const uint64_t each : oversized) {
      chunk.mark_refused(each, is_tag_too_long ? "the tag is longer than 1024 bytes" : "it is larger than 16 MiB");
    }
  }

  std::vector<size_t> next_order() {
    const std::lock_guard lock(mutex_);
    return balancer_.next_order();
  }

  /// Takes the result of the server's last heartbeat, and starts the next.
  void beat(size_t index, Instant now) {
    Peer& peer = peers_[index];
    if (peer.heartbeat.valid()) {
      if (peer.heartbeat.wait_for(Duration::zero()) != std::future_status::ready) return;
      try {
        peer.heartbeat.get();
        note(index, "", [&] { return balancer_.note_heartbeat(index, true, now); });
      } catch (const Error& error) {
        note(index, error.what(), [&] { return balancer_.note_heartbeat(index, false, now); });
      }
    }
    peer.heartbeat = std::async(std::launch::async, [this, &peer] {
      const Server::Cancelled cancelled = [this] { return closing_.load(); };
      const auto probe = [&] { peer.server.probe(cancelled, [&] { return heartbeat_for(peer, false); }); };
      if (probes_by_tcp()) return probe();
      if (peer.server.is_lagline()) attempt(probe);
      // With heartbeat_type none this succeeds, so a server gets another chance after recover_wait.
      if (heartbeat_type == Heartbeat::Udp) peer.server.probe_by_udp(cancelled);
    });
  }

  template <class Change>
  void note(size_t index, std::string_view fault, Change change) {
    const std::lock_guard lock(mutex_);
    if (!change()) return;
    if (balancer_.is_up(index)) return reporter_->log(LogLevel::Info, "{} is in use again", peers_[index].name);
    reporter_->count_event("server_down", 1, [&] { return fmt::format("{} is down: {}", peers_[index].name, fault); });
  }

  void collect(MetricWriter& out) {
    const std::lock_guard lock(mutex_);
    for (size_t index = 0; index < peers_.size(); ++index) {
      Labels labels = reporter_->labels();
      labels.emplace_back("server", peers_[index].name);
      out.gauge(kServerUp, labels, balancer_.is_up(index) ? 1 : 0);
    }
  }

  Reporter* reporter_ = nullptr;
  const Clock* clock_ = nullptr;
  std::atomic<bool> closing_ = false;
  std::optional<Compression> compression_;
  Store* store_ = nullptr;
  PathMonitor* path_monitor_ = nullptr;
  Heartbeats heartbeats_{*this};
  std::optional<Duration> last_beat_;
  std::mutex mutex_;
  Balancer balancer_;
  std::deque<Peer> peers_;  // last, so that their heartbeats end first
};

const Register<Forward> registered{"forward"};

}  // namespace
}  // namespace lagline::forward
