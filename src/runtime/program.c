/* The names of operations and types. */
#include "runtime/program.h"

const char *operation_name(enum operation operation)
{
#define X(NAME, name, inputs) name,
    static const char *const names[] = {OPERATIONS(X)};
#undef X
    return names[operation];
}

const char *berth_type_name(berth_type type)
{
    static const char *const names[] = {"", "bool", "u8", "i32", "i64", "f16", "bf16", "f32", "f64"};
    return (unsigned)type <= TYPE_LAST ? names[type] : "";
}

size_t berth_type_size(berth_type type)
{
    return (unsigned)type <= TYPE_LAST ? type_size(type) : 0;
}
