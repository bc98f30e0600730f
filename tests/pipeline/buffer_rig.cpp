#include "tests/pipeline/buffer_rig.h"

#include <mutex>

#include "formats/text.h"
#include "pipeline/buffer/buffered_output.h"
#include "pipeline/buffer/placeholders.h"

namespace lagline::test {
namespace {

Peer* peer = nullptr;

struct Remote final : BufferedOutput {
  Parameter label;

  static void describe(Schema<Remote>& s) {
    s.option("label", &Remote::label);
    describe_buffer(s);
  }
  void configure(const Setup& setup) {
    peer->roster = &setup.roster();
    configure_buffer(setup, "");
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
    if (peer->mood == Peer::Mood::Down) fail("the peer is down");
    if (peer->mood == Peer::Mood::Refusing) throw Unrecoverable("the peer says no");
    peer->chunks.emplace_back(trim(filled.fill(chunk.key(), chunk.id()) + encoded(chunk)));
  }

  Placeholders filled;
};
const Register<Remote> remote_registered{"remote"};

}  // namespace

BufferRig::BufferRig() { peer = &far; }

}  // namespace lagline::test
