# What the command and the Python binding both show of a load. It uses only the public API, and its
# symbols are hidden, so that neither of them exports these.

add_library(rchan_report STATIC describe.c progress.c size.c)
target_include_directories(rchan_report PUBLIC ..)
target_link_libraries(rchan_report PUBLIC rchan)
set_target_properties(rchan_report PROPERTIES C_VISIBILITY_PRESET hidden)
