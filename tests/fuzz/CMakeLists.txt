# The fuzzers link only if RCHAN_SANITIZE includes fuzzer-no-link. Every build defines their targets,
# so that clang-tidy has their compile commands.
function(add_fuzzer name)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL ${ARGN})
  target_link_libraries(fuzz_${name} PRIVATE rchan_objects)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endfunction()

add_custom_target(fuzzers)
add_fuzzer(frames frames.c explore.c)
add_fuzzer(values values.c explore.c)
add_fuzzer(hosts hosts.c)
add_fuzzer(cluster cluster.c)
foreach(format npy npz safetensors raw)
  add_fuzzer(${format} shard.c)
  target_compile_definitions(fuzz_${format} PRIVATE FORMAT="${format}")
endforeach()
