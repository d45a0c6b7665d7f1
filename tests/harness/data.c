/* The values that operators are tried on. */
#include "array.h"

#include <math.h>

/* Each is used with both signs. */
/* clang-format off */
static const real landmarks[] = {
    0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 7, 10, 127, 128, 255, 256, 257,
    /* Where rounding goes wrong: just under a half, and ties in each floating type. */
    0x1.FFFFFEp-2, 0x1.FFFFFFFFFFFFFp-2, 0x1.01p0, 0x1.03p0, 0x1.002p0, 0x1.006p0, 0x1.002000001p0, 2049, 0x1p-25,
    0x1.8p-24, 0x1p23 + 1, 0x1p23 - 0.5, 0x1p24 + 1, 0x1p52 + 1, 0x1p53L + 1, 0x1p60L + 0x1p36L + 1,
    /* The ends of other types. */
    65504, 65519, 65520, 0x1p31 - 1, 0x1p31, 0x1p32, 0x1p32 + 1, 0x1p63, 0x1p64, 0x1.FFp127, 0x1p-149, 0x1p-150,
    /* Where the exponential overflows or underflows, and where sines are hardest to reduce. */
    88.5, 89, 103, 709.5, 710, 745, M_PI_2, M_PI, 1e22, 0x1.6AC5B262CA1FFp849, 0x1.F37C8Ap95,
};
/* clang-format on */

struct array *data_special(berth_type type)
{
    const struct type_facts *facts = &type_facts[type];
    struct array *x = array_new("data", type, BERTH_SHAPE(2 * COUNT(landmarks) + 16));
    real *next = x->values;
    for (int sign = 1; sign >= -1; sign -= 2) {
        for (int i = 0; i < COUNT(landmarks); i++)
            *next++ = number_cast(type, BERTH_F64, sign * landmarks[i]);
        if (!is_float(type)) {
            *next++ = sign > 0 ? facts->most - 1 : facts->least + 1;
            continue;
        }
        real normal = ldexpl(1, facts->least_exponent), tiny = number_ulp(type, 0), gap = number_ulp(type, 1);
        const real ends[] = {INFINITY, NAN, facts->most, normal, normal - tiny, tiny, 1 + gap, 1 - gap / 2};
        for (int i = 0; i < COUNT(ends); i++)
            *next++ = sign * ends[i];
    }
    /* Many landmarks are the same number of a narrow type. */
    int64_t kept = 0;
    for (const real *value = x->values; value < next; value++) {
        bool seen = false;
        for (int64_t i = 0; i < kept; i++)
            seen |= x->values[i] == *value && !signbit(x->values[i]) == !signbit(*value);
        if (!seen)
            x->values[kept++] = *value;
    }
    x->count = x->shape.lengths[0] = kept;
    return x;
}

struct array *data_every_half(berth_type type, int step)
{
    struct array *x = array_new("data", type, BERTH_SHAPE(UINT16_MAX / step + 1));
    for (int64_t i = 0; i < x->count; i++)
        x->values[i] = number_load(type, &(uint16_t){(uint16_t)(i * step)}, 0);
    return x;
}

static real draw_scaled(int least_exponent, int most_exponent)
{
    real fraction = draw_between(1, 2);
    real size = ldexpl(fraction, (int)draw(least_exponent, most_exponent));
    return draw(0, 1) ? size : -size;
}

static real draw_wild(berth_type type)
{
    const struct type_facts *facts = &type_facts[type];
    if (!is_float(type)) {
        uint64_t word = draw_word();
        return number_wrap(type, type == BERTH_BOOL ? word & 1 : (uint64_t)((int64_t)word >> draw(0, 63)));
    }
    real overflow = (facts->most_exponent + facts->digits) * M_LN2;
    switch (draw(0, 7)) {
    case 0:
        return draw_scaled(facts->least_exponent - facts->digits, facts->most_exponent);
    case 1:
        return draw_scaled(-facts->digits - 2, 40);
    case 2:
        return (draw(0, 3) ? 1 : -1) + draw_scaled(-facts->digits, -1);
    case 3:
        return draw_between(-overflow, overflow);
    case 4:
        return rintl(draw_scaled(0, 24)) * (acosl(0));
    case 5:
        return rintl(draw_scaled(0, 9)) / 2;
    default:
        return draw_scaled(-3, 3);
    }
}

static real draw_value(berth_type type, enum data data)
{
    if (data == DATA_WILD)
        return draw_wild(type);
    if (is_float(type) && data != DATA_WHOLE)
        return draw_between(data == DATA_POSITIVE ? 0.25 : -2, 2);
    real most = fminl(data == DATA_WHOLE ? 4 : 250, type_facts[type].most);
    return draw(data == DATA_POSITIVE || type_facts[type].least == 0 ? 0 : 1 - (int64_t)most, (int64_t)most);
}

struct array *data_new(berth_type type, berth_shape shape, enum data data)
{
    struct array *x = array_new("data", type, shape);
    for (int64_t i = 0; i < x->count; i++) {
        real value = draw_value(type, data);
        x->values[i] = is_float(type) ? number_round(type, value) : value;
    }
    return x;
}

struct array *data_spoil(struct array *x, int count)
{
    static const real spoilers[] = {NAN, INFINITY, -INFINITY};
    for (int i = 0; i < count && x->count > 0 && is_float(x->type); i++) {
        int64_t place = draw(0, x->count - 1);
        x->values[place] = DRAW_FROM(spoilers);
    }
    return x;
}

berth_shape draw_shape(int rank, int64_t most)
{
    static const int lengths[] = {1, 2, 2, 3, 3, 4, 5, 7, 8, 9, 16, 17, 31, 32, 33, 64, 65, 100, 128, 257};
    berth_shape shape = {rank};
    for (int axis = 0; axis < rank; axis++)
        shape.lengths[axis] = DRAW_FROM(lengths);
    for (double count = (double)most + 1; count > (double)most;) {
        count = 1;
        int longest = 0;
        for (int axis = 0; axis < rank; axis++) {
            count *= (double)shape.lengths[axis];
            longest = shape.lengths[axis] > shape.lengths[longest] ? axis : longest;
        }
        if (count > (double)most)
            shape.lengths[longest] = (shape.lengths[longest] + 1) / 2;
    }
    return shape;
}

enum layout draw_layout(void)
{
    return (enum layout)draw(0, LAYOUT_COUNT - 1);
}
