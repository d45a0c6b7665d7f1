/* Uses libberth as a program would, for the tests of its files and reports.
 *
 *   library_user copy FROM TO [TYPE]    loads a .npy file and saves it, cast to the type of that number if one is given
 *   library_user report                 does a little of everything, and prints the statistics as JSON
 */
#include "berth.h"

#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static berth_status copy(void *arguments)
{
    char **words = arguments;
    berth_tensor tensor = berth_load(words[0]);
    return berth_save(words[2] ? berth_cast(tensor, (berth_type)strtol(words[2], NULL, 10)) : tensor, words[1]);
}

static berth_status report(void *unused)
{
    static float numbers[256];
    berth_tensor x = berth_from(BERTH_F32, BERTH_SHAPE(16, 16), numbers);
    for (int i = 0; i < 3; i++)
        berth_compute(berth_tanh(berth_add(berth_matmul(x, x), x)));
    berth_tensor images = berth_reshape(x, BERTH_SHAPE(1, 1, 16, 16));
    images = berth_conv2d(images, berth_slice(images, 3, 0, 3), NULL);
    berth_read(berth_max_pool2d(images, BERTH_WINDOW(.extent = {1, 2})), BERTH_F32, numbers, 7);
    char *text = berth_statistics(berth_current(), BERTH_JSON);
    fputs(text ? text : "", stdout);
    free(text);
    (void)unused;
    return berth_fail(BERTH_ERROR_PROGRAM, "stopping on purpose");
}

int main(int argc, char **argv)
{
    setlocale(LC_ALL, "");
    berth_pool pool = berth_pool_new(NULL);
    berth_status status =
        berth_execute(pool, argc > 3 && strcmp(argv[1], "copy") == 0 ? copy : report, (void *)(argv + 2));
    if (status != BERTH_OK)
        fprintf(stderr, "%s\n", berth_last_error());
    berth_pool_free(pool);
    return status;
}
