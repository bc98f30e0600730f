#pragma once

#include "formats/csv.h"
#include "formats/json_documents.h"
#include "pipeline/os/descriptor.h"
#include "pipeline/sql/input/application.h"

namespace lagline::sql {

/// The records of a user's file: JSON in any common layout, or CSV, whose rows become records with named fields.
/// Everything here throws Error.
class SampleFile {
 public:
  struct Item {
    Result<Value> record;
    std::string_view text;  // as written, where that is known; valid until the next call
    int line;
  };

  /// "-" is standard input. It is CSV if `csv` says so or its name ends in .csv or .tsv; and, with `guess`, if it does
  /// not start like JSON.
  SampleFile(const std::string& path, std::optional<CsvFormat> csv, bool guess = false);
  SampleFile(const SampleFile&) = delete;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool is_csv() const { return !json_; }

  /// Says what a CSV file's fields are, in order, unless it has a header that names them. Without this, it must
  /// have a header. Call it before next().
  void expect_columns(std::span<const Column> columns);

  /// The record lies in `arena`.
  std::optional<Item> next(Arena& arena);
  /// From 0 to 1; nothing for a pipe.
  [[nodiscard]] std::optional<double> share_read() const;

  /// If it is set, it is called before each read of the file, which may wait.
  std::function<void()> before_reading;

 private:
  bool read_more(std::string& buffer);
  void start_csv();
  bool next_row(std::vector<Value>& fields, Arena& arena);
  void check_encoding(std::string_view text, int line);
  [[nodiscard]] bool names_the_columns(std::span<const std::string> row, int line) const;

  std::string name_;
  Descriptor file_;
  bool has_ended_ = false;
  std::string head_;  // what was read to tell the format; for CSV, the part that is being read
  std::optional<JsonDocuments> json_;
  bool has_warned_of_repairs_ = false;

  std::optional<CsvFormat> format_;
  std::optional<CsvReader> csv_;
  std::vector<std::string> field_names_;
  size_t header_size_ = 0;
  bool warned_of_encoding_ = false;
};

}  // namespace lagline::sql
