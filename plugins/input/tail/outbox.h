#pragma once

#include <vector>

#include "pipeline/plugin/source.h"

namespace lagline::tail {

/// An ordered queue of batches to emit and checkpoints to save. Emitting may block, so it is separate from reading.
class Outbox {
 public:
  void emit(Batch batch, Transaction progress, Emitter::Decoder decode) {
    items_.push_back({std::move(batch), std::move(progress), std::move(decode)});
  }
  void save(Transaction progress) {
    if (progress.stores_anything()) items_.push_back({std::nullopt, std::move(progress), {}});
  }

  [[nodiscard]] bool empty() const { return items_.empty(); }

  void send(Emitter& emitter) && {
    for (Item& item : items_) {
      if (item.batch) {
        emitter.emit(std::move(*item.batch), std::move(item.progress), std::move(item.decode));
      } else {
        emitter.save(std::move(item.progress));
      }
    }
  }

 private:
  struct Item {
    std::optional<Batch> batch;
    Transaction progress;
    Emitter::Decoder decode;
  };

  std::vector<Item> items_;
};

}  // namespace lagline::tail
