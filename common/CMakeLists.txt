ncclstress_library(ncclstress_common descriptor.cpp text.cpp)
