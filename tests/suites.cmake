# How CTest runs a suite: its environment, its place in the order, and the links that it needs.
# A new suite need not be listed here. By default CI runs it on both links, in every build.

# These suites never start rchan, so the choice of link cannot matter to them. They run with a
# value of RCHAN_LINK that rchan_init refuses, so a test that does start rchan fails.
set(suites_without_link
    api/files api/tables api/values cli/api_reference cli/bench cli/help cli/simulation cli/write
    internal/convert
    internal/control_groups internal/core internal/host_lists internal/link internal/parse
    internal/buffer internal/reader internal/ring internal/table internal/threadpool)

# These suites test how files are found and parsed, which does not depend on the link. They run on
# both links in the plain build, and on one under each sanitizer. The suites that test how a load
# moves its data, such as cli/load and cli/io, are not among them.
set(format_suites
    cli/archives cli/attributes cli/discovery cli/formats cli/hdf5 cli/members cli/model_folders
    cli/npy cli/raw cli/safetensors_header cli/tables cli/virtual_datasets python/real_checkpoints
    python/astype python/columns python/load_tables)

# These suites test the package with other Python libraries, which are slow to import under a
# sanitizer. They run once, in the plain build.
set(python_library_suites python/joblib python/notebook python/table_libraries)

# These suites start real daemons, and are skipped without root.
set(launcher_suites cli/slurm cli/ssh)

# The longest suites start first, in this order, so that none of them runs alone at the end.
set(long_suites
    cli/ssh internal/allocation cli/load cli/faults hosts/faults cli/simulation python/programs
    hosts/floods api/faults hosts/silence api/silence python/real_checkpoints cli/run cli/guests
    cli/overload cli/slots cli/tutorial cli/slurm api/limits cli/tables cli/io api/scale api/floods)

# These suites mostly wait for timeouts. Each takes one of CTest's slots, and any other takes two.
set(waiting_suites
    api/faults api/hosts api/pipelined api/silence cli/guests cli/run cli/slurm cli/ssh
    api/pipelined_leaving api/pipelined_refusals api/pmap_retries hosts/pipelined
    hosts/pipelined_leaving hosts/pipelined_refusals hosts/silence cli/slots)

set(asan_options detect_stack_use_after_return=1)
set(suite_environment
    ASAN_OPTIONS=${asan_options}
    TSAN_OPTIONS=suppressions=${CMAKE_CURRENT_SOURCE_DIR}/support/tsan.supp:atexit_sleep_ms=0
    RCHAN_BUILD=${PROJECT_BINARY_DIR}
    RCHAN_SANITIZE=${RCHAN_SANITIZE}
    PYTHONDONTWRITEBYTECODE=1
    PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
    OPENBLAS_NUM_THREADS=1) # or else each import of NumPy starts threads, which spin for a while

# Arrow's own allocator hides from a sanitizer that memory was freed and given out again.
if(RCHAN_SANITIZE)
  list(APPEND suite_environment ARROW_DEFAULT_MEMORY_POOL=system)
endif()

# Adds a suite that also fails if its output has a sanitizer's report. Such a report can come from a
# worker, whose exit status no test sees. CI leaves suites labelled one_link out of its second run.
function(add_checked_test name)
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${suite_environment}"
                                          FAIL_REGULAR_EXPRESSION "Sanitizer;runtime error")

  if(name IN_LIST suites_without_link)
    set_property(TEST ${name} APPEND PROPERTY ENVIRONMENT RCHAN_LINK=none)
    set_property(TEST ${name} PROPERTY LABELS one_link)
  endif()

  # Between hosts the link is always ZeroMQ, so the sanitizers see it in the first run.
  if(RCHAN_SANITIZE AND (name MATCHES ^hosts/ OR name IN_LIST launcher_suites
                         OR name IN_LIST format_suites))
    set_property(TEST ${name} PROPERTY LABELS one_link)
  endif()

  # These suites test the inputs and the output of `rchan map`, in a process with no workers.
  if(name STREQUAL cli/map OR name STREQUAL cli/gnu_parallel)
    set_property(TEST ${name} PROPERTY LABELS one_link)
  endif()

  if(name IN_LIST python_library_suites OR name STREQUAL python/executor_interface)
    set_property(TEST ${name} PROPERTY LABELS one_link)
  endif()
  if(RCHAN_SANITIZE AND name IN_LIST python_library_suites)
    set_property(TEST ${name} PROPERTY DISABLED ON)
  endif()

  if(NOT name IN_LIST waiting_suites)
    set_property(TEST ${name} PROPERTY PROCESSORS 2)
  endif()

  list(FIND long_suites ${name} place)
  if(place GREATER_EQUAL 0)
    math(EXPR cost "1000 - ${place}")
    set_property(TEST ${name} PROPERTY COST ${cost})
  endif()
endfunction()
