ncclstress_library(ncclstress_results
  figures.cpp machine.cpp plan.cpp records.cpp statistics.cpp writer.cpp)
target_link_libraries(ncclstress_results PUBLIC ncclstress_common)
