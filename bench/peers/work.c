/* berth's side of the races, in C and through the public calls. work.py loads it into the peers' own process.
 *
 * Each function works in the thread's context, and those that are timed end with the queue drained.
 */
#include "../../examples/network.h"
#include "expressions.h"

#include <string.h>

#pragma GCC visibility push(default)
berth_tensor work_result(const char *name, const berth_tensor *inputs);
berth_status work_repeat(const char *name, const berth_tensor *inputs, int repeats);
berth_status work_upload(const void *bytes, int64_t size, int repeats);
berth_status work_allocate(const uint32_t *slots, const uint32_t *sizes, size_t steps, void **live);
berth_status work_new_network(const char *name, int64_t side, berth_tensor *parameters);
double work_train(berth_tensor images, berth_tensor labels, int64_t batch, double rate, int steps);
#pragma GCC visibility pop

enum {
    MOST_LIVE = 1000
};

typedef berth_tensor (*expression)(const berth_tensor *inputs);

static berth_tensor unknown(const berth_tensor *inputs)
{
    (void)inputs;
    return (berth_tensor){0};
}

static expression named(const char *name)
{
    static const struct {
        const char *name;
        expression make;
    } table[] = {{"chain", chain},     {"gate", gate},       {"crossed", crossed}, {"total", total},
                 {"columns", columns}, {"largest", largest}, {"softmax", softmax}, {"layer_norm", layer_norm},
                 {"product", product}, {"add", add}};
    for (size_t i = 0; i < sizeof(table) / sizeof(*table); i++)
        if (strcmp(table[i].name, name) == 0)
            return table[i].make;
    return unknown;
}

/* Computed here, by the kernel that is timed, and not as part of whatever reads it. */
berth_tensor work_result(const char *name, const berth_tensor *inputs)
{
    berth_tensor result = named(name)(inputs);
    berth_compute(result);
    return result;
}

/* With its scope, its expression built anew, and its result's allocation. */
berth_status work_repeat(const char *name, const berth_tensor *inputs, int repeats)
{
    expression make = named(name);
    berth_status status = BERTH_OK;
    while (repeats-- && status == BERTH_OK) {
        berth_scope scope = berth_scope_begin();
        berth_compute(make(inputs));
        status = berth_scope_end(scope);
    }
    return status ? status : berth_wait();
}

berth_status work_upload(const void *bytes, int64_t size, int repeats)
{
    berth_status status = BERTH_OK;
    while (repeats-- && status == BERTH_OK)
        status = berth_free(berth_from(BERTH_U8, BERTH_SHAPE(size), bytes));
    return status ? status : berth_wait();
}

/* Each step frees the block in its slot, and puts a new one there. */
berth_status work_allocate(const uint32_t *slots, const uint32_t *sizes, size_t steps, void **live)
{
    static uint64_t ids[MOST_LIVE];
    for (size_t i = 0; i < steps; i++) {
        uint32_t slot = slots[i];
        if (live[slot])
            berth_deallocate((berth_buffer){ids[slot], live[slot]});
        berth_buffer buffer = berth_allocate(sizes[i]);
        if (!buffer.address)
            return berth_check(buffer);
        ids[slot] = buffer.id;
        live[slot] = buffer.address;
    }
    return BERTH_OK;
}

static struct network network;

/* `parameters` gets each layer's weights and bias. */
berth_status work_new_network(const char *name, int64_t side, berth_tensor *parameters)
{
    network = new_network(&models[strcmp(name, models[1].name) == 0], side, side, 1);
    for (int i = 0; i < network.model->layers; i++) {
        *parameters++ = network.layers[i].weights.value;
        *parameters++ = network.layers[i].bias.value;
    }
    return berth_recover();
}

/* Goes through the batches in turn. Gives the loss summed over every example, or NaN. */
double work_train(berth_tensor images, berth_tensor labels, int64_t batch, double rate, int steps)
{
    berth_scope scope = berth_scope_begin();
    berth_tensor loss = berth_zeros(BERTH_F32, BERTH_NO_AXES);
    berth_status status = BERTH_OK;
    for (int64_t step = 0, batches = berth_length(images, 0) / batch; step < steps && status == BERTH_OK; step++) {
        int64_t start = step % batches * batch;
        status = train_batch(&network, berth_slice(images, 0, start, start + batch),
                             berth_slice(labels, 0, start, start + batch), batch, rate, loss);
    }
    double sum = berth_number(loss);
    return berth_scope_end(scope) || status || berth_wait() ? NAN : sum;
}
