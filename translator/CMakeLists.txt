# The GPU models and the machine's limits. Everything may use it, so it needs neither LLVM nor CUDA.
heddle_sources(sources base base/platform base/platform/${HEDDLE_FAMILY})
add_library(heddle_base STATIC ${sources})

# PTX text, indexed and parsed. Free of LLVM, so that loading a module does not load it.
heddle_sources(sources ptx)
add_library(heddle_ptx STATIC ${sources})
heddle_precompile(heddle_ptx)

# The dataflow machine's instruction set, which its simulator shares with the translator.
heddle_sources(sources dataflow/isa)
add_library(heddle_dataflow_isa STATIC ${sources})

heddle_sources(sources . analysis dataflow dataflow/blocks gangs gangs/plan gangs/regions
  gangs/widen instrument instrument/check instrument/debug ir lower optimise target
  target/${HEDDLE_FAMILY} threads)
add_library(heddle_translator STATIC ${sources})
target_link_libraries(heddle_translator PUBLIC heddle_ptx heddle_dataflow_isa heddle_llvm)
# Its time goes to LLVM's own libraries, so -O2 would only lengthen the build.
target_compile_options(heddle_translator PRIVATE -O1)
target_precompile_headers(heddle_translator PRIVATE precompiled.h)
