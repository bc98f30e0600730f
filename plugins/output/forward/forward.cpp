#include <future>
#include <numbers>

#include "formats/forward_message.h"
#include "formats/gzip.h"
#include "pipeline/buffer/buffered_output.h"
#include "plugins/output/forward/balancer.h"
#include "plugins/output/forward/server.h"

namespace lagline::forward {
namespace {

constexpr ByteSize kDefaultChunk{8 << 20};  // a chunk is encoded whole, and the receiver holds it whole
constexpr Metric kServerUp{"lagline_forward_server_up", "1 while a forward output takes a server to be working."};

struct Forward final : BufferedOutput {
  enum class Heartbeat { Transport, Tcp, Udp, None };

  std::vector<ServerOptions> server_options;
  LinkOptions link;
  bool require_ack_response = false;
  std::string compress;
  bool time_as_integer = false;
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
        .defaults_to("false")
        .help("Keep a chunk until the server acknowledges it. Without this, a server's crash can lose records.");
    s.option("compress", &Forward::compress).one_of({"text", "gzip"}).defaults_to("text").help("How chunks travel.");
    s.option("time_as_integer", &Forward::time_as_integer)
        .defaults_to("false")
        .help("Send whole seconds, for fluentd 0.12.");
    s.option("heartbeat_type", &Forward::heartbeat_type)
        .one_of({"transport", "tcp", "udp", "none"})
        .defaults_to("transport")
        .help("How servers are checked: by connecting (transport or tcp), by a datagram, or only by sending.");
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
    // Only the first server names the buffer, so that adding others keeps what waits in it.
    configure_buffer(setup, peers_.front().name, {.chunk_keys = {"tag"}, .chunk_limit_size = kDefaultChunk});
    setup.metrics().add([this](MetricWriter& out) { collect(out); });
  }

  ~Forward() override { closing_ = true; }

  void open(Store& store) override {
    BufferedOutput::open(store);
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

  void encode(Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) append_entry(out, record.time, record.object(), time_as_integer);
  }

  void send(Chunk& chunk) override {
    const auto chunk_id = require_ack_response ? std::optional<std::string_view>(chunk.id()) : std::nullopt;
    std::string entries = entries_of(chunk);
    const std::string message =
        encode_packed(chunk.tag(), std::move(entries), {chunk.record_count(), compress == "gzip", chunk_id});
    std::string failures;
    for (const size_t index : next_order()) {
      Peer& peer = peers_[index];
      try {
        peer.server.deliver(message, chunk_id, [&] { return chunk.is_cancelled(); });
        return note(index, "", [&] { return balancer_.note_send(index, true); });
      } catch (const Error& error) {
        failures += fmt::format("{}{}: {}", failures.empty() ? "" : "; ", peer.name, error.what());
        if (chunk.is_cancelled()) break;
        note(index, error.what(), [&] { return balancer_.note_send(index, false); });
      }
    }
    fail("{}", failures);
  }

  Duration tend() override {
    const Instant now = clock_->now();
    if (last_beat_ && now >= *last_beat_ && now - *last_beat_ < heartbeat_interval) {
      return *last_beat_ + heartbeat_interval - now;
    }
    last_beat_ = now;
    for (size_t index = 0; index < peers_.size(); ++index) {
      peers_[index].server.close_idle();
      beat(index, now);
    }
    return heartbeat_interval;
  }

  void close() override { closing_ = true; }

 private:
  struct Peer {
    Peer(const ServerOptions& options, const LinkOptions& shared, const Clock& clock)
        : name(fmt::format("{}:{}", options.host, options.port)), server(options, shared, clock) {}

    std::string name;
    Server server;
    std::future<void> heartbeat;  // on a thread of its own, so that a dead server delays no chunk
  };

  void use_chunk_keys(const ChunkKeys& keys) override {
    if (!keys.tag) fail("forward needs tag among the chunk keys, as in <buffer tag>");
  }

  std::string entries_of(Chunk& chunk) const {
    if (compress != "gzip") return encoded(chunk);
    // One member, since not every receiver reads several.
    std::string packed;
    append_gzip(packed, encoded(chunk));
    return packed;
  }

  std::vector<size_t> next_order() {
    const std::lock_guard lock(mutex_);
    return balancer_.next_order();
  }

  /// Takes the result of the server's last heartbeat, and starts the next.
  void beat(size_t index, Instant now) {
    if (heartbeat_type == Heartbeat::None) {
      // With no news to the contrary, a server gets another chance after recover_wait.
      return note(index, "", [&] { return balancer_.note_heartbeat(index, true, now); });
    }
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
      heartbeat_type == Heartbeat::Udp ? peer.server.probe_by_udp(cancelled) : peer.server.probe(cancelled);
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
  std::optional<Instant> last_beat_;
  std::mutex mutex_;
  Balancer balancer_;
  std::deque<Peer> peers_;  // last, so that their heartbeats end first
};

const Register<Forward> registered{"forward"};

}  // namespace
}  // namespace lagline::forward
