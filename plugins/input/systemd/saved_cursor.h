#pragma once

// In the store:
//
//   systemd/NAME   the source's path, tag and matches, and the cursor of the last entry read, as four texts

#include <functional>
#include <optional>
#include <string>

namespace lagline {
class Store;
class Transaction;
}  // namespace lagline

namespace lagline::systemd {

/// One source's place in the store.
struct SavedCursor {
  std::string name;
  // What it is known by after a config edit has changed its name.
  std::string path;
  std::string tag;
  std::string matches;

  /// Its own cursor, else that of a source which has left the config, and had its path and its tag or its matches.
  /// That one's entry is erased in `changes`. An empty cursor stands for the head of the journal.
  std::optional<std::string> load(const Store& store, const std::function<bool(const std::string&)>& is_configured,
                                  Transaction& changes) const;
  void save(const std::string& cursor, Transaction& changes) const;
};

}  // namespace lagline::systemd
