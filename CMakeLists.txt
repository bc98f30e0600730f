cmake_minimum_required(VERSION 3.25)
project(lagline VERSION 0.1.0 LANGUAGES CXX)

option(LAGLINE_TESTS "Build the tests and the benchmark's floor" ON)
option(LAGLINE_UNITY "Compile each folder as one unit: quicker from scratch, slower after a small change" ON)
set(LAGLINE_FUZZERS OFF CACHE STRING "Build the libFuzzer targets, which needs Clang: OFF, ON or THOROUGH")
set(LAGLINE_SANITIZERS "" CACHE STRING "Value for -fsanitize=, such as address,undefined")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE)
  # Without the first, ccache gives up on every file that uses a precompiled header. The others let two checkouts share
  # one cache.
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_SLOPPINESS=pch_defines,time_macros
    CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
endif()
find_program(MOLD mold)
if(MOLD)
  add_link_options(-fuse-ld=mold)
endif()

add_compile_options(-Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers -Wnon-virtual-dtor)
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
  # GCC 12 raises these inside libstdc++'s own string and optional code.
  add_compile_options(-Wno-restrict -Wno-stringop-overflow -Wno-maybe-uninitialized)
  # From GCC 13 on, this is raised for any function that takes a temporary and returns a reference or a view.
  add_compile_options($<$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,13>:-Wno-dangling-reference>)
  # It takes every file of a unity build for a header, and would stop inlining early in so large a unit.
  add_compile_options("$<$<BOOL:${LAGLINE_UNITY}>:-Wno-subobject-linkage;--param=inline-unit-growth=80>")
endif()
if(LAGLINE_SANITIZERS)
  add_compile_options(-fsanitize=${LAGLINE_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${LAGLINE_SANITIZERS})
endif()
if(LAGLINE_FUZZERS)
  add_compile_options(-fsanitize=fuzzer-no-link)
  # Long runs find more with these, but they slow down every other test in the build.
  if(NOT LAGLINE_FUZZERS STREQUAL "THOROUGH")
    add_compile_options(-fno-sanitize-coverage=trace-cmp,stack-depth,indirect-calls)
  endif()
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(Boost 1.81 REQUIRED CONFIG)
find_package(BZip2 REQUIRED)
find_package(CLI11 REQUIRED)
find_package(CURL REQUIRED)
find_package(date REQUIRED)
find_package(EXPAT REQUIRED)
find_package(fmt REQUIRED)
find_package(LibLZMA REQUIRED)
find_package(OpenSSL REQUIRED)
find_package(spdlog REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(CBOR REQUIRED IMPORTED_TARGET libcbor)
pkg_check_modules(LZ4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(NGHTTP2 REQUIRED IMPORTED_TARGET libnghttp2)
pkg_check_modules(ONIGURUMA REQUIRED IMPORTED_TARGET oniguruma)
pkg_check_modules(PCRE2 REQUIRED IMPORTED_TARGET libpcre2-8)
pkg_check_modules(PROMETHEUS REQUIRED IMPORTED_TARGET prometheus-cpp-core)
pkg_check_modules(RAPIDJSON REQUIRED IMPORTED_TARGET RapidJSON)
pkg_check_modules(RDKAFKA REQUIRED IMPORTED_TARGET rdkafka)
pkg_check_modules(SYSTEMD REQUIRED IMPORTED_TARGET libsystemd)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(YAML REQUIRED IMPORTED_TARGET yaml-0.1)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)
find_path(PROTOZERO protozero/pbf_reader.hpp REQUIRED)

# Sources are found, not listed, so that a new plugin is one new file.
function(find_sources variable folder)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${folder}/*.cpp)
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

# Most of the build would go into reading the same headers again for each file.
function(share_headers target)
  if(NOT LAGLINE_UNITY)
    target_precompile_headers(${target} PRIVATE <algorithm> <array> <atomic> <chrono> <deque> <functional> <map> <memory>
      <mutex> <optional> <set> <span> <string> <unordered_map> <variant> <vector> <fmt/core.h> ${ARGN})
    return()
  endif()
  # A file's private names must be unique in its folder, but for the one that every plugin gives its registration.
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP UNITY_BUILD_UNIQUE_ID registered
    UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path ${PROJECT_SOURCE_DIR} ${source})
    cmake_path(GET path PARENT_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

find_sources(formats_sources formats)
add_library(formats STATIC ${formats_sources})
target_compile_definitions(formats PUBLIC LAGLINE_VERSION="${PROJECT_VERSION}")
target_include_directories(formats PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(formats PUBLIC fmt::fmt PRIVATE date::date-tz PkgConfig::ONIGURUMA PkgConfig::PCRE2
  PkgConfig::RAPIDJSON OpenSSL::Crypto ZLIB::ZLIB PkgConfig::LZ4 PkgConfig::ZSTD LibLZMA::LibLZMA BZip2::BZip2
  EXPAT::EXPAT PkgConfig::YAML PkgConfig::CBOR)
target_include_directories(formats SYSTEM PRIVATE ${PROTOZERO})
# Oniguruma also exports regcomp() and regexec(), of another layout. librdkafka must find the C library's first.
target_link_options(formats INTERFACE LINKER:--push-state,--no-as-needed,-lc,--pop-state)
share_headers(formats)
# In a large unit GCC stops inlining, and every record passes through these.
set_source_files_properties(formats/json_quick.cpp formats/json_writer.cpp formats/msgpack.cpp formats/msgpack_writer.cpp
  formats/block_reader.cpp formats/block_writer.cpp formats/packed.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

find_sources(pipeline_sources pipeline)
list(FILTER pipeline_sources EXCLUDE REGEX "/cli/main\\.cpp$")
add_library(pipeline STATIC ${pipeline_sources})
target_link_libraries(pipeline
  PUBLIC formats Threads::Threads
  PRIVATE Boost::headers CLI11::CLI11 CURL::libcurl OpenSSL::SSL spdlog::spdlog PkgConfig::PROMETHEUS PkgConfig::RDKAFKA
  PkgConfig::LZ4 PkgConfig::NGHTTP2 PkgConfig::XXHASH)
share_headers(pipeline)

# An object library, because an archive would drop the registrations that nothing refers to.
find_sources(plugins_sources plugins)
add_library(plugins OBJECT ${plugins_sources})
target_link_libraries(plugins PUBLIC pipeline PkgConfig::SYSTEMD)
share_headers(plugins)

# The dashboard's files become string literals, so that the binary needs nothing beside it.
find_file(CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
file(GLOB page_files CONFIGURE_DEPENDS plugins/input/dashboard/page/*)
foreach(path IN LISTS page_files CHART_JS)
  cmake_path(GET path FILENAME name)
  file(READ ${path} text)
  string(APPEND page_assets "Asset{\"/${name}\", R\"embedded(${text})embedded\"sv},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
endforeach()
file(CONFIGURE OUTPUT embedded/page.inc CONTENT [[@page_assets@]] @ONLY)
set_source_files_properties(plugins/input/dashboard/assets.cpp
  PROPERTIES INCLUDE_DIRECTORIES ${PROJECT_BINARY_DIR} SKIP_PRECOMPILE_HEADERS ON)

add_executable(lagline pipeline/cli/main.cpp)
target_link_libraries(lagline PRIVATE plugins)

add_subdirectory(packaging)

if(LAGLINE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
