/* Tells a kernel from other jobs, and speaks through it. */
#include "launch/notebook.h"

/* An editor runs cells of its own first, outside the history, and shows nothing of them. The namespace is not the
 * user's. */
static const char show_notice[] = "--IPKernelApp.code_to_run=exec('''\n"
                                  "import os, sys\n"
                                  "notice = os.environ.pop('" NOTICE_VARIABLE "')\n"
                                  "def show(cell=None):\n"
                                  "    if getattr(cell, 'store_history', True):\n"
                                  "        events.unregister('pre_run_cell', show)\n"
                                  "        print(notice, file=sys.stderr, flush=True)\n"
                                  "events.register('pre_run_cell', show)\n"
                                  "''', {'events': get_ipython().events})";

bool command_is_kernel(strings command)
{
    for (size_t i = 1; i + 1 < command.count; i++)
        if (text_is(command.items[i], "-m"))
            return text_matches(command.items[i + 1], "ipykernel_launcher ipykernel") &&
                   !strings_have(strings_from(command, i + 2), "install");
    return false;
}

strings kernel_with_notice(struct arena *arena, strings command)
{
    strings longer = {0};
    strings_append(arena, &longer, command);
    PUSH(arena, longer, show_notice);
    return longer;
}
