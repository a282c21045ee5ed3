enable_language(CXX)
include(suites.cmake)

add_library(test_gpu MODULE support/test_gpu.c ../loaders/devices/sums.c)
target_include_directories(test_gpu PRIVATE ..)
target_link_libraries(test_gpu PRIVATE m)

add_library(sanitizer_fork MODULE support/sanitizer_fork.c)

add_library(harness OBJECT support/harness.c support/cluster.c)
target_include_directories(harness PUBLIC .. ../include)
target_compile_definitions(harness PUBLIC TEST_GPU_PLUGIN="$<TARGET_FILE:test_gpu>"
                                          TEST_SUPPORT="${CMAKE_CURRENT_SOURCE_DIR}/support")
target_link_libraries(harness PUBLIC PkgConfig::CHECK Threads::Threads)
add_dependencies(harness test_gpu)
if(RCHAN_SANITIZE)
  target_sources(harness PRIVATE support/sanitizer_fork.c)
endif()

if(TARGET cufile_header)
  add_library(test_cufile MODULE support/test_cufile.c)
  target_link_libraries(test_cufile PRIVATE cufile_header ${CMAKE_DL_LIBS})
  target_compile_definitions(harness PUBLIC TEST_CUFILE_LIBRARY="$<TARGET_FILE:test_cufile>")
  add_dependencies(harness test_cufile)
endif()

# Tests in api/ use the shared library as any program does; those in internal/ reach inside.
set(api_library rchan)
set(internal_library rchan_objects)
foreach(folder api internal)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.c ${folder}/*.cc)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${folder}_${name} ${source})
    target_link_libraries(${folder}_${name} PRIVATE harness ${${folder}_library})
    add_checked_test(${folder}/${name} ${folder}_${name})
  endforeach()
endforeach()

# These suites run a second time, as hosts/NAME, with their workers on made-up hosts.
function(add_tests_on hosts)
  foreach(name ${ARGN})
    add_checked_test(hosts/${name} ${CMAKE_COMMAND} -E env RCHAN_LAUNCHER=pretend
                     RCHAN_HOSTS=${hosts} $<TARGET_FILE:api_${name}>)
  endforeach()
endfunction()
add_tests_on(2*a,b,c calls cancel channels custom_channels faults floods leases parallel pipelined
             pipelined_leaving pipelined_refusals pmap races references silence)
add_tests_on(a datasets)

target_link_libraries(api_journal_files PRIVATE PkgConfig::SQLITE)
foreach(function malloc calloc realloc reallocarray strdup strndup)
  target_link_options(internal_allocation PRIVATE LINKER:--wrap=${function})
endforeach()
target_link_options(internal_buffer PRIVATE LINKER:--wrap=realloc)
target_link_options(internal_table PRIVATE LINKER:--wrap=malloc)
target_link_options(internal_control_groups PRIVATE LINKER:--wrap=fopen,--wrap=sched_getaffinity)

add_subdirectory(fuzz)
add_subdirectory(sim)

foreach(name scenes cluster_shell)
  add_executable(${name} support/${name}.c)
  target_include_directories(${name} PRIVATE ..)
  target_link_libraries(${name} PRIVATE rchan)
endforeach()

# Tests in cli/ run the built programs, and compare with NumPy. Those in python/ import the package.
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} cli/test_*.py)
set(python ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_SOURCE_DIR}/cli)
if(TARGET rchan_python AND NOT RCHAN_SANITIZE MATCHES thread)
  file(GLOB python_scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/test_*.py)
endif()

# The interpreter is not built with ASan, so its runtime is preloaded. Leaks are not looked for,
# because the interpreter never frees all of its own memory.
if(RCHAN_SANITIZE MATCHES address AND CMAKE_C_COMPILER_ID STREQUAL "GNU")
  set(preloaded "")
  foreach(library libasan.so libstdc++.so)
    execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=${library} OUTPUT_VARIABLE path
                    OUTPUT_STRIP_TRAILING_WHITESPACE)
    string(APPEND preloaded ${path}:)
  endforeach()
  string(APPEND preloaded $<TARGET_FILE:sanitizer_fork>)
  set(python_variables LD_PRELOAD=${preloaded} ASAN_OPTIONS=${asan_options}:detect_leaks=0
                       PYTHONMALLOC=malloc)
endif()

foreach(script ${scripts} ${python_scripts})
  string(REGEX REPLACE "test_(.*)\\.py" "\\1" name ${script})
  set(command ${python})
  if(script IN_LIST python_scripts)
    list(APPEND command ${python_variables})
  endif()
  add_checked_test(${name} ${command} ${RCHAN_PYTHON} -m pytest -q -rs --tb=short -p no:cacheprovider
                   ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  if(RCHAN_REQUIRE_LAUNCHERS AND name IN_LIST launcher_suites)
    set_property(TEST ${name} APPEND PROPERTY FAIL_REGULAR_EXPRESSION "[0-9]+ skipped")
  else()
    set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped in")
  endif()
endforeach()

# These examples check their own results.
foreach(name custom_format dict_channel local_vs_remote pipeline reduce shared_array)
  add_checked_test(examples/${name} ${name})
endforeach()
add_checked_test(examples/advection advection 70)
add_checked_test(examples/rbf rbf 700)
