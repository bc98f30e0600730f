#include "tests/pipeline/buffer_rig.h"

#include <mutex>

#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"
#include "pipeline/plugin/holding_filter.h"

namespace lagline::test {
namespace {

Peer* peer = nullptr;

struct Remote final : BufferedOutput {
  Parameter label;
  std::string destination;

  static void describe(Schema<Remote>& s) {
    s.option("label", &Remote::label);
    s.option("to", &Remote::destination);
    describe_buffer(s);
  }
  void configure(const Setup& setup) {
    peer->components = &setup.components();
    configure_buffer(setup, destination);
  }
  void use_chunk_keys(const ChunkKeys& keys) override {
    filled = Placeholders(label, keys, Placeholders::Context::Text);
  }

  void encode(Batch& batch, std::string& out) const override {
    for (const Record& record : batch.records) append_text(out += ' ', *record.find("n"));
  }
  void send(Chunk& chunk) override {
    if (peer->on_send) peer->on_send(chunk);
    static std::mutex one_at_a_time;
    const std::lock_guard lock(one_at_a_time);
    peer->ids.push_back(chunk.id());
    ++peer->tries;
    if (peer->status == Peer::Status::Down) fail("the peer is down");
    if (peer->status == Peer::Status::Refusing) throw Unrecoverable("the peer says no");
    peer->chunks.emplace_back(trim(filled.fill(chunk.key(), chunk.id()) + encoded(chunk)));
  }

  Placeholders filled;
};
const Register<Remote> remote_registered{"remote"};

/// Joins a record that has the field `more` with those after it, up to one that has none. The result is the first
/// record, with the others' values of n in `rest`.
struct Joiner final : HoldingFilter {
  static void describe(Schema<Joiner>& /*schema*/) {}

  void append_group_key(const Record& record, std::string& key) const override {
    append_text(key, member(record.object(), "stream"));
  }
  [[nodiscard]] Place place_of(const Record& record, std::span<const Record> group, std::string& state) const override {
    // The state counts the group, which shows whether it is saved with it.
    REQUIRE(state.size() == group.size());
    if (record.find("alone") != nullptr) return Place::Outside;
    state += '.';
    return record.find("more") != nullptr ? Place::Middle : Place::Last;
  }
  void join(std::span<const Record> group, Batch& batch) const override {
    std::string rest;
    for (const Record& record : group.subspan(1)) append_text(rest += '+', *record.find("n"));
    Record& joined = batch.add(group.front());
    joined.remove("more");
    joined.set_text("rest", rest);
  }
  [[nodiscard]] Duration timeout(std::span<const Record> /*group*/) const override { return std::chrono::seconds(60); }
};
const Register<Joiner> joiner_registered{"joiner"};

}  // namespace

BufferRig::BufferRig() { peer = &far; }

}  // namespace lagline::test
