/* The scripts run on every Python from 2.7, and leave the choice of device to the framework, as a user's would. */
#include "provision/use/trial.h"

#include "base/json.h"
#include "base/units.h"
#include "provision/install/runner.h"

#include <signal.h>

#define MARK "berth-trial "
#define SECONDS_TO_START 60

const double trial_product[2][2] = {{22, 28}, {49, 64}};

/* A folder called torch where the user happens to stand is not the environment's. */
#define LEAVE_FOLDER "import sys\nsys.path = [entry for entry in sys.path if entry]\n"

static const char preamble[] = LEAVE_FOLDER
    "import json\n"
    "A, B = [[1., 2., 3.], [4., 5., 6.]], [[1., 2.], [3., 4.], [5., 6.]]\n"
    "def tell(**facts):\n"
    "    sys.stdout.write('\\n" MARK "' + json.dumps(facts) + '\\n')\n"
    "    sys.stdout.flush()\n"
    "def text_of(error):\n"
    "    lines = [line.strip() for line in str(error).splitlines() if line.strip()]\n"
    "    return type(error).__name__ + ': ' + ' '.join(lines)[:400]\n"
    "def excuse(attempt):\n"
    "    try:\n"
    "        attempt()\n"
    "    except Exception as error:\n"
    "        tell(reason=text_of(error))\n"
    "def result(matrix, gpu, device):\n"
    "    tell(values=[[repr(float(x)) for x in row] for row in matrix.tolist()], gpu=gpu, device=str(device))\n"
    "sys.excepthook = lambda kind, error, trace: tell(error=text_of(error))\n"
    "tell(stage='importing it')\n";

static const struct {
    const char *name, *code;
} scripts[] = {
    {"torch", "place = 'cuda' if torch.cuda.is_available() else 'cpu'\n"
              "if place == 'cpu':\n"
              "    excuse(lambda: torch.cuda.init())\n"
              "c = torch.mm(torch.tensor(A, device=place), torch.tensor(B, device=place))\n"
              "result(c, c.device.index if c.is_cuda else -1, c.device)\n"},
    /* A graph gets placeholders, since constants would be folded on the CPU. */
    {"tensorflow", "tf = tensorflow\n"
                   "def in_session(place):\n"
                   "    v1 = tf if hasattr(tf, 'Session') else tf.compat.v1\n"
                   "    with v1.Graph().as_default(), v1.device(place):\n"
                   "        a, b = v1.placeholder(tf.float32, [2, 3]), v1.placeholder(tf.float32, [3, 2])\n"
                   "        config = v1.ConfigProto(allow_soft_placement=False)\n"
                   "        config.gpu_options.allow_growth = True\n"
                   "        return v1.Session(config=config).run(v1.matmul(a, b), {a: A, b: B})\n"
                   "if getattr(tf, 'executing_eagerly', bool)():\n"
                   "    c = tf.matmul(tf.constant(A), tf.constant(B))\n"
                   "    kind, number = c.device.split(':')[-2:]\n"
                   "    result(c.numpy(), int(number) if kind.endswith('GPU') else -1, '/%s:%s' % (kind, number))\n"
                   "else:\n"
                   "    try:\n"
                   "        result(in_session('/gpu:0'), 0, '/gpu:0')\n"
                   "    except tf.errors.InvalidArgumentError as error:\n"
                   "        tell(reason=text_of(error))\n"
                   "        result(in_session('/cpu:0'), -1, '/cpu:0')\n"},
    {"jax", "import jax.numpy\n"
            "c = jax.numpy.matmul(jax.numpy.array(A), jax.numpy.array(B))\n"
            "place = list(c.devices())[0] if hasattr(c, 'devices') else c.device_buffer.device()\n"
            "if place.platform == 'cpu':\n"
            "    excuse(lambda: jax.devices('cuda'))\n"
            "result(c, -1 if place.platform == 'cpu' else place.id, place)\n"},
    {"cupy", "c = cupy.dot(cupy.array(A, 'float32'), cupy.array(B, 'float32'))\n"
             "result(c, c.device.id, 'cuda:%d' % c.device.id)\n"},
};

