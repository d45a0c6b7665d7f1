/* write_product_ptx DIR [all]: writes the product's kernels as DIR/TARGET-TILE-TYPE-FORM.ptx, for ptxas to judge.
 * Without `all`, each engine gives only its smallest tile. */
#include "runtime/gpu/product/kernels.h"
#include "runtime/gpu/ptx.h"

#include <stdio.h>
#include <stdlib.h>

/* In place of a tile. */
enum {
    DIRECT = 100,
    ADD,
    PACK,
};

static const struct card cards[] = {
    {35, 7050, 1, 48 << 10, false},  {70, 10010, 1, 96 << 10, false},  {75, 10020, 1, 64 << 10, false},
    {80, 11000, 1, 163 << 10, true}, {90, 12000, 1, 227 << 10, false},
};

static bool save(const char *folder, struct kernel kernel, int tile, berth_type type, int form)
{
    char *path = NULL, *text = NULL;
    if (ptx_write_kernel(&kernel, &text) != BERTH_OK) {
        fprintf(stderr, "%s\n", berth_last_error());
        return false;
    }
    if (asprintf(&path, "%s/%d-%d-%d-%d.ptx", folder, kernel.target, tile, type, form) < 0)
        path = NULL;
    FILE *file = path ? fopen(path, "we") : NULL;
    bool saved = file && fputs(text, file) >= 0;
    if (file && fclose(file) != 0)
        saved = false;
    if (!saved)
        perror(folder);
    free(path);
    free(text);
    return saved;
}

static bool save_tile(const char *folder, const struct card *card, int tile, berth_type type, bool all)
{
    for (int form = 0; form < 8; form += all ? 1 : 7) {
        int64_t leading = form < 4 ? 8 : 9;
        struct product work = {
            type, 1, 8, 8, 8, {NULL, form & 1, leading}, {NULL, form & 2, leading}, {NULL, false, leading}};
        struct plan plan;
        plan_begin(&plan, &work);
        if (tile == DIRECT)
            plan_direct(&plan, card, &work, form < 4 ? 1 : WARP, 1);
        else if (!plan_tile(&plan, card, &work, tile, 1))
            continue;
        if (!save(folder, (tile == DIRECT ? direct_kernel : tile_kernel)(&plan.variant), tile, type, form))
            return false;
    }
    return true;
}

static bool is_smallest(const struct tile *tile, berth_type type)
{
    for (const struct tile *other = product_tiles; other < product_tiles + product_tile_count; other++)
        if (other->engine == tile->engine && other->types >> type & 1 && other->step_time < tile->step_time)
            return false;
    return true;
}

int main(int count, char **arguments)
{
    if (count < 2) {
        fputs("usage: write_product_ptx DIR [all]\n", stderr);
        return 2;
    }
    bool saved = true, all = count > 2;
    for (berth_type type = BERTH_F16; type <= BERTH_F64; type++) {
        struct product_variant pass = {.type = type, .result_type = type, .lanes = type % 2 ? 1 : 16};
        saved &= save(arguments[1], add_kernel(&pass), ADD, type, 0);
        saved &= type == BERTH_F64 || save(arguments[1], pack_kernel(&pass), PACK, type, 0);
        saved &= save_tile(arguments[1], &cards[type % 2 ? 0 : 3], DIRECT, type, all);
        for (size_t card = 0; card < sizeof(cards) / sizeof(cards[0]); card++)
            for (int tile = 0; tile < product_tile_count; tile++)
                if (all || is_smallest(&product_tiles[tile], type))
                    saved &= save_tile(arguments[1], &cards[card], tile, type, all);
    }
    return !saved;
}
