add_executable(jobs jobs.c)
target_link_libraries(jobs PRIVATE rchan::rchan)

add_executable(load_tiles load_tiles.c)
target_link_libraries(load_tiles PRIVATE rchan::rchan)
if(CMAKE_CUDA_COMPILER_LOADED)
  target_sources(load_tiles PRIVATE load_tiles.cu)
  target_compile_definitions(load_tiles PRIVATE WITH_CUDA)
endif()
