/* A small classifier of images: its layers, their gradients, and one step of training.
 *
 * Each member of the team keeps the whole network and works on its own share of every batch. The gradients are summed
 * across the team, so all copies stay the same. Under precision=half the layers work in f16, and the weights that Adam
 * updates stay in f32.
 */
#ifndef NETWORK_H
#define NETWORK_H

#include <berth.h>
#include <math.h>
#include <stdbool.h>

enum {
    CLASSES = 10,
    MOST_LAYERS = 4
};

/* A convolution has 3x3 filters, and is followed by 2x2 pooling. Every layer but the last is followed by a ReLU. */
static const struct model {
    const char *name;
    int epochs, convolutions, layers;
    int64_t widths[MOST_LAYERS];
} models[] = {
    {"mlp", 8, 0, 3, {256, 128, CLASSES}},
    {"cnn", 6, 2, 4, {32, 64, 128, CLASSES}},
};

struct parameter {
    berth_tensor value, mean, variance; /* the last two of its gradient, for Adam */
};

struct network {
    const struct model *model;
    struct layer {
        struct parameter weights, bias;
        berth_tensor input, working_weights, activation; /* of the latest forward pass */
    } layers[MOST_LAYERS];
    int64_t steps;
};

#define SAME_SIZE BERTH_WINDOW(.padding = {1, 1})
#define HALF_SIZE BERTH_WINDOW(.extent = {2, 2})

static inline berth_tensor scaled(berth_tensor x, double factor)
{
    return berth_multiply(x, berth_scalar(factor));
}

static inline struct parameter new_parameter(berth_shape shape, double spread, uint64_t seed)
{
    return (struct parameter){scaled(berth_normal(BERTH_F32, shape, seed), spread), berth_zeros(BERTH_F32, shape),
                              berth_zeros(BERTH_F32, shape)};
}

static inline struct network new_network(const struct model *model, int64_t height, int64_t width, uint64_t seed)
{
    struct network network = {model};
    int64_t channels = 1;
    for (int i = 0; i < model->layers; i++) {
        bool convolves = i < model->convolutions;
        int64_t outputs = model->widths[i], inputs = convolves ? channels * 9 : channels * height * width;
        berth_shape weights = convolves ? BERTH_SHAPE(outputs, channels, 3, 3) : BERTH_SHAPE(inputs, outputs);
        network.layers[i].weights = new_parameter(weights, sqrt(2.0 / (double)inputs), seed * MOST_LAYERS + i);
        network.layers[i].bias = new_parameter(convolves ? BERTH_SHAPE(outputs, 1, 1) : BERTH_SHAPE(outputs), 0, 0);
        channels = outputs;
        height = convolves ? height / 2 : 1;
        width = convolves ? width / 2 : 1;
    }
    return network;
}

/* From bytes of [count, height, width] to a score for each class. */
static inline berth_tensor forward(struct network *network, berth_tensor images)
{
    int64_t count = berth_length(images, 0);
    berth_tensor x = berth_reshape(images, BERTH_SHAPE(count, 1, berth_length(images, 1), berth_length(images, 2)));
    x = berth_subtract(scaled(x, 1 / 128.0), berth_scalar(0.5));
    for (int i = 0; i < network->model->layers; i++) {
        struct layer *layer = &network->layers[i];
        bool convolves = i < network->model->convolutions;
        layer->input = convolves ? x : berth_reshape(x, BERTH_SHAPE(count, -1));
        berth_tensor weights = layer->working_weights = berth_cast(layer->weights.value, BERTH_DEFAULT);
        x = convolves ? berth_conv2d(x, weights, SAME_SIZE) : berth_matmul(layer->input, weights);
        x = berth_add(x, berth_cast(layer->bias.value, BERTH_DEFAULT));
        layer->activation = i + 1 < network->model->layers ? berth_relu(x) : x;
        x = convolves ? berth_max_pool2d(layer->activation, HALF_SIZE) : layer->activation;
    }
    return x;
}

/* Adam. `gradient` is summed over this member's examples, and not yet divided by the batch, so f16 does not underflow.
 */
static inline void update(const struct parameter *parameter, berth_tensor gradient, int64_t batch, double rate,
                          int64_t step)
{
    const double mean_decay = 0.9, variance_decay = 0.999;
    berth_tensor g = scaled(berth_team_sum(berth_cast(gradient, BERTH_F32)), 1 / (double)batch);
    berth_assign(parameter->mean, berth_add(scaled(parameter->mean, mean_decay), scaled(g, 1 - mean_decay)));
    berth_assign(parameter->variance, berth_add(scaled(parameter->variance, variance_decay),
                                                scaled(berth_multiply(g, g), 1 - variance_decay)));
    rate *= sqrt(1 - pow(variance_decay, (double)step)) / (1 - pow(mean_decay, (double)step));
    berth_tensor change = berth_divide(parameter->mean, berth_add(berth_sqrt(parameter->variance), berth_scalar(1e-8)));
    berth_assign(parameter->value, berth_subtract(parameter->value, scaled(change, rate)));
}

/* `gradient` is that of the loss by the scores. What forward computed from the weights outlives their update. */
static inline void backward(struct network *network, berth_tensor gradient, int64_t batch, double rate)
{
    network->steps++;
    for (int i = network->model->layers - 1; i >= 0; i--) {
        const struct layer *layer = &network->layers[i];
        berth_tensor weights = layer->working_weights, of_weights, of_bias;
        berth_shape output = berth_shape_of(layer->activation);
        bool convolves = i < network->model->convolutions;
        if (convolves) {
            berth_shape pooled =
                BERTH_SHAPE(output.lengths[0], output.lengths[1], output.lengths[2] / 2, output.lengths[3] / 2);
            gradient = berth_max_pool2d_gradient(layer->activation, berth_reshape(gradient, pooled), HALF_SIZE);
        }
        if (i + 1 < network->model->layers)
            gradient = berth_select(berth_greater(layer->activation, berth_scalar(0)), gradient, berth_scalar(0));
        if (convolves) {
            of_weights = berth_conv2d_filter_gradient(layer->input, berth_shape_of(weights), gradient, SAME_SIZE);
            of_bias = berth_sum(berth_reshape(berth_sum(gradient, 0), BERTH_SHAPE(output.lengths[1], -1)), BERTH_ROWS);
            gradient = berth_conv2d_image_gradient(berth_shape_of(layer->input), weights, gradient, SAME_SIZE);
        } else {
            of_weights = berth_matmul(berth_transpose(layer->input), gradient);
            of_bias = berth_sum(gradient, BERTH_COLUMNS);
            gradient = berth_matmul(gradient, berth_transpose(weights));
        }
        update(&layer->weights, of_weights, batch, rate, network->steps);
        update(&layer->bias, berth_reshape(of_bias, berth_shape_of(layer->bias.value)), batch, rate, network->steps);
    }
}

static inline berth_status train_batch(struct network *network, berth_tensor images, berth_tensor labels, int64_t batch,
                                       double rate, berth_tensor total_loss)
{
    berth_scope scope = berth_scope_begin();
    berth_tensor log_chances = berth_log_softmax(berth_cast(forward(network, images), BERTH_F32), BERTH_ROWS);
    berth_tensor is_right = berth_equal(labels, berth_range(BERTH_U8, CLASSES));
    berth_assign(total_loss, berth_subtract(total_loss, berth_sum(berth_multiply(log_chances, is_right), BERTH_ALL)));
    backward(network, berth_cast(berth_subtract(berth_exp(log_chances), is_right), BERTH_DEFAULT), batch, rate);
    return berth_scope_end(scope);
}

#endif
