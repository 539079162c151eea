ncclstress_library(ncclstress_kernels host.cpp pattern.cpp)
target_compile_options(ncclstress_kernels PRIVATE -O3 -fno-strict-aliasing -fno-math-errno)

if(NCCLSTRESS_NCCL)
  add_library(ncclstress_cuda_kernels STATIC region.cu training.cu)
  target_link_libraries(ncclstress_cuda_kernels PUBLIC ncclstress_kernels CUDA::cudart_static)
  target_compile_options(ncclstress_cuda_kernels PRIVATE
    -Xcompiler=-Wall,-Wextra -Wno-deprecated-gpu-targets
    $<$<BOOL:${NCCLSTRESS_WERROR}>:-Werror=all-warnings>)
endif()
