/* Trains the classifier of network.h on Fashion-MNIST, on every GPU that it is given, or on the CPU. */
#include "example.h"
#include "idx.h"
#include "network.h"

static const char usage[] = "train --data DIR [--model mlp|cnn] [--epochs N] [--batch N] [--seed N]";

struct examples {
    struct idx images, labels;
};

struct job {
    const struct model *model;
    int64_t epochs, batch, seed;
    struct examples training, test;
};

/* This member's share of the rows from `start` to `end`. */
static berth_tensor share_of(berth_tensor rows, int64_t start, int64_t end)
{
    int64_t rank = berth_team_rank(), size = berth_team_size();
    return berth_slice(rows, 0, start + (end - start) * rank / size, start + (end - start) * (rank + 1) / size);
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
    const int64_t *image = job->training.images.shape.lengths;
    struct network network = new_network(job->model, image[1], image[2], (uint64_t)job->seed);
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
