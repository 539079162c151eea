# What is loaded into a user's job. The build tree has the layout of an installation.

foreach(kind profiler tuner)
  set(plugin ncclstress-${kind})
  file(GLOB sources CONFIGURE_DEPENDS ${kind}/*.cpp)
  add_library(${plugin} MODULE ${sources})
  target_include_directories(${plugin} PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${plugin} PRIVATE
    ${warnings} -O2 -fno-exceptions -fno-rtti -fno-threadsafe-statics -U_GLIBCXX_ASSERTIONS)
  # It needs only libc. It stays loaded when NCCL closes it, because it keeps its file or its table.
  target_link_options(${plugin} PRIVATE
    -nodefaultlibs LINKER:--no-undefined LINKER:-z,nodelete
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/${kind}/exports.map)
  target_link_libraries(${plugin} PRIVATE c gcc Threads::Threads)
  set_target_properties(${plugin} PROPERTIES
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/ncclstress)
  install(TARGETS ${plugin} DESTINATION lib/ncclstress)
  add_dependencies(ncclstress ${plugin})
endforeach()
target_sources(ncclstress-tuner PRIVATE ${PROJECT_SOURCE_DIR}/protocol/tuner_table.cpp)

configure_file(python/sitecustomize.py
  ${PROJECT_BINARY_DIR}/lib/ncclstress/python/sitecustomize.py COPYONLY)
install(FILES python/sitecustomize.py DESTINATION lib/ncclstress/python)
