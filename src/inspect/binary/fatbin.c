/* Walks the containers of a fatbin section. fatbin.h has the layout. */
#include "inspect/binary/fatbin.h"

#include "base/file.h"
#include "base/limit.h"
#include "compat/libraries.h"

#include <unistd.h>

#define CONTAINER_MAGIC 0xba55ed50U
#define KIND_PTX 1
#define KIND_CUBIN 2
#define FLAG_LZ4 0x2000U
#define FLAG_ZSTD 0x8000U
#define FLAG_SUFFIX_A 0x100000U
#define FLAG_SUFFIX_F 0x200000U

#define MOST_IMAGES 128 /* kinds of them in one container */
#define MOST_SETS 1024
#define MOST_PADDING 65536
#define LARGEST_EMPTY_CUBIN 4096
/* More code than this is not searched for a runtime's version: it would cost more than all the rest. */
#define MOST_CODE_SEARCHED ((size_t)24 << 20)

struct container_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t size;
};

struct entry_header {
    uint16_t kind, unknown;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size, options;
    uint16_t version_minor, version_major;
    uint32_t sm, name_offset, name_length;
    uint64_t flags, reserved, unpacked_size;
};

/* The headers lie far apart. Reading each costs less than a page fault, and starts no read-ahead on a network. */
static bool read_at(int descriptor, uint64_t offset, uint64_t end, void *into, size_t size)
{
    return size <= end - offset && pread(descriptor, into, size, (off_t)offset) == (ssize_t)size;
}

static bool same_image(const struct image *left, const struct image *right)
{
    return left->is_ptx == right->is_ptx && left->is_zstd == right->is_zstd && left->suffix == right->suffix &&
           left->sm == right->sm && left->ptx_major == right->ptx_major && left->ptx_minor == right->ptx_minor;
}

static bool count_container(struct arena *arena, struct gpu_code *code, const struct image *images, size_t count,
                            bool relocatable)
{
    EACH (set, code->sets) {
        bool same = set->images.count == count && set->relocatable == relocatable;
        for (size_t i = 0; same && i < count; i++)
            same = same_image(&set->images.items[i], &images[i]);
        if (same) {
            set->containers++;
            return true;
        }
    }
    struct image_set set = {.containers = 1, .relocatable = relocatable};
    for (size_t i = 0; i < count; i++)
        PUSH(arena, set.images, images[i]);
    PUSH(arena, code->sets, set);
    if (code->sets.count > MOST_SETS)
        code->damage = text_format(arena, "has more than %d mixes of GPU code" THE_LIMIT, MOST_SETS);
    return !code->damage;
}

/* The device link, and a source file without kernels, give small cubins that have no section of code. */
static bool is_empty_cubin(int descriptor, const struct entry_header *entry, uint64_t payload)
{
    char cubin[LARGEST_EMPTY_CUBIN];
    size_t size = entry->payload_size;
    return entry->kind == KIND_CUBIN && !(entry->flags & (FLAG_LZ4 | FLAG_ZSTD)) && size > SELFMAG &&
           size <= sizeof(cubin) && read_at(descriptor, payload, payload + size, cubin, size) &&
           memcmp(cubin, ELFMAG, SELFMAG) == 0 && !memmem(cubin, size, ".text.", strlen(".text."));
}

/* `count` is left at 0 for a container without kernels. `images` has room for one more than there may be. */
static bool read_entries(int descriptor, uint64_t offset, uint64_t end, struct image *images, size_t *count)
{
    for (bool has_cubin = false; offset < end;) {
        struct entry_header entry;
        if (!read_at(descriptor, offset, end, &entry, sizeof(entry)) || entry.header_size < sizeof(entry) ||
            entry.header_size > end - offset || entry.payload_size > end - offset - entry.header_size)
            return false;
        if (!has_cubin && is_empty_cubin(descriptor, &entry, offset + entry.header_size)) {
            *count = 0;
            return true;
        }
        has_cubin |= entry.kind == KIND_CUBIN;
        offset += entry.header_size + entry.payload_size;
        if (entry.kind != KIND_PTX && entry.kind != KIND_CUBIN)
            continue;
        if (entry.sm > 9999)
            return false;
        bool is_ptx = entry.kind == KIND_PTX, known = false;
        struct image image = {
            .is_ptx = is_ptx,
            .is_zstd = entry.flags & FLAG_ZSTD,
            .suffix = (char)(entry.flags & FLAG_SUFFIX_A   ? 'a'
                             : entry.flags & FLAG_SUFFIX_F ? 'f'
                                                           : 0),
            .sm = (int)entry.sm,
            .ptx_major = is_ptx ? entry.version_major : 0,
            .ptx_minor = is_ptx ? entry.version_minor : 0,
        };
        for (size_t i = 0; i < *count; i++)
            known |= same_image(&images[i], &image);
        if (!known)
            images[(*count)++] = image;
        if (*count > MOST_IMAGES)
            return false;
    }
    return true;
}

