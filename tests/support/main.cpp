#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <ctime>

int main(int argc, char** argv) {
  // Not UTC, so that a mix-up of local time and UTC fails on every machine.
  setenv("TZ", "Asia/Tokyo", 1);
  tzset();
  return doctest::Context(argc, argv).run();
}
