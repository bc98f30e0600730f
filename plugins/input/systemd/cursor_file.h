#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "pipeline/schema/schema.h"

namespace lagline::systemd {

/// The <storage> section: fluentd's file of {"journal":"CURSOR"}. It is read when root_dir has no cursor, and kept up
/// to date for a return to fluentd, and for a container that loses its root_dir.
class CursorFile {
 public:
  static void describe(Schema<CursorFile>& s);
  void configure(const Setup& setup);

  /// Nothing if there is no such file, or no cursor in it. `root_dir` has the file of a source with an @id and no path.
  [[nodiscard]] std::optional<std::string> read(const std::string& root_dir, const std::string& id) const;

  /// Any thread may call it.
  void note_committed(const std::string& cursor);
  /// Writes the committed cursor, unless it did so a moment ago.
  void update(Duration uptime);
  void write();

 private:
  std::string type_;
  std::optional<std::string> path_;
  bool is_persistent_ = false;

  Reporter* reporter_ = nullptr;
  std::mutex mutex_;
  std::string committed_;
  std::string written_;
  Duration due_{};
};

}  // namespace lagline::systemd
