#include "pipeline/stream/raw_records.h"

#include <algorithm>

#include "formats/json_documents.h"
#include "pipeline/context/json_repairs.h"

namespace lagline {
namespace {

constexpr std::string_view kAggregateMagic = "\xF3\x89\x9A\xC2";
constexpr size_t kDigestSize = 16;

bool is_bytes(const StreamRecord& record) { return record.data.is_text(); }

/// Calls `visit` with each field of a Protocol Buffers message: its number, and its varint or its bytes. Throws Error.
template <class Visit>
void for_each_field(std::string_view message, Visit visit) {
  for (ByteReader in(message); !in.at_end();) {
    const uint64_t key = in.varint();
    if (key % 8 != 0 && key % 8 != 2) ByteReader::malformed();
    const uint64_t number = in.varint();
    visit(key / 8, number, key % 8 == 2 ? in.raw(number) : std::string_view());
  }
}

struct InnerRecord {
  std::string_view data{""};
  std::optional<std::string_view> partition_key;
  std::optional<std::string_view> hash_key;
};

/// Empty if it only looks like an aggregate. The Kinesis Client Library also treats that as a plain record.
std::vector<InnerRecord> inner_records(std::string_view data) {
  if (!data.starts_with(kAggregateMagic) || data.size() < kAggregateMagic.size() + kDigestSize) return {};
  std::string_view message = data.substr(kAggregateMagic.size());
  HashKey digest = 0;
  for (const char byte : message.substr(message.size() - kDigestSize))
    digest = digest << 8 | static_cast<uint8_t>(byte);
  message.remove_suffix(kDigestSize);
  if (hash_key_of(message) != digest) return {};

  std::vector<InnerRecord> records;
  try {
    std::vector<std::string_view> keys;
    std::vector<std::string_view> hash_keys;
    for_each_field(message, [&](uint64_t field, uint64_t, std::string_view bytes) {
      if (field == 1) keys.push_back(bytes);
      if (field == 2) hash_keys.push_back(bytes);
    });
    for_each_field(message, [&](uint64_t field, uint64_t, std::string_view bytes) {
      if (field != 3) return;
      InnerRecord& inner = records.emplace_back();
      for_each_field(bytes, [&](uint64_t part, uint64_t number, std::string_view text) {
        if (part == 1 && number >= keys.size()) ByteReader::malformed();
        if (part == 1) inner.partition_key = keys[number];
        if (part == 2 && number < hash_keys.size()) inner.hash_key = hash_keys[number];
        if (part == 3) inner.data = text;
      });
    });
  } catch (const Error&) {
    return {};
  }
  return records;
}

bool append_inner_records(const StreamRecord& outer, std::vector<StreamRecord>& out) {
  const std::vector<InnerRecord> records = inner_records(outer.data.as_text());
  for (const InnerRecord& each : records) {
    StreamRecord& inner = out.emplace_back(outer);
    inner.block = nullptr;
    inner.data = Value::text(each.data);
    inner.partition_key = each.partition_key.value_or(outer.partition_key);
  }
  return !records.empty();
}

/// False, with nothing appended, unless all of it is JSON objects.
bool append_documents(const StreamRecord& record, JsonDocuments& documents, std::vector<StreamRecord>& out,
                      Arena& arena, Reporter& reporter) {
  const size_t before = out.size();
  for (documents.start_over(record.data.as_text()); const auto document = documents.next(arena);) {
    if (!document->value) {
      out.resize(before);
      break;
    }
    count_json_repairs(reporter, document->repairs);
    out.emplace_back(record).data = *document->value;
  }
  return out.size() > before;
}

}  // namespace

void deaggregate(std::vector<StreamRecord>& records, size_t first) {
  const auto may_be_one = [](const StreamRecord& record) {
    return is_bytes(record) && record.data.as_text().starts_with(kAggregateMagic);
  };
  const auto start = std::find_if(records.begin() + static_cast<ptrdiff_t>(first), records.end(), may_be_one);
  const std::vector<StreamRecord> rest(start, records.end());
  records.erase(start, records.end());
  for (const StreamRecord& record : rest) {
    if (!may_be_one(record) || !append_inner_records(record, records)) records.push_back(record);
  }
}

bool drops_as_misplaced(std::string_view data, const Shard& shard, Reporter* reporter) {
  if (shard.parents.empty()) return false;
  const std::vector<InnerRecord> records = inner_records(data);
  const bool is_misplaced = std::ranges::any_of(records, [&](const InnerRecord& record) {
    std::optional<HashKey> hash = record.hash_key ? parse_hash_key(*record.hash_key) : std::nullopt;
    if (!hash && record.partition_key) hash = hash_key_of(*record.partition_key);
    return hash && (*hash < shard.first || *hash > shard.last);
  });
  if (is_misplaced && reporter != nullptr) {
    reporter->count_dropped("misplaced_aggregate", records.size(), [] {
      return "an aggregate has records of another shard, as after a reshard; the KPL sends those again";
    });
  }
  return is_misplaced;
}

std::span<const StreamRecord> as_objects(std::span<const StreamRecord> records, std::vector<StreamRecord>& scratch,
                                         Arena& arena, Reporter& reporter) {
  if (std::ranges::none_of(records, is_bytes)) return records;
  scratch.clear();
  JsonDocuments documents;
  for (const StreamRecord& record : records) {
    if (!is_bytes(record)) {
      scratch.push_back(record);
    } else if (!append_documents(record, documents, scratch, arena, reporter)) {
      const std::array<Field, 1> message{{{"message", record.data}}};
      scratch.emplace_back(record).data = Value::object(arena.copy<Field>(message));
    }
  }
  return scratch;
}

}  // namespace lagline
