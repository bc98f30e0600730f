find_package(doctest REQUIRED)

foreach(folder support formats pipeline plugins)
  find_sources(found tests/${folder})
  list(APPEND test_sources ${found})
endforeach()
add_executable(unit_tests ${test_sources})
target_link_libraries(unit_tests PRIVATE plugins doctest::doctest)
target_compile_definitions(unit_tests PRIVATE
  LAGLINE_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  DOCTEST_CONFIG_SUPER_FAST_ASSERTS
  DOCTEST_CONFIG_USE_STD_HEADERS)
# Test code is long and runs once, so compiling it quickly matters more than running it quickly.
target_compile_options(unit_tests PRIVATE -O0)
share_headers(unit_tests <filesystem> <random> <thread>)

add_test(NAME unit COMMAND unit_tests)

# Debian's own Python is the one that sees Debian's pytest.
find_program(PYTHON python3 HINTS /usr/bin)
# One test a file, since they mostly wait and so can run side by side.
file(GLOB end_to_end CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} e2e/test_*.py)
function(add_suite name suite marker)
  add_test(NAME ${name}
    COMMAND ${PYTHON} -m pytest -q -rfEs -p no:cacheprovider -m ${marker} ${CMAKE_CURRENT_SOURCE_DIR}/${suite})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "LAGLINE=$<TARGET_FILE:lagline>;PYTHONDONTWRITEBYTECODE=1")
endfunction()
foreach(suite sql fluentd ${end_to_end})
  add_suite(${suite} ${suite} "not services")
  # pytest's status when it selects nothing, as in a file that has only service tests.
  set_tests_properties(${suite} PROPERTIES SKIP_RETURN_CODE 5)
endforeach()
foreach(suite IN LISTS end_to_end)
  file(STRINGS ${suite} marked REGEX "pytest.mark.services")
  if(marked)
    add_suite(services/${suite} ${suite} services)
    set_tests_properties(services/${suite} PROPERTIES LABELS services)
  endif()
endforeach()

# Their servers take both cores of a small machine.
set_tests_properties(services/e2e/test_kafka_broker.py services/e2e/test_kafka_exactly_once.py
  services/e2e/test_node.py PROPERTIES PROCESSORS 2)

add_executable(bench_floor bench/floor.cpp)
target_link_libraries(bench_floor PRIVATE PkgConfig::RAPIDJSON)

add_library(c11_threads OBJECT threads/c11_threads.cpp)
if(LAGLINE_SANITIZERS STREQUAL "thread")
  target_link_libraries(lagline PRIVATE c11_threads)
endif()

if(LAGLINE_FUZZERS)
  add_subdirectory(fuzz)
endif()
