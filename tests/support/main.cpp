#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>

#include <cstdlib>
#include <ctime>

int main(int argc, char** argv) {
  // Not UTC, so that a mix-up of local time and UTC fails on every machine.
  setenv("TZ", "Asia/Tokyo", 1);
  tzset();
  // No test may ask the machine that it runs on for AWS credentials.
  setenv("AWS_EC2_METADATA_DISABLED", "true", 1);
  unsetenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
  unsetenv("AWS_CONTAINER_CREDENTIALS_FULL_URI");
  return doctest::Context(argc, argv).run();
}
