/* Finds the places in a line for bash where a program would run the input as code. */
#pragma once

#include <rchan/status.h>

/* Splits the line into its simple commands, and checks each as check_map_command does. The line's
 * only placeholder is {}. */
rchan_status check_shell_line(const char *line);
