/* The state of the pretend driver: one plain file for each fact, read at every call, so a test can change it under a
 * running job. The folder is $PRETEND_DRIVER, else /run/pretend-driver. With no files at all there is one healthy H100.
 *
 *   cards                      how many; cardN/ counts in PCI order
 *   module                     the kernel module's version, or "none". Without this file no device node is needed.
 *   wsl                        1: the device is /dev/dxg
 *   fault.CALL                 what that call does instead of its work: a result code, "hang" or "crash"
 *   calls                      where it exists, the driver adds "PID CALL" for each call that starts something
 *   hang_at                    N: each process hangs in its Nth call of either library, and adds "PID N CALL" for
 *                              every call to `entries`. A process reads it once.
 *   cardN/name, uuid, bus, minor, sm, brand, memory, used, reserved (bytes), load, temperature, power, power_limit,
 *         compute_mode, link_generation, link_generation_max, link_width, link_width_max, sm_clock, sm_clock_max,
 *         memory_clock, memory_clock_max (MHz), bus_width (bits), multiprocessors, throttle (NVML's bit mask)
 *                              a reading of "unsupported" makes NVML answer Not Supported
 *   cardN/lost                 1: it fell off the bus; above that, the error with which NVML refuses it
 *   cardN/nvlink, pcie_switch  cards with the same number, other than 0, are joined by that
 *   cardN/numa_node
 *   cardN/slices               how many MIG slices; 0 is MIG off
 *   cardN/processes, graphics  lines of "PID BYTES", listed whether or not they exist here
 *   cardN/contexts             a process with a context locks the byte at its pid here, and is listed
 */
#ifndef PRETEND_STATE_H
#define PRETEND_STATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Marks a function of NVIDIA's interface. The rest of a library stays hidden. */
#define PRETEND_API __attribute__((visibility("default")))

enum {
    PRETEND_DRIVER = -1, /* in place of a card: a fact about the whole driver */
    PRETEND_MAX_CARDS = 64,
    PRETEND_MAX_PROCESSES = 256,
    PRETEND_TEXT_SIZE = 96,
};

struct pretend_process {
    unsigned pid;
    uint64_t memory;
};

/* This library's version. An installer makes another release by replacing these bytes in a copy. */
extern char pretend_version[];

/* The fact's first line, or its healthy default. False where it has neither. */
bool pretend_text(int card, const char *key, char text[PRETEND_TEXT_SIZE]);
/* 0 where the fact is absent or not a number. */
int64_t pretend_number(int card, const char *key);
bool pretend_is(int card, const char *key, const char *value);
void pretend_slice_uuid(int card, int slice, char text[PRETEND_TEXT_SIZE]);
size_t pretend_processes(int card, bool graphics, struct pretend_process processes[PRETEND_MAX_PROCESSES]);
/* Used memory: the `used` fact and what the processes hold. */
uint64_t pretend_used_memory(int card);
void pretend_add_context(int card);

/* Hangs if `hang_at` names this call. */
void pretend_count(const char *call);
/* Logs the call, then acts on its fault file: the code to return (0 for none), unless it hangs or crashes. */
int pretend_enter(const char *call);
/* 0, or the errno from opening /dev/NAME. */
int pretend_open_node(const char *name);
int pretend_open_card(int card);
/* Negative, 0 or positive as this library is older than the kernel module, its match, or newer. */
int pretend_compare_with_module(void);

/* From cuda.c, for the compute half of libcuda. Each *_result is a CUresult. */
int pretend_init_result(void);        /* 3 before a successful cuInit */
int pretend_card_of(int device);      /* the card behind a CUdevice under the mask, or -1 */
int pretend_context_result(int card); /* obeys the compute mode, and lists this process in NVML */
int pretend_jit_result(void);         /* whether PTX can be compiled: 0, 221 or 223 */
int pretend_shared_limit(int card);   /* the most shared memory that a block can ask for */
bool pretend_forked(void);            /* whether cuInit was called before a fork that made this process */
/* From cuda_context.c. Counts the call, and fails it if that is due: see controls.h. */
int pretend_planned_result(const char *call);

#endif
