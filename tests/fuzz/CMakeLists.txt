# NAME.cpp is a libFuzzer target. It starts from seeds/NAME/, and uses the words in NAME.dict if there is one.
file(GLOB targets CONFIGURE_DEPENDS *.cpp)
add_custom_target(fuzzers)
foreach(source IN LISTS targets)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE plugins)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
  add_test(NAME fuzz_${name}
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/run $<TARGET_FILE:fuzz_${name}> -seed=1 -runs=5000 -verbosity=0)
endforeach()
target_sources(fuzz_stored PRIVATE ../support/memory_disk.cpp)
target_compile_definitions(fuzz_stored PRIVATE LAGLINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
