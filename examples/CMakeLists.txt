foreach(name advection custom_format dict_channel jobs load_tiles local_vs_remote pipeline
             quadrature queue_worker rbf reduce shared_array stuck)
  add_executable(${name} ${name}.c)
  target_link_libraries(${name} PRIVATE rchan::rchan m)
endforeach()

# The compiler vectorises the inner loops of these two examples only with these flags.
target_compile_options(advection PRIVATE -O3)
target_compile_options(rbf PRIVATE -O3 -fno-math-errno)
target_sources(rbf PRIVATE plot.c)

if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(load_tiles PRIVATE load_tiles.cu)
  target_compile_definitions(load_tiles PRIVATE WITH_CUDA)
endif()

add_executable(numa numa/main.c numa/measure.c numa/model.c)
add_executable(directory directory/cache.c directory/home.c directory/machine.c directory/main.c
                         directory/network.c)
target_link_libraries(numa PRIVATE rchan::rchan)
target_link_libraries(directory PRIVATE rchan::rchan)

# Lesson 5 is missing here because it links with the simulator: tests/sim/CMakeLists.txt builds it.
foreach(name 1_call 2_proxy 3_jobs 4_reference 6_death 7_load 8_cycle 9_slow_or_dead)
  string(SUBSTRING ${name} 0 1 number)
  add_executable(lesson${number} lessons/${name}.c)
  target_link_libraries(lesson${number} PRIVATE rchan::rchan)
endforeach()
