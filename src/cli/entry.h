/* The second half of berth's start; entry.c tells the whole. */
#ifndef BERTH_CLI_ENTRY_H
#define BERTH_CLI_ENTRY_H

/* Gives back the LD_* variables that were hidden from berth's own loader, and mends what an old one got wrong. */
void entry_restore(void);

#endif
