/* A notebook's kernel as a job. What berth writes to stderr reaches only the Jupyter server's log. */
#ifndef BERTH_LAUNCH_NOTEBOOK_H
#define BERTH_LAUNCH_NOTEBOOK_H

#include "base/environment.h"

#define NOTICE_VARIABLE "BERTH_NOTICE"

bool command_is_kernel(strings command);
/* The same kernel, which shows the text of NOTICE_VARIABLE under the first cell that the user runs. */
strings kernel_with_notice(struct arena *arena, strings command);

#endif
