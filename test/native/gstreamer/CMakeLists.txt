pkg_check_modules(RTSP_SERVER REQUIRED IMPORTED_TARGET gstreamer-rtsp-server-1.0 gstreamer-app-1.0)
add_executable(rtsp_server rtsp_server.cpp)
target_link_libraries(rtsp_server PkgConfig::RTSP_SERVER)

# In a folder of its own, for GST_PLUGIN_PATH.
add_library(gstnvidiastandins MODULE nvidia_argus.cpp nvidia_filters.cpp nvidia_plugin.cpp nvidia_pool.cpp)
set_target_properties(gstnvidiastandins PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test/nvidia)
target_link_libraries(gstnvidiastandins core PkgConfig::GSTREAMER)

add_library(gstcrashelements MODULE crash_element.cpp)
set_target_properties(gstcrashelements PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/test/crash)
target_link_libraries(gstcrashelements core PkgConfig::GSTREAMER)

# Beside the stand-in backend.
add_library(stand_in_nvmm MODULE nvmm_module.cpp)
set_target_properties(stand_in_nvmm PROPERTIES PREFIX "" OUTPUT_NAME steadyframe_nvmm)
target_link_libraries(stand_in_nvmm core)

add_executable(zero_copy_test ../check.cpp zero_copy_test.cpp)
target_link_libraries(zero_copy_test encode)

add_library(usb_camera MODULE usb_camera.cpp)
target_link_libraries(usb_camera ${CMAKE_DL_LIBS})
