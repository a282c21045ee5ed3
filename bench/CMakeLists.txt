add_executable(ready_load ready_load.c)
target_include_directories(ready_load PRIVATE ..)
target_link_libraries(ready_load PRIVATE rchan)
set_target_properties(ready_load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

foreach(name speed waste)
  add_executable(bench_${name} workloads/${name}.c workloads/workloads.c)
  target_include_directories(bench_${name} PRIVATE ..)
  target_link_libraries(bench_${name} PRIVATE rchan Threads::Threads m)
endforeach()

add_executable(delay_line delay_line.c)

# The peers check their results with assert.
add_executable(zmq_floor EXCLUDE_FROM_ALL peers/zmq_floor.c)
target_link_libraries(zmq_floor PRIVATE PkgConfig::ZMQ)
target_compile_options(zmq_floor PRIVATE -UNDEBUG)
add_custom_target(benchmarks DEPENDS ready_load bench_speed bench_waste delay_line zmq_floor)

pkg_check_modules(OPEN_MPI QUIET IMPORTED_TARGET ompi-c)
if(OPEN_MPI_FOUND)
  add_executable(mpi_peer EXCLUDE_FROM_ALL peers/mpi_peer.c)
  target_link_libraries(mpi_peer PRIVATE PkgConfig::OPEN_MPI)
  target_compile_options(mpi_peer PRIVATE -UNDEBUG)
  add_dependencies(benchmarks mpi_peer)
endif()
