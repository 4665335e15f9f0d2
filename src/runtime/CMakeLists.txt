tercel_layer(runtime USES kernels passes plan SOURCES
  binding.cc executor.cc memory_map.cc program.cc weight_cache.cc workers.cc
  steps/binders.cc
  steps/reference.cc
)
target_link_libraries(tercel_runtime PRIVATE tercel_dep::pthreadpool Threads::Threads)
