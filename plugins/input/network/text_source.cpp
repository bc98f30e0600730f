#include "plugins/input/network/text_source.h"

#include "formats/text.h"
#include "plugins/parser/parse_options.h"

namespace lagline::network {
namespace {

struct LineSession final : Session {
  size_t searched = 0;    // so many of the unread bytes start no delimiter
  bool skipping = false;  // through a message that is too long
};

}  // namespace

void TextSource::greet(Connection& connection) { connection.session = std::make_unique<LineSession>(); }

size_t TextSource::receive(Connection& connection, std::string_view bytes) {
  auto& session = static_cast<LineSession&>(*connection.session);
  size_t start = 0;
  for (size_t end = bytes.find(delimiter, session.searched); end != std::string_view::npos;
       end = bytes.find(delimiter, start)) {
    if (!std::exchange(session.skipping, false)) take_line(bytes.substr(start, end - start), connection.peer());
    start = end + delimiter.size();
  }
  const size_t left = bytes.size() - start;
  session.searched = left - std::min(left, delimiter.size() - 1);
  // The one byte more may be the CR of a CRLF.
  if (!session.skipping && session.searched <= message_length_limit.bytes + 1) return start;
  if (!std::exchange(session.skipping, true)) count_too_long(connection.peer());
  return start + std::exchange(session.searched, 0);
}

bool TextSource::receive_last(Connection& connection, std::string_view rest) {
  if (!static_cast<LineSession&>(*connection.session).skipping) take_line(rest, connection.peer());
  return true;
}

void TextSource::read_sample(const Sample& sample, Emitter& emitter) {
  if (sample.path) fail("path goes only with a tail source");
  const Address peer = Address::resolve("127.0.0.1", 0).front();
  origin.assume_name(peer, "localhost");
  batcher.open(emitter, *reporter);
  for (const std::string& line : sample.lines) {
    take_sample_message(line, peer);
    batcher.flush();
  }
}

void TextSource::take_line(std::string_view line, const Address& peer) {
  if (delimiter == "\n" && line.ends_with('\r')) line.remove_suffix(1);
  if (line.size() > message_length_limit.bytes) return count_too_long(peer);
  if (!line.empty()) take(line, peer);
}

void TextSource::take_sample_message(std::string_view message, const Address& peer) {
  if (!takes_datagrams()) return take_line(message, peer);
  if (!message.empty()) take(within_limit(message, peer), peer);
}

void TextSource::count_too_long(const Address& peer) const {
  reporter->count_dropped(kMessageTooLarge, 1, [&] {
    return fmt::format("skipping a message from {} that is longer than message_length_limit, {}", peer.to_string(),
                       describe_size(message_length_limit.bytes));
  });
}

std::string_view TextSource::within_limit(std::string_view message, const Address& peer) const {
  if (message.size() <= message_length_limit.bytes) return message;
  reporter->count_event("message_cut", 1, [&] {
    return fmt::format("cutting a message from {} to message_length_limit, {}", peer.to_string(),
                       describe_size(message_length_limit.bytes));
  });
  return message.substr(0, message_length_limit.bytes);
}

void TextSource::take(std::string_view message, const Address& peer) {
  if (!extract) {
    Batch& batch = batcher.batch_for(tag);
    if (const auto fault = parse(message, batch, peer)) reject(message, peer, *fault);
    return;
  }
  // A record's batch is known only once it is parsed.
  unsorted_.records.clear();
  unsorted_.arena().clear();
  if (const auto fault = parse(message, unsorted_, peer)) reject(message, peer, *fault);
  for (Record& record : unsorted_.records) {
    const std::string_view record_tag = extract->take_tag(record).value_or(tag);
    if (const auto fault = fault_in_tag(record_tag)) {
      reject(message, peer, {kUnmatchedLine, std::string(*fault)});
    } else if (const Result<Instant> time = extract->take_time(record)) {
      if (*time != record.time) record.set_parsed_time(*time);
      batcher.batch_for(record_tag).add_copy(record);
    } else {
      reject(message, peer, {kBadTime, fmt::format("the time to extract is bad: {}", time.reason())});
    }
  }
}

std::optional<TextSource::Fault> TextSource::parse(std::string_view text, Batch& batch, const Address& peer) {
  const size_t first = batch.records.size();
  const std::string_view copy = batch.arena().copy(text);
  std::optional<Fault> fault;
  parser->parse({&copy, 1}, batch, [&](const Parser::BadLine& bad) { fault = {bad.reason, std::string(bad.cause)}; });
  origin.stamp(std::span(batch.records).subspan(first), peer);
  return fault;
}

void TextSource::reject(std::string_view message, const Address& peer, const Fault& fault) {
  reporter->count_dropped(fault.reason, 1, [&] { return fault.explain(message, peer); });
  batcher.reject(tag, message, clock->now());
}

std::string TextSource::Fault::explain(std::string_view message, const Address& peer) const {
  return fmt::format("from {}: {}; the message is: {}", peer.to_string(), cause, printable(message));
}

}  // namespace lagline::network
