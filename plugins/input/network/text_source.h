#pragma once

#include "pipeline/plugin/parser.h"
#include "pipeline/plugin/testable.h"
#include "plugins/input/network/listener.h"
#include "plugins/shared/extract.h"

namespace lagline::network {

/// The base of tcp, udp and syslog: it cuts what arrives into messages, and has a parser read them.
class TextSource : public Listener, public SampleReader {
 public:
  void greet(Connection& connection) override;
  size_t receive(Connection& connection, std::string_view bytes) override;
  bool receive_last(Connection& connection, std::string_view rest) override;
  [[nodiscard]] std::vector<std::string> tags() const override { return {tag, extract ? "*" : tag}; }
  /// Each line is one message from localhost.
  void read_sample(const Sample& sample, Emitter& emitter) override;

 protected:
  struct Fault {
    std::string_view reason;
    std::string cause;

    [[nodiscard]] std::string explain(std::string_view message, const Address& peer) const;
  };

  /// One message, however it was framed.
  virtual void take(std::string_view message, const Address& peer);
  /// Adds the records in `text` to `batch`.
  std::optional<Fault> parse(std::string_view text, Batch& batch, const Address& peer);
  void reject(std::string_view message, const Address& peer, const Fault& fault);
  /// A datagram's message, cut to the limit.
  [[nodiscard]] std::string_view within_limit(std::string_view message, const Address& peer) const;

  std::string tag;
  std::unique_ptr<Parser> parser;
  std::optional<Extract> extract;
  Origin origin;
  ByteSize message_length_limit;
  std::string delimiter = "\n";

 private:
  void take_line(std::string_view line, const Address& peer);
  void take_sample_message(std::string_view message, const Address& peer);
  void count_too_long(const Address& peer) const;

  Batch unsorted_{""};
};

}  // namespace lagline::network