bool python_has_modules(struct arena *arena, const char *python, environment variables, const char *modules,
                        strings *found, struct error *error)
{
    /* What an uninstall leaves behind is a namespace package, which has no origin. */
    static const char script[] = LEAVE_FOLDER "def has(name):\n"
                                              "    if sys.version_info < (3, 4):\n"
                                              "        return __import__('pkgutil').find_loader(name)\n"
                                              "    spec = __import__('importlib.util').util.find_spec(name)\n"
                                              "    return spec and spec.origin not in (None, 'namespace')\n"
                                              "print('\\n" MARK "' + ' '.join(filter(has, sys.argv[1].split())))\n";
    struct runner runner = {.arena = arena, .variables = variables};
    struct step step = {.words = WORDS(arena, python, "-B", "-c", script, modules),
                        .is_question = true,
                        .time_limit = SECONDS_TO_START};
    if (!runner_run(&runner, &step, error))
        return false;
    const char *answer = text_after(step.output, MARK);
    if (!answer)
        return fail(error, "%s does not answer as a Python interpreter would", python);
    *found = text_words(arena, text_slice(arena, answer, strcspn(answer, "\n")), " ");
    return true;
}

strings trial_command(struct arena *arena, const char *python, const char *framework)
{
    const char *code = "";
    for (size_t i = 0; i < COUNT(scripts); i++)
        code = text_is(scripts[i].name, framework) ? scripts[i].code : code;
    return WORDS(arena, python, "-B", "-c",
                 text_format(arena,
                             "%simport %s\ntell(stage='multiplying', version=str(%s.__version__))\n%s"
                             "tell(stage='exiting')\n",
                             preamble, framework, framework, code));
}

/* Later lines add to earlier ones. The caller owns the result. */
static json_t *facts_in(struct arena *arena, const char *output)
{
    json_t *facts = json_object();
    strings lines = text_words(arena, output, "\n");
    EACH (line, lines) {
        json_t *more = text_starts(*line, MARK) ? json_loads(*line + strlen(MARK), 0, NULL) : NULL;
        json_object_update(facts, more);
        json_decref(more);
    }
    return facts;
}

static const char *fact(struct arena *arena, const json_t *facts, const char *key)
{
    const char *text = json_string_value(json_object_get(facts, key));
    return text ? text_copy(arena, text) : NULL;
}

static const char *failure_of(struct arena *arena, const struct step *step, const json_t *facts, const char *otherwise)
{
    const char *stage = fact(arena, facts, "stage"), *raised = fact(arena, facts, "error");
    const char *last = step->last_lines.count ? step->last_lines.items[step->last_lines.count - 1] : NULL;
    const char *words = last ? text_format(arena, "; its last line was: %.300s", last) : "";
    int signal_number = step->status - 128;
    if (step->timed_out)
        return text_format(arena, "it hung while %s: no answer in %s", text_or(stage, "starting"),
                           duration_text(arena, step->time_limit));
    if (signal_number > 0 && signal_number < NSIG)
        return text_format(arena, "it crashed while %s: %s%s", text_or(stage, "starting"), strsignal(signal_number),
                           words);
    if (raised)
        return text_format(arena, "it failed while %s: %s", text_or(stage, "starting"), raised);
    return stage ? text_format(arena, "it exited with %d while %s%s", step->status, stage, words) : otherwise;
}

struct trial trial_run(struct arena *arena, strings command, environment variables, double time_limit)
{
    struct runner runner = {.arena = arena, .variables = variables};
    struct step step = {.words = command, .is_question = true, .time_limit = time_limit};
    struct error error = {"it printed no result"};
    /* The card may be shared, and these would take most of its memory. */
    PUSH(arena, step.variables, {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"});
    PUSH(arena, step.variables, {"TF_FORCE_GPU_ALLOW_GROWTH", "true"});
    bool ran = runner_run(&runner, &step, &error);

    json_t *facts = facts_in(arena, step.output);
    struct trial trial = {.version = fact(arena, facts, "version"),
                          .device_name = fact(arena, facts, "device"),
                          .reason = fact(arena, facts, "reason")};
    const char *cells[4];
    if (!ran || !text_is(fact(arena, facts, "stage"), "exiting"))
        trial.failure = failure_of(arena, &step, facts, text_copy(arena, error.message));
    else if (json_unpack(facts, "{s[[ss!][ss!]!] si}", "values", &cells[0], &cells[1], &cells[2], &cells[3], "gpu",
                         &trial.gpu) != 0)
        trial.failure = "its result is not a 2x2 matrix";
    else
        for (size_t i = 0; i < COUNT(cells); i++)
            trial.values[i / 2][i % 2] = strtod(cells[i], NULL);
    json_decref(facts);
    return trial;
}
