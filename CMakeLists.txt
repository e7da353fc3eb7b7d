# cmake-js takes its headers from npm only when it finds this file beside package.json. The build is in native/.
cmake_minimum_required(VERSION 3.16)
project(steadyframe_addon LANGUAGES CXX)
add_subdirectory(native)
