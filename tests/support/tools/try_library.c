/* Drives the search for libraries, and says what came of it.
 *
 *     try_library ways NAME           each way that is offered
 *     try_library open NAME PATTERN   the first way that opens, with the companions that match the pattern
 *     try_library cublas DRIVER SM    whether a cuBLAS starts
 *     try_library product TYPE FLAGS  the route of a 2 by 3 by 4 product; the flags are libraries, tf32 and wide
 */
#include "dynlib/cublas.h"
#include "dynlib/dynlib.h"
#include "dynlib/search.h"
#include "runtime/product.h"
#include "runtime/raw_buffer.h"

#include <stdio.h>
#include <stdlib.h>

static bool print_way(const char *way, void *user)
{
    (void)user;
    puts(way);
    return false;
}

static bool open_way(const char *way, void *pattern)
{
    struct error ignored;
    dynlib_load_beside(way, pattern);
    return dynlib_open(way, NULL, 0, NULL, &ignored) && puts(way) >= 0;
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

static bool start_cublas(int driver_version, int sm)
{
    struct cublas cublas;
    cublas_start(&cublas, driver_version, sm, NULL);
    bool started = cublas.handle != NULL;
    cublas_stop(&cublas);
    return started;
}

static bool multiply(berth_type type, const char *flags)
{
    struct device_options options = {.libraries = strstr(flags, "libraries"), .tf32 = strstr(flags, "tf32")};
    struct device *device = NULL;
    struct raw_buffer *buffer = NULL;
    berth_status status = device_open(&gpu_backend, 0, &options, &device);
    if (status == BERTH_OK)
        status = raw_buffer_new(device, MEMORY_DEVICE, 3 << 10, &buffer);
    for (int i = 0; i < 2 && status == BERTH_OK; i++) {
        char *at = buffer->address;
        struct product work = {type, 1, 2, 3, 4, {at, true, 5}, {at + 1024, false, 6}, {at + 2048, false, 7}};
        work.wide = strstr(flags, "wide");
        status = device->backend->product(device, &work);
    }
    puts(status == BERTH_OK ? device->route : berth_last_error());
    device_close(device);
    return status == BERTH_OK;
}

int main(int count, char **arguments)
{
    if (count == 3 && strcmp(arguments[1], "ways") == 0)
        return dynlib_search(arguments[2], print_way, NULL);
    if (count == 4 && strcmp(arguments[1], "open") == 0)
        return !dynlib_search(arguments[2], open_way, arguments[3]);
    if (count == 4 && strcmp(arguments[1], "cublas") == 0)
        return !start_cublas(number(arguments[2]), number(arguments[3]));
    if (count == 4 && strcmp(arguments[1], "product") == 0)
        return !multiply((berth_type)number(arguments[2]), arguments[3]);
    fputs("usage: try_library ways|open|cublas|product ...\n", stderr);
    return 2;
}
