/* libFuzzer's entry points. BERTH_FUZZ_TARGET names the target. */
#include "fuzz.h"

#include <stdlib.h>

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size);

int LLVMFuzzerInitialize(int *count, char ***arguments) /* NOLINT(readability-non-const-parameter): libFuzzer's type */
{
    (void)count, (void)arguments;
    fuzz_choose(getenv("BERTH_FUZZ_TARGET"));
    return 0;
}

int LLVMFuzzerTestOneInput(const unsigned char *bytes, size_t size)
{
    fuzz_once(bytes, size);
    return 0;
}
