#pragma once

// Most aggregates are folds: a State for no rows, one for a single row, and a way to merge an older with a newer.
// That alone gives the plain accumulator and the sliding one. A fold has
//
//   struct State;  // trivially copyable and with is_possible(), or with save(), restore() and text_size()
//   State lift(const Value&, int64_t time) const;
//   void merge(State& older, const State& newer) const;
//   Value finish(const State&) const;  // or with an Arena& as well
//   bool changes(const State&, const Value&) const;  // optional, where lifting is costly and mostly in vain

#include "pipeline/sql/functions/aggregate.h"

namespace lagline::sql {

template <class State>
concept SavesItself = requires(const State& state, ByteWriter& out) {
  state.save(out);
};

template <class State>
void save_state(ByteWriter& out, const State& state) {
  if constexpr (!SavesItself<State>) {
    out.raw({reinterpret_cast<const char*>(&state), sizeof state});
  } else {
    state.save(out);
  }
}

template <class State>
void restore_state(ByteReader& in, const Type& argument, State& state) {
  if constexpr (!SavesItself<State>) {
    state = in.fixed<State>();
    if (!state.is_possible()) ByteReader::malformed();
  } else {
    state.restore(in, argument);
  }
}

template <class State>
size_t size_of_state([[maybe_unused]] const State& state) {
  if constexpr (!SavesItself<State>) {
    return sizeof(State);
  } else {
    return sizeof(State) + state.text_size();
  }
}

template <class Fold>
Value finish_fold(const Fold& fold, const typename Fold::State& state, [[maybe_unused]] Arena& arena) {
  if constexpr (requires { fold.finish(state); }) {
    return fold.finish(state);
  } else {
    return fold.finish(state, arena);
  }
}

template <class Fold>
class PlainFold final : public Accumulator {
 public:
  explicit PlainFold(const Fold& fold) : fold_(fold) {}

  void add(const Value& value, int64_t time) override {
    if constexpr (requires { fold_.changes(state_, value); }) {
      if (!fold_.changes(state_, value)) return;
    }
    fold_.merge(state_, fold_.lift(value, time));
  }
  [[nodiscard]] Value result(Arena& arena) const override { return finish_fold(fold_, state_, arena); }
  [[nodiscard]] size_t bytes() const override { return 4 * sizeof(void*) + size_of_state(state_); }
  void save(ByteWriter& out) const override { save_state(out, state_); }
  void restore(ByteReader& in, const Type& argument) override { restore_state(in, argument, state_); }

 private:
  const Fold& fold_;
  typename Fold::State state_{};
};

/// A queue as two stacks. Each row is merged a fixed number of times however long the window is, and nothing is ever
/// subtracted, so MIN and MAX slide as SUM does and rounding errors do not build up.
template <class Fold>
class SlidingFold final : public Accumulator {
 public:
  explicit SlidingFold(const Fold& fold) : fold_(fold) {}

  void add(const Value& value, int64_t time) override {
    fold_.merge(all_newer_, newer_.emplace_back(fold_.lift(value, time)));
    bytes_ += size_of_state(newer_.back());
  }

  void remove_oldest() override {
    if (older_.empty()) turn_over();
    bytes_ -= size_of_state(older_.back());
    older_.pop_back();
  }

  [[nodiscard]] bool can_remove(uint64_t rows) const override { return rows <= older_.size() + newer_.size(); }

  [[nodiscard]] Value result(Arena& arena) const override {
    State all = older_.empty() ? State{} : older_.back();
    fold_.merge(all, all_newer_);
    return finish_fold(fold_, all, arena).clone(arena);
  }

  [[nodiscard]] size_t bytes() const override { return sizeof *this + 2 * bytes_; }

  void save(ByteWriter& out) const override {
    for (const std::vector<State>* stack : {&older_, &newer_}) {
      out.varint(stack->size());
      for (const State& state : *stack) save_state(out, state);
    }
    save_state(out, all_newer_);
  }

  void restore(ByteReader& in, const Type& argument) override {
    for (std::vector<State>* stack : {&older_, &newer_}) {
      stack->resize(in.count());
      for (State& state : *stack) {
        restore_state(in, argument, state);
        bytes_ += size_of_state(state);
      }
    }
    restore_state(in, argument, all_newer_);
  }

 private:
  using State = typename Fold::State;

  void turn_over() {
    bytes_ = 0;
    for (; !newer_.empty(); newer_.pop_back()) {
      if (!older_.empty()) fold_.merge(newer_.back(), older_.back());
      bytes_ += size_of_state(older_.emplace_back(std::move(newer_.back())));
    }
    all_newer_ = {};
  }

  const Fold& fold_;
  std::vector<State> older_;  // each entry covers its row and all newer ones here; the oldest row is last
  std::vector<State> newer_;  // one row each
  State all_newer_{};
  size_t bytes_ = 0;
};

template <class Fold>
Aggregate aggregate_of(Fold fold, Expr argument, Type type) {
  const auto make = [shared =
                         std::make_shared<const Fold>(std::move(fold))](bool sliding) -> std::unique_ptr<Accumulator> {
    if (sliding) return std::make_unique<SlidingFold<Fold>>(*shared);
    return std::make_unique<PlainFold<Fold>>(*shared);
  };
  return {std::move(argument), std::move(type), make};
}

}  // namespace lagline::sql
