# The libraries that replace NVIDIA's.
include(${PROJECT_SOURCE_DIR}/cmake/Libraries.cmake)

# NVIDIA's headers for them. tools/setup.sh fetches those that the toolkit lacks.
add_library(heddle_library_headers INTERFACE)
target_include_directories(heddle_library_headers SYSTEM INTERFACE
  ${CUDAToolkit_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR}/.deps/headers)
target_compile_options(heddle_library_headers INTERFACE -Wno-deprecated-declarations)

heddle_sources(sources common)
add_library(heddle_library_support STATIC ${sources})
target_link_libraries(heddle_library_support PUBLIC heddle heddle_library_headers heddle_onednn)
# A loop of simd.h that calls the C library stays scalar, which is no fault.
target_compile_options(heddle_library_support PUBLIC -Wno-pass-failed)

add_subdirectory(openblas)
heddle_library(blas heddle_openblas)
# The legacy API calls its successors by their exported names.
target_link_options(heddle_blas PRIVATE LINKER:-Bsymbolic-functions)
find_path(HEDDLE_EIGEN Eigen/SparseLU PATH_SUFFIXES eigen3 REQUIRED)
heddle_library(solver heddle_openblas)
target_include_directories(heddle_solver SYSTEM PRIVATE ${HEDDLE_EIGEN})

find_path(HEDDLE_DUCC ducc0/fft/fft1d_impl.h
  HINTS ${PROJECT_SOURCE_DIR}/.deps/ducc ENV HEDDLE_DUCC REQUIRED)
heddle_library(fft heddle_base)
heddle_wider_copies(heddle_fft fft/lines.cpp)
target_include_directories(heddle_fft SYSTEM PRIVATE ${HEDDLE_DUCC})
# Each of ducc's files starts with its notice.
file(READ ${HEDDLE_DUCC}/ducc0/fft/fft1d_impl.h notice LIMIT 3000)
string(REGEX MATCH "^.*SUCH DAMAGE\\." notice "${notice}")
file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/third-party/ducc.txt CONTENT "${notice}\n" @ONLY)

heddle_library(dnn heddle_openblas)
target_compile_options(heddle_dnn PRIVATE -fno-math-errno)

heddle_library(rand Boost::boost)

heddle_library(nvml heddle_base)

heddle_library(sparse)
# A GPU's complex products do not look for infinities either.
target_compile_options(heddle_sparse PRIVATE -fcomplex-arithmetic=improved)

heddle_library(nccl heddle_base)

foreach(library blas dnn nccl solver sparse)
  heddle_precompile(heddle_${library})
endforeach()

include(${PROJECT_SOURCE_DIR}/cmake/Cupti.cmake)
heddle_library(cupti heddle_cupti_headers)

# Tells loader/libraries.cpp what replaces each of NVIDIA's files.
get_directory_property(rows HEDDLE_REPLACEMENTS)
list(REMOVE_DUPLICATES rows)
list(JOIN rows "" rows)
file(CONFIGURE OUTPUT generated/heddle_replacements.inc CONTENT "${rows}")
set_property(SOURCE ../loader/libraries.cpp TARGET_DIRECTORY heddle
  PROPERTY INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR}/generated)

add_subdirectory(${PROJECT_SOURCE_DIR}/tools/smi ${PROJECT_BINARY_DIR}/tools/smi)
