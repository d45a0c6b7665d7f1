/* Reads and writes the header of a .npy file, of versions 1 to 3. */
#include "runtime/tensor/npy.h"

#include "base/arena.h"
#include "runtime/types.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"
#define DAMAGED(...) RUNTIME_FAIL(BERTH_ERROR_FILE, __VA_ARGS__)

enum {
    LONGEST_HEADER = 1 << 16,
    HEADER_ALIGNMENT = 64,
};

/* The first row for a type is how it is written. */
static const struct {
    const char *code;
    berth_type type;
} codes[] = {
    {"b1", BERTH_BOOL}, {"u1", BERTH_U8},  {"i4", BERTH_I32}, {"i8", BERTH_I64}, {"f2", BERTH_F16}, {"f4", BERTH_F32},
    {"f8", BERTH_F64},  {"i1", BERTH_I32}, {"i2", BERTH_I32}, {"u2", BERTH_I32}, {"u4", BERTH_I64}, {"u8", BERTH_I64},
};

static const char *skip_space(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* What follows the key and its colon, or NULL. */
static const char *value_of(const char *text, const char *key)
{
    for (const char *found = strstr(text, key); found; found = strstr(found + 1, key)) {
        const char *end = found + strlen(key);
        if (found > text && (*end == '\'' || *end == '"') && found[-1] == *end && *skip_space(end + 1) == ':')
            return skip_space(skip_space(end + 1) + 1);
    }
    return NULL;
}

static berth_status read_type(const char *text, struct npy_header *header)
{
    if (*text != '\'' && *text != '"')
        return DAMAGED("it holds records, and not numbers: save each field by itself");
    const char *code = text + 1 + (text[1] && strchr("<>|=", text[1]));
    size_t length = strcspn(code, "'\"");
    for (size_t i = 0; i < COUNT(codes); i++) {
        if (length == 2 && strncmp(code, codes[i].code, 2) == 0) {
            header->type = codes[i].type;
            header->kind = code[0];
            header->element_size = (size_t)(code[1] - '0');
            header->swapped = text[1] == '>';
            return BERTH_OK;
        }
    }
    size_t shown = strspn(code, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789[]");
    return DAMAGED("its type, '%.*s', is not a bool, an integer or a float of up to 8 bytes",
                   shown < 16 ? (int)shown : 16, code);
}

static berth_status read_shape(const char *text, berth_shape *shape)
{
    if (*text != '(')
        return DAMAGED("its shape is not a tuple");
    for (text = skip_space(text + 1); *text != ')'; shape->rank++) {
        if (shape->rank == BERTH_MAX_RANK)
            return DAMAGED("it has more than %d axes", BERTH_MAX_RANK);
        char *end;
        errno = 0;
        shape->lengths[shape->rank] = strtoll(text, &end, 10);
        if (end == text || errno)
            return DAMAGED("its shape is not a tuple of lengths");
        /* Python 2 wrote an L after each. */
        text = skip_space(end + (*end == 'L'));
        if (*text != ',' && *text != ')')
            return DAMAGED("its shape is not a tuple of lengths");
        text = skip_space(text + (*text == ','));
    }
    return BERTH_OK;
}

static berth_status read_dict(const char *text, struct npy_header *header)
{
    const char *type = value_of(text, "descr"), *order = value_of(text, "fortran_order"),
               *shape = value_of(text, "shape");
    if (!type || !order || !shape)
        return DAMAGED("its header lacks descr, fortran_order or shape");
    header->by_columns = strncmp(order, "True", 4) == 0;
    if (!header->by_columns && strncmp(order, "False", 5) != 0)
        return DAMAGED("its fortran_order is neither True nor False");
    TRY(read_type(type, header));
    return read_shape(shape, &header->shape);
}

berth_status npy_read_header(FILE *file, struct npy_header *header)
{
    unsigned char start[8] = "", length_bytes[4] = "";
    *header = (struct npy_header){0};
    size_t found = fread(start, 1, sizeof(start), file);
    if (ferror(file))
        return DAMAGED("%s", strerror(errno));
    if (memcmp(start, "PK", 2) == 0)
        return DAMAGED("it is a zip archive, as an .npz is: unzip it, and load one of its .npy files");
    if (found < sizeof(start) || memcmp(start, MAGIC, strlen(MAGIC)) != 0)
        return DAMAGED(found ? "it is not a .npy file" : "it is empty");
    if (start[6] < 1 || start[6] > 3)
        return DAMAGED("it is of version %d, and versions 1 to 3 are known", start[6]);
    if (fread(length_bytes, start[6] == 1 ? 2 : 4, 1, file) != 1)
        return DAMAGED("its header is cut short");
    uint32_t length;
    memcpy(&length, length_bytes, sizeof(length));
    if (length > LONGEST_HEADER)
        return DAMAGED("its header is longer than %d bytes", LONGEST_HEADER);
    char *text = calloc(1, (size_t)length + 1);
    if (!text)
        return NO_HOST_MEMORY("its header");
    berth_status status =
        fread(text, 1, length, file) == length ? read_dict(text, header) : DAMAGED("its header is cut short");
    free(text);
    return status;
}

void npy_write_header(FILE *file, berth_type type, const berth_shape *shape)
{
    size_t row = 0;
    while (row + 1 < COUNT(codes) && codes[row].type != type)
        row++;
    char text[512];
    int length = snprintf(text, sizeof(text), "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                          type_size(type) == 1 ? '|' : '<', codes[row].code);
    for (int axis = 0; axis < shape->rank; axis++)
        length += snprintf(text + length, sizeof(text) - (size_t)length, "%s%" PRId64, axis ? ", " : "",
                           shape->lengths[axis]);
    length += snprintf(text + length, sizeof(text) - (size_t)length, "%s), }", shape->rank == 1 ? "," : "");
    int before = (int)strlen(MAGIC) + 4,
        padded = (before + length + HEADER_ALIGNMENT) / HEADER_ALIGNMENT * HEADER_ALIGNMENT - before;
    fprintf(file, "%s%c%c%c%c%-*s\n", MAGIC, 1, 0, padded % 256, padded / 256, padded - 1, text);
}
