pkg_check_modules(RTSP_SERVER REQUIRED IMPORTED_TARGET gstreamer-rtsp-server-1.0 gstreamer-app-1.0)
add_executable(rtsp_server rtsp_server.cpp)
target_link_libraries(rtsp_server PkgConfig::RTSP_SERVER)
