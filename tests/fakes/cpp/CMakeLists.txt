# The examples, and the TensorRT one again on the fake headers here.
cmake_minimum_required(VERSION 3.18)
project(fakes CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
add_subdirectory(../../../cpp_examples examples)

add_executable(count_fake_tensorrt ../../../cpp_examples/tensorrt.cpp)
target_include_directories(count_fake_tensorrt PRIVATE . ${ONNXRUNTIME_INCLUDE})
target_link_libraries(count_fake_tensorrt PRIVATE shared ${ONNXRUNTIME_LIBRARY})
target_link_directories(count_fake_tensorrt PRIVATE $<TARGET_PROPERTY:count_onnxruntime,LINK_DIRECTORIES>)
