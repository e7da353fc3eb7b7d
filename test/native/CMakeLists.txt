# Tests and stand-ins land in build/test.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test)

add_executable(core_test check.cpp boxes_test.cpp image_test.cpp)
target_link_libraries(core_test core)

if(TARGET cuda_path)
  add_executable(cuda_test check.cpp cuda_test.cpp)
  target_link_libraries(cuda_test cuda_path)
endif()

if(CMAKE_JS_INC)
  add_subdirectory(gstreamer)
endif()
