/* Each thread's latest failure, and the messages that failed handles stand for. */
#include "runtime/status.h"

#include "runtime/handle.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* A failed handle needs no freeing, so only the latest messages are kept. An older one still has its status. */
enum {
    MESSAGES_KEPT = 256
};

static _Thread_local struct error last_error;
static _Thread_local uint64_t last_handle; /* 0 while the latest failure has none */
static _Thread_local bool last_is_named;

static pthread_mutex_t messages_lock = PTHREAD_MUTEX_INITIALIZER;
static uint32_t last_serial;
static struct {
    uint32_t serial;
    char *text;
} messages[MESSAGES_KEPT];

PRINTF(1, 0) static void set_error(const char *format, va_list arguments)
{
    struct error made;
    vsnprintf(made.message, sizeof(made.message), format, arguments);
    /* The driver's compiler writes several lines. */
    for (char *end = strchr(made.message, '\n'); end; end = strchr(end, '\n'))
        *end = end[1] ? ' ' : '\0';
    memcpy(last_error.message, made.message, strlen(made.message) + 1);
    last_handle = 0;
    last_is_named = false;
}

void runtime_set_error(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_error(format, arguments);
    va_end(arguments);
}

berth_status berth_fail(berth_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (format)
        set_error(format, arguments);
    else
        runtime_set_error("%s", berth_status_text(status));
    va_end(arguments);
    return status;
}

const char *berth_last_error(void)
{
    return last_error.message;
}

const char *berth_version(void)
{
    return BERTH_VERSION;
}

const char *berth_status_text(berth_status status)
{
    static const char *const texts[] = {
        [BERTH_OK] = "no failure",
        [BERTH_ERROR_ARGUMENT] = "wrong argument",
        [BERTH_ERROR_NO_DEVICE] = "no such GPU",
        [BERTH_ERROR_DRIVER] = "the driver failed",
        [BERTH_ERROR_OUT_OF_MEMORY] = "out of memory",
        [BERTH_ERROR_COMPILE] = "a kernel did not compile",
        [BERTH_ERROR_BUSY] = "busy",
        [BERTH_ERROR_HANDLE] = "unusable handle",
        [BERTH_ERROR_FORKED] = "used after fork",
        [BERTH_ERROR_SETTING] = "wrong setting",
        [BERTH_ERROR_FILE] = "unusable file",
        [BERTH_ERROR_UNSUPPORTED] = "not possible on this device",
        [BERTH_ERROR_PROGRAM] = "the program failed",
    };
    return (size_t)status < sizeof(texts) / sizeof(texts[0]) ? texts[status] : "unknown status";
}

uint64_t failure_handle(const char *call, berth_status status)
{
    if (last_handle)
        return last_handle;
    if (!last_is_named)
        runtime_set_error("%s: %s", call, last_error.message);
    char *text = strdup(last_error.message);
    pthread_mutex_lock(&messages_lock);
    uint32_t serial = next_serial(&last_serial);
    char *former = messages[serial % MESSAGES_KEPT].text;
    messages[serial % MESSAGES_KEPT].text = text;
    messages[serial % MESSAGES_KEPT].serial = serial;
    pthread_mutex_unlock(&messages_lock);
    free(former);
    return last_handle = handle_pack((struct handle){HANDLE_FAILED, 0, (uint32_t)status % HANDLE_INDICES, serial});
}

berth_status failure_recall(uint64_t id)
{
    struct handle handle = handle_unpack(id);
    berth_status status = handle.index ? (berth_status)handle.index : BERTH_ERROR_HANDLE;
    if (id == last_handle)
        return status;
    pthread_mutex_lock(&messages_lock);
    const char *text = messages[handle.serial % MESSAGES_KEPT].text;
    if (text && messages[handle.serial % MESSAGES_KEPT].serial == handle.serial)
        runtime_set_error("%s", text);
    else
        runtime_set_error("the handle comes from a call that failed long ago: %s", berth_status_text(status));
    pthread_mutex_unlock(&messages_lock);
    last_handle = id;
    return status;
}

void failures_after_fork(void)
{
    pthread_mutex_init(&messages_lock, NULL);
}

void failure_keep(struct kept_failure *kept, berth_status status)
{
    if (status != BERTH_OK && kept->status == BERTH_OK)
        *kept = (struct kept_failure){status, strdup(last_error.message)};
}

berth_status failure_restore(struct kept_failure *kept)
{
    berth_status status = kept->status;
    if (status == BERTH_OK)
        return status;
    runtime_set_error("%s", kept->message ? kept->message : berth_status_text(status));
    last_is_named = true;
    free(kept->message);
    *kept = (struct kept_failure){0};
    return status;
}
