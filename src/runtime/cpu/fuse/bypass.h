/* Stores that go past the caches. An ordinary store first reads its line from memory, which is wasted on a result that
 * no cache can hold. Arm's cores spare that read by themselves. */
#ifndef BERTH_RUNTIME_CPU_FUSE_BYPASS_H
#define BERTH_RUNTIME_CPU_FUSE_BYPASS_H

#include "runtime/counts.h"
#include "runtime/cpu/vector/vector.h"

#include <string.h>

#ifdef __x86_64__
#include <emmintrin.h>

#define LEAST_BYPASSED_BYTES (64 << 20)

/* Part of a line is stored as usual, since another thread may have the rest. */
static inline void copy_past_caches(char *to, const char *from, int64_t size)
{
    int64_t head = least((int64_t)(-(uintptr_t)to % CACHE_LINE), size), tail = size - (size - head) % CACHE_LINE;
    memcpy(to, from, (size_t)head);
    for (int64_t at = head; at < tail; at += sizeof(__m128i))
        _mm_stream_si128((__m128i *)(to + at), _mm_loadu_si128((const __m128i *)(from + at)));
    memcpy(to + tail, from + tail, (size_t)(size - tail));
}

/* Until this, another thread may not see such stores, even after a later one. */
static inline void finish_bypassing(void)
{
    _mm_sfence();
}
#else
#define LEAST_BYPASSED_BYTES INT64_MAX

static inline void copy_past_caches(char *to, const char *from, int64_t size)
{
    memcpy(to, from, (size_t)size);
}

static inline void finish_bypassing(void)
{
}
#endif

#endif