static bool read_section(struct arena *arena, const struct elf *elf, int descriptor, const char *name,
                         struct gpu_code *code)
{
    const Elf64_Shdr *section = elf_section(elf, name);
    if (!section)
        return true;
    if (!elf_bytes(elf, section->sh_offset, section->sh_size, 1))
        return false;
    uint64_t offset = section->sh_offset, end = offset + section->sh_size, padding = 0;
    struct container_header container;
    while (read_at(descriptor, offset, end, &container, sizeof(container))) {
        if (!container.magic && (padding += 8) <= MOST_PADDING) {
            offset += 8;
            continue;
        }
        if (container.magic != CONTAINER_MAGIC || container.header_size < sizeof(container) ||
            container.header_size > end - offset || container.size > end - offset - container.header_size)
            return false;
        offset += container.header_size;
        struct image images[MOST_IMAGES + 1];
        size_t count = 0;
        bool is_sound = read_entries(descriptor, offset, offset + container.size, images, &count);
        if (count > MOST_IMAGES)
            code->damage =
                text_format(arena, "has more than %d kinds of GPU code for one source file" THE_LIMIT, MOST_IMAGES);
        if (!is_sound || (count && !count_container(arena, code, images, count, text_is(name, "__nv_relfatbin"))))
            return false;
        offset += container.size;
        padding = 0;
    }
    while (offset < end && !elf->bytes[end - 1])
        end--;
    return offset == end && (offset > section->sh_offset + padding || !section->sh_size);
}

/* The static runtime has no version string, but its cudaRuntimeGetVersion stores 1000 * major + 10 * minor and
 * returns 0. `stored_version` reads the four bytes before the rest of that code. */
#if defined(__x86_64__)
#define AFTER_VERSION "\0\0\x31\xc0\xc3" /* of mov dword [rdi], VERSION; xor eax, eax; ret */

static int stored_version(const unsigned char *code)
{
    return code[0] == 0xc7 && code[1] == 0x07 ? code[2] | code[3] << 8 : 0;
}
#else
#define AFTER_VERSION "\0\0\x80\x52\x22\0\0\xb9\xc0\x03\x5f\xd6" /* mov w0, 0; str w2, [x1]; ret */

static int stored_version(const unsigned char *code)
{
    uint32_t word;
    memcpy(&word, code, sizeof(word));
    return (word & 0xffe0001f) == 0x52800002 ? (int)(word >> 5 & 0xffff) : 0; /* mov w2, VERSION */
}
#endif

static struct version static_runtime(const struct elf *elf)
{
    const Elf64_Shdr *text = elf_section(elf, ".text");
    const unsigned char *start = text ? elf_bytes(elf, text->sh_offset, text->sh_size, 1) : NULL;
    if (!start || text->sh_size > MOST_CODE_SEARCHED)
        return (struct version){0};
    const unsigned char *end = start + text->sh_size;
    for (const unsigned char *at = start;
         (at = memmem(at, (size_t)(end - at), AFTER_VERSION, sizeof(AFTER_VERSION) - 1)); at++) {
        int value = at - start >= 4 ? stored_version(at - 4) : 0;
        if (value >= 7000 && value <= 20990 && value % 10 == 0 && value % 1000 <= 100)
            return VERSION(value / 1000, value % 1000 / 10);
    }
    return (struct version){0};
}

bool elf_has_gpu_code(const struct elf *elf)
{
    return elf && elf->state == ELF_SOUND && elf_section(elf, ".nv_fatbin");
}

const struct gpu_code *elf_gpu_code(struct arena *arena, struct elf *elf)
{
    if (!elf || elf->gpu_code || !elf_has_gpu_code(elf))
        return elf ? elf->gpu_code : NULL;
    struct gpu_code *code = elf->gpu_code = NEW(arena, struct gpu_code);
    struct stat status;
    int descriptor = elf->descriptor >= 0 ? elf->descriptor : file_open(elf->path, &status);
    if (!read_section(arena, elf, descriptor, ".nv_fatbin", code) ||
        !read_section(arena, elf, descriptor, "__nv_relfatbin", code))
        code->damage = text_or(code->damage, "has damaged GPU code");
    if (descriptor >= 0 && elf->descriptor < 0)
        close(descriptor);

    EACH (name, elf->needed)
        if (text_starts(*name, "libcudart.so."))
            code->runtime = library_cuda(arena, *name);
    if (!code->runtime.count)
        code->runtime = static_runtime(elf);
    return code;
}
