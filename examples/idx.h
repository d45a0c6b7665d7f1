/* Reads the IDX files that MNIST and Fashion-MNIST come in, gzipped or not. */
#ifndef IDX_H
#define IDX_H

#include <berth.h>
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

struct idx {
    berth_shape shape;
    unsigned char *bytes; /* the caller frees them */
};

/* Two zeros, 8 for bytes, the rank, then each length in four bytes with the highest first. */
static inline const char *idx_parse(gzFile file, int rank, struct idx *idx)
{
    unsigned char word[4];
    if (gzread(file, word, 4) != 4 || memcmp(word, "\0\0\x08", 3) != 0 || word[3] != rank)
        return rank == 1 ? "it is not an IDX file of labels" : "it is not an IDX file of images";
    double size = 1;
    for (idx->shape.rank = 0; idx->shape.rank < rank; idx->shape.rank++) {
        if (gzread(file, word, 4) != 4)
            return "it is cut short";
        int64_t length = (int64_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        idx->shape.lengths[idx->shape.rank] = length;
        size *= (double)length;
    }
    if (size < 1 || size > 1e9 || !(idx->bytes = malloc((size_t)size)))
        return size < 1 ? "it is empty" : "it is too large";
    /* zlib checks the sum when it is asked for more than there is. */
    bool is_whole = gzread(file, idx->bytes, (unsigned)size) == (int)size && gzread(file, word, 1) == 0;
    return is_whole ? NULL : "it is cut short or damaged";
}

static inline berth_status idx_read(const char *folder, const char *name, int rank, struct idx *idx)
{
    char path[4200];
    snprintf(path, sizeof(path), "%s/%s", folder, name);
    gzFile file = gzopen(path, "rb");
    if (!file && errno == ENOENT) {
        snprintf(path, sizeof(path), "%s/%s.gz", folder, name);
        file = gzopen(path, "rb");
    }
    const char *trouble = file ? idx_parse(file, rank, idx) : strerror(errno);
    int fault = Z_OK;
    if (file) {
        gzerror(file, &fault);
        gzclose(file);
    }
    if (fault != Z_OK)
        trouble = fault == Z_ERRNO ? strerror(errno) : "it is cut short or damaged";
    return trouble ? berth_fail(BERTH_ERROR_FILE, "cannot read %s: %s", path, trouble) : BERTH_OK;
}

#endif
