/* Adds two vectors on a GPU, or on the CPU where there is none.
 *
 *   cc vector_add.c $(pkg-config --cflags --libs berth) -o vector_add
 */
#include <berth.h>
#include <stdio.h>

#define COUNT 1000000

static float a[COUNT], b[COUNT], sum[COUNT];

static berth_status add(void *unused)
{
    (void)unused;
    printf("adding %d numbers on %s\n", COUNT, berth_context_place(berth_current()));
    berth_tensor x = berth_from(BERTH_F32, BERTH_SHAPE(COUNT), a);
    berth_tensor y = berth_from(BERTH_F32, BERTH_SHAPE(COUNT), b);
    /* If any step failed, this says which. The tensors are freed when the function returns. */
    return berth_read(berth_add(x, y), BERTH_F32, sum, COUNT);
}

int main(void)
{
    for (int i = 0; i < COUNT; i++) {
        a[i] = (float)i;
        b[i] = 2 * (float)i;
    }
    berth_pool pool = berth_pool_new(NULL);
    if (berth_execute(pool, add, NULL) != BERTH_OK) {
        fprintf(stderr, "vector_add: %s\n", berth_last_error());
        return 1;
    }
    berth_pool_free(pool);

    int wrong = 0;
    for (int i = 0; i < COUNT; i++)
        wrong += sum[i] != a[i] + b[i];
    printf("%.0f + %.0f = %.0f, and %d of the sums are wrong\n", a[COUNT - 1], b[COUNT - 1], sum[COUNT - 1], wrong);
    return wrong != 0;
}
