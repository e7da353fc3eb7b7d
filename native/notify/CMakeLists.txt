# An addon of its own that links nothing, so the daemon can talk to systemd even where the vision addon does not load.
if(CMAKE_JS_INC)
  add_library(steadyframe_notify MODULE notify.cpp)
  set_target_properties(steadyframe_notify PROPERTIES PREFIX "" SUFFIX ".node")
  target_include_directories(steadyframe_notify SYSTEM PRIVATE ${CMAKE_JS_INC})
  target_compile_definitions(steadyframe_notify PRIVATE NAPI_VERSION=9)
  target_link_libraries(steadyframe_notify PRIVATE -Wl,--as-needed)
endif()
