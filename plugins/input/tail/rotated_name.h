#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lagline::tail {

/// A path parsed as the name of a rotated log file.
struct RotatedName {
  /// How likely it is, from the name alone, that this is a rotated file.
  enum class Likelihood {
    Possible,  // app-1.log and app1.log may just as well be another program's log
    Likely,    // app.1.log, app-2021-01-01.log
    Certain,   // app.log.1, app.log-20210101
  };

  std::string origin;  // the path before rotation
  Likelihood likelihood = Likelihood::Possible;
  /// The naming pattern. It is the same for all files that one logger rotates.
  std::string scheme;
  bool is_dated = false;
  /// Of two rotations in one scheme, the older has the lower rank.
  std::vector<int64_t> rank;
  /// If false, the rank is a guess: some loggers count up and some down, and some put the day first.
  bool is_rank_sure = false;
  bool is_learned = false;  // see learned_schemes.h

  [[nodiscard]] bool is_uncertain() const { return likelihood == Likelihood::Possible; }
};

/// All the ways to parse `path` as a rotated name, compressed or not. The most likely comes first.
std::vector<RotatedName> rotated_names(std::string_view path);

/// From 1 to 12 for an English month name, whole or of three letters, in any case.
std::optional<int> month_number(std::string_view word);

/// The list includes .tmp because kubelet compresses into a .tmp file.
constexpr std::array<std::string_view, 8> kCompressionEndings{".gz",  ".zst", ".zstd", ".xz",
                                                              ".bz2", ".zip", ".lz4",  ".tmp"};

/// `path` without such endings.
std::string_view without_compression_ending(std::string_view path);
inline bool has_compression_ending(std::string_view path) { return without_compression_ending(path) != path; }

/// Whether the folder is called something like old/, archive/ or 2021-01/.
bool is_named_like_archive(std::string_view folder);
/// Whether it is a folder like old/ or archive/ directly under `home`. Such folders are always scanned. Both arguments
/// end in a slash.
bool is_usual_archive(std::string_view folder, std::string_view home);

}  // namespace lagline::tail
