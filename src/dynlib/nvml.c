/* Opens NVML. */
#include "dynlib/nvml.h"

#include "dynlib/dynlib.h"

bool nvml_open(struct nvml *nvml, struct error *error)
{
#define SYMBOL(required, name, parameters) {#name, offsetof(struct nvml, name), required},
    static const struct dynlib_symbol symbols[] = {NVML_FUNCTIONS(SYMBOL) SYMBOL(false, nvmlErrorString, ())};
    return dynlib_open("libnvidia-ml.so.1", symbols, sizeof(symbols) / sizeof(symbols[0]), nvml, error);
}

const char *nvml_result_text(const struct nvml *nvml, int result)
{
    const char *text = nvml->nvmlErrorString ? nvml->nvmlErrorString(result) : NULL;
    return text ? text : "Unknown Error";
}
