/* A .npy file, through the public calls. What loads must be computed with, saved, and loaded again unchanged. */
#include "../fuzz.h"

#include <berth.h>

static berth_status load(void *argument)
{
    struct input input = *(struct input *)argument;
    berth_tensor tensor = berth_load(fuzz_file(input, "input.npy"));
    if (berth_check(tensor) != BERTH_OK) {
        REQUIRE(text_has(berth_last_error(), "cannot read input.npy: "));
        return BERTH_OK;
    }
    int64_t count = berth_count(tensor);
    REQUIRE(count >= 0 && (size_t)count <= input.size);
    double *first = arena_alloc(input.arena, (size_t)count, sizeof(double));
    double *second = arena_alloc(input.arena, (size_t)count, sizeof(double));
    REQUIRE(berth_read(tensor, BERTH_F64, first, count) == BERTH_OK);
    REQUIRE(berth_save(tensor, "copy.npy") == BERTH_OK);
    REQUIRE(berth_read(berth_load("copy.npy"), BERTH_F64, second, count) == BERTH_OK);
    REQUIRE(memcmp(first, second, (size_t)count * sizeof(double)) == 0);
    return BERTH_OK;
}

void fuzz_npy(struct input input)
{
    static berth_pool pool;
    if (!pool.id)
        pool = berth_pool_new("backend=cpu threads=1 contexts=1 host-cache=0 device-cache=0");
    REQUIRE(berth_execute(pool, load, &input) == BERTH_OK);
}
