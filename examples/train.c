/* Trains a classifier on Fashion-MNIST, on every GPU that it is given, or on the CPU.
 *
 * Each member of the team keeps the whole network and works on its own share of every batch. The gradients are summed
 * across the team, so all copies stay the same. Under precision=half the layers work in f16, and the weights that Adam
 * updates stay in f32.
 */
#include "example.h"
#include "idx.h"

#include <math.h>

static const char usage[] = "train --data DIR [--model mlp|cnn] [--epochs N] [--batch N] [--seed N]";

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

struct examples {
    struct idx images, labels;
};

struct job {
    const struct model *model;
    int64_t epochs, batch, seed;
    struct examples training, test;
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

static berth_tensor scaled(berth_tensor x, double factor)
{
    return berth_multiply(x, berth_scalar(factor));
}

static struct parameter new_parameter(berth_shape shape, double spread, uint64_t seed)
{
    return (struct parameter){scaled(berth_normal(BERTH_F32, shape, seed), spread), berth_zeros(BERTH_F32, shape),
                              berth_zeros(BERTH_F32, shape)};
}

static struct network new_network(const struct job *job)
{
    struct network network = {job->model};
    const int64_t *image = job->training.images.shape.lengths;
    int64_t channels = 1, height = image[1], width = image[2];
    for (int i = 0; i < job->model->layers; i++) {
        bool convolves = i < job->model->convolutions;
        int64_t outputs = job->model->widths[i], inputs = convolves ? channels * 9 : channels * height * width;
        berth_shape weights = convolves ? BERTH_SHAPE(outputs, channels, 3, 3) : BERTH_SHAPE(inputs, outputs);
        network.layers[i].weights = new_parameter(weights, sqrt(2.0 / (double)inputs), job->seed * MOST_LAYERS + i);
        network.layers[i].bias = new_parameter(convolves ? BERTH_SHAPE(outputs, 1, 1) : BERTH_SHAPE(outputs), 0, 0);
        channels = outputs;
        height = convolves ? height / 2 : 1;
        width = convolves ? width / 2 : 1;
    }
    return network;
}

/* From bytes of [count, height, width] to a score for each class. */
static berth_tensor forward(struct network *network, berth_tensor images)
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
static void update(const struct parameter *parameter, berth_tensor gradient, int64_t batch, double rate, int64_t step)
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
static void backward(struct network *network, berth_tensor gradient, int64_t batch, double rate)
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

/* This member's share of the rows from `start` to `end`. */
static berth_tensor share_of(berth_tensor rows, int64_t start, int64_t end)
{
    int64_t rank = berth_team_rank(), size = berth_team_size();
    return berth_slice(rows, 0, start + (end - start) * rank / size, start + (end - start) * (rank + 1) / size);
}

static berth_status train_batch(struct network *network, berth_tensor images, berth_tensor labels, int64_t batch,
                                double rate, berth_tensor total_loss)
{
    berth_scope scope = berth_scope_begin();
    berth_tensor log_chances = berth_log_softmax(berth_cast(forward(network, images), BERTH_F32), BERTH_ROWS);
    berth_tensor is_right = berth_equal(labels, berth_range(BERTH_U8, CLASSES));
    berth_assign(total_loss, berth_subtract(total_loss, berth_sum(berth_multiply(log_chances, is_right), BERTH_ALL)));
    backward(network, berth_cast(berth_subtract(berth_exp(log_chances), is_right), BERTH_DEFAULT), batch, rate);
    return berth_scope_end(scope);
}

/* The same in every member. */
static berth_tensor shuffled_places(int64_t count, uint64_t seed)
{
    int32_t *places = malloc((size_t)count * sizeof(*places));
    for (int64_t i = 0; places && i < count; i++) {
        seed = seed * 6364136223846793005U + 1442695040888963407U;
        int64_t other = (int64_t)((seed >> 33) % (uint64_t)(i + 1));
        places[i] = (int32_t)i;
        places[i] = places[other];
        places[other] = (int32_t)i;
    }
    berth_tensor tensor = berth_from(BERTH_I32, BERTH_SHAPE(count), places);
    free(places);
    return tensor;
}

static berth_status train_epoch(const struct job *job, struct network *network, berth_tensor images,
                                berth_tensor labels, int64_t epoch, double *loss)
{
    berth_scope scope = berth_scope_begin();
    int64_t count = job->training.labels.shape.lengths[0], batches = count / job->batch;
    berth_tensor order = shuffled_places(count, (uint64_t)(job->seed * job->epochs + epoch));
    images = berth_take(images, 0, order);
    labels = berth_take(labels, 0, order);
    berth_tensor total_loss = berth_zeros(BERTH_F32, BERTH_NO_AXES);
    berth_status status = BERTH_OK;
    for (int64_t i = 0; i < batches && status == BERTH_OK; i++) {
        int64_t start = i * job->batch, end = start + job->batch;
        double rate = 2e-3 * (1 - (double)network->steps / (double)(job->epochs * batches));
        status = train_batch(network, share_of(images, start, end), share_of(labels, start, end), job->batch, rate,
                             total_loss);
    }
    if (status != BERTH_OK)
        return status;
    *loss = berth_number(berth_team_sum(total_loss)) / (double)(batches * job->batch);
    return berth_scope_end(scope);
}

static berth_tensor images_of(const struct examples *examples)
{
    return berth_from(BERTH_U8, examples->images.shape, examples->images.bytes);
}

static berth_tensor labels_of(const struct examples *examples)
{
    return berth_from(BERTH_U8, BERTH_SHAPE(examples->labels.shape.lengths[0], 1), examples->labels.bytes);
}

static berth_status test(const struct examples *examples, struct network *network, double *accuracy)
{
    enum {
        AT_ONCE = 500
    };
    int64_t count = examples->labels.shape.lengths[0];
    berth_tensor images = share_of(images_of(examples), 0, count), labels = share_of(labels_of(examples), 0, count);
    berth_tensor right = berth_zeros(BERTH_I64, BERTH_NO_AXES);
    int64_t own = berth_length(labels, 0);
    berth_status status = berth_check(labels);
    for (int64_t start = 0; start < own && status == BERTH_OK; start += AT_ONCE) {
        berth_scope scope = berth_scope_begin();
        int64_t end = start + AT_ONCE < own ? start + AT_ONCE : own;
        berth_tensor guesses = berth_argmax(forward(network, berth_slice(images, 0, start, end)), BERTH_ROWS);
        berth_assign(right,
                     berth_add(right, berth_sum(berth_equal(guesses, berth_slice(labels, 0, start, end)), BERTH_ALL)));
        status = berth_scope_end(scope);
    }
    return status != BERTH_OK
               ? status
               : berth_read(berth_divide(berth_cast(berth_team_sum(right), BERTH_F64), berth_integer(count)), BERTH_F64,
                            accuracy, 1);
}

static berth_status train(void *user)
{
    const struct job *job = user;
    bool reports = berth_team_rank() == 0;
    if (job->batch < berth_team_size())
        return berth_fail(BERTH_ERROR_PROGRAM, "the batch must have an image for each of the %d contexts",
                          berth_team_size());
    berth_context context = berth_current();
    printf("training the %s in %s on %s (%s)\n", job->model->name, berth_type_name(berth_type_of(berth_scalar(0))),
           berth_context_place(context), berth_context_name(context));
    struct network network = new_network(job);
    berth_tensor images = images_of(&job->training), labels = labels_of(&job->training);
    double started = seconds_now(), loss = 0, accuracy = 0;
    berth_status status = BERTH_OK;
    for (int64_t epoch = 0; epoch < job->epochs && status == BERTH_OK; epoch++) {
        status = train_epoch(job, &network, images, labels, epoch, &loss);
        if (status == BERTH_OK && reports)
            printf("epoch %lld of %lld: loss %.4f, %.1f s\n", (long long)epoch + 1, (long long)job->epochs, loss,
                   seconds_now() - started);
    }
    if (status == BERTH_OK && (status = test(&job->test, &network, &accuracy)) == BERTH_OK && reports)
        printf("test accuracy: %.3f\n", accuracy);
    return status;
}

static berth_status read_examples(const char *folder, const char *images, const char *labels, struct examples *examples)
{
    berth_status status = idx_read(folder, images, 3, &examples->images);
    if (status != BERTH_OK || (status = idx_read(folder, labels, 1, &examples->labels)) != BERTH_OK)
        return status;
    int64_t count = examples->labels.shape.lengths[0];
    if (count != examples->images.shape.lengths[0])
        return berth_fail(BERTH_ERROR_FILE, "%s does not have one label for each image in %s", labels, images);
    for (int64_t i = 0; examples->labels.bytes && i < count; i++)
        if (examples->labels.bytes[i] >= CLASSES)
            return berth_fail(BERTH_ERROR_FILE, "%s has the label %d, and there are %d classes", labels,
                              examples->labels.bytes[i], CLASSES);
    return BERTH_OK;
}

static _Noreturn void refuse(const char *trouble, const char *word)
{
    fprintf(stderr, "train: %s%s\nusage: %s\n", trouble, word, usage);
    exit(2);
}

/* Gives the folder of the data. */
static const char *read_arguments(char **argv, struct job *job)
{
    const char *folder = NULL;
    for (char **word = argv + 1; *word; word += 2) {
        if (strcmp(*word, "--help") == 0) {
            printf(
                "usage: %s\nDIR holds the four IDX files of Fashion-MNIST, as Debian's dataset-fashion-mnist does.\n",
                usage);
            exit(0);
        }
        int64_t *count = strcmp(*word, "--epochs") == 0  ? &job->epochs
                         : strcmp(*word, "--batch") == 0 ? &job->batch
                         : strcmp(*word, "--seed") == 0  ? &job->seed
                                                         : NULL;
        if (!count && strcmp(*word, "--data") != 0 && strcmp(*word, "--model") != 0)
            refuse("there is no option ", *word);
        if (!word[1])
            refuse("a value must follow ", *word);
        if (count)
            *count = count_argument(word[1], usage);
        else if (strcmp(*word, "--data") == 0)
            folder = word[1];
        else if (strcmp(word[1], models[0].name) == 0 || strcmp(word[1], models[1].name) == 0)
            job->model = &models[strcmp(word[1], models[1].name) == 0];
        else
            refuse("there is no model ", word[1]);
    }
    if (!folder)
        refuse("--data must name the folder of Fashion-MNIST", "");
    job->epochs = job->epochs ? job->epochs : job->model->epochs;
    return folder;
}

int main(int argc, char **argv)
{
    static struct job job = {&models[0], .batch = 128, .seed = 1};
    const char *folder = argc > 0 ? read_arguments(argv, &job) : "";
    setvbuf(stdout, NULL, _IOLBF, 0);
    if (read_examples(folder, "train-images-idx3-ubyte", "train-labels-idx1-ubyte", &job.training) != BERTH_OK ||
        read_examples(folder, "t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte", &job.test) != BERTH_OK) {
        fprintf(stderr, "train: %s\n", berth_last_error());
        return 1;
    }
    if (job.batch > job.training.labels.shape.lengths[0])
        job.batch = job.training.labels.shape.lengths[0];
    return run_example("train", berth_execute_all, train, &job);
}
