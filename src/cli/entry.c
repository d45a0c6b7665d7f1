/* Starts berth where LD_LIBRARY_PATH or LD_PRELOAD would kill any other program.
 *
 * The executable names no interpreter, so the kernel jumps straight to berth_entry, with nothing relocated and no C
 * library. That hides the LD_* variables and executes the system's loader on the executable. The loader comes back to
 * berth_entry, which this time goes on to _start; main then gives the variables their names back, for the job.
 *
 * The first pass may use no library function, no global that holds a pointer, and no stack protector.
 */
#include "cli/entry.h"

#include "base/platform.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#define HIDDEN_INITIAL '#'

/* The loader of glibc 2.17 takes a position-independent program that it is given by name for a library, and so fills
 * the program's copies of libc's variables from themselves. Of those that berth uses, libc sets all but these later. */
static void restore_streams(void)
{
    if (stderr)
        return;
    stdin = *(FILE **)dlsym(RTLD_NEXT, "stdin");
    stdout = *(FILE **)dlsym(RTLD_NEXT, "stdout");
    stderr = *(FILE **)dlsym(RTLD_NEXT, "stderr");
}

void entry_restore(void)
{
    restore_streams();
    for (char **entry = environ; entry && *entry; entry++)
        if ((*entry)[0] == HIDDEN_INITIAL && strncmp(*entry + 1, "D_", 2) == 0)
            (*entry)[0] = 'L';
    prctl(PR_SET_NAME, "berth"); /* and not the loader's name */
}

#ifdef BERTH_OWN_ENTRY
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/syscall.h>

#define BARE __attribute__((no_sanitize("address", "undefined"), no_instrument_function))

/* The loader passes its clean-up function in a register that the kernel leaves at zero. */
#if defined(__x86_64__)
__asm__(".text\n.globl berth_entry\n.type berth_entry, @function\nberth_entry:\n"
        "    test %rdx, %rdx\n"
        "    jnz _start\n"
        "    mov %rsp, %rdi\n"
        "    call entry_restart\n");

BARE static long system_call(long number, long first, long second, long third, long fourth)
{
    register long r10 __asm__("r10") = fourth;
    __asm__ volatile("syscall" : "+a"(number) : "D"(first), "S"(second), "d"(third), "r"(r10) : "rcx", "r11", "memory");
    return number;
}
#else
__asm__(".text\n.globl berth_entry\n.type berth_entry, %function\nberth_entry:\n"
        "    cbz x0, 1f\n"
        "    b _start\n"
        "1:  mov x0, sp\n"
        "    bl entry_restart\n");

BARE static long system_call(long number, long first, long second, long third, long fourth)
{
    register long x8 __asm__("x8") = number, x0 __asm__("x0") = first, x1 __asm__("x1") = second;
    register long x2 __asm__("x2") = third, x3 __asm__("x3") = fourth;
    __asm__ volatile("svc 0" : "+r"(x0) : "r"(x8), "r"(x1), "r"(x2), "r"(x3) : "memory");
    return x0;
}
#endif

/* Nsight Compute follows processes through a library that it preloads, and a job that is forked unseen waits for ever.
 */
BARE static int is_followed(char **variables)
{
    static const char name[] = "NVIDIA-PROCESS-TRACKING-CONFIGURATION=";
    for (; *variables; variables++) {
        size_t same = 0;
        while (name[same] && (*variables)[same] == name[same])
            same++;
        if (!name[same])
            return 1;
    }
    return 0;
}

/* `stack` holds argc, argv, the environment and the auxiliary vector. */
void entry_restart(char **stack);
BARE __attribute__((used)) void entry_restart(char **stack)
{
    static const char loader[] = SYSTEM_LOADER, complaint[] = "berth: cannot start " SYSTEM_LOADER "\n";
    static char own_path[PATH_MAX];
    char **variables = stack + (long)stack[0] + 2, **end = variables;
    for (int hides = !is_followed(variables); *end; end++)
        if (hides && (*end)[0] == 'L' && (*end)[1] == 'D' && (*end)[2] == '_')
            (*end)[0] = HIDDEN_INITIAL;

    char *path = own_path;
    if (system_call(SYS_readlinkat, AT_FDCWD, (long)"/proc/self/exe", (long)own_path, sizeof(own_path) - 1) <= 0 ||
        system_call(SYS_faccessat, AT_FDCWD, (long)own_path, F_OK, 0) != 0)
        for (char **entry = end + 1; entry[0]; entry += 2)
            path = (long)entry[0] == AT_EXECFN ? entry[1] : path;
    if (stack[0]) {
        stack[0] = (char *)loader; /* argc's place takes the one more argument */
        stack[1] = path;
        system_call(SYS_execve, (long)loader, (long)stack, (long)variables, 0);
    }
    system_call(SYS_write, STDERR_FILENO, (long)complaint, sizeof(complaint) - 1, 0);
    system_call(SYS_exit_group, 1, 0, 0, 0);
}
#endif
