#pragma once

#include <random>

#include "tests/support/basics.h"

namespace lagline::test {

std::string one_of(std::mt19937_64& random, const Lines& choices);

/// At depth 0, an object or an array. Some of its strings are broken.
std::string random_json(std::mt19937_64& random, int depth);

/// Objects as one source writes them: of a few shapes, with a key now and then left out, repeated or spaced.
Lines random_log_lines(std::mt19937_64& random, size_t count);

}  // namespace lagline::test
