/* Devices and their raw buffers, on each back end. The GPU is whichever driver the loader finds: the pretend one under
 * ctest. */
#include "runtime/raw_buffer.h"
#include "test_asserts.h"

#include <stdint.h>
#include <string.h>

#include <pthread.h>

static const struct backend *backend;

static int open_device(void **state)
{
    struct device *device = NULL;
    berth_status status = device_open(backend, 0, NULL, &device);
    *state = device;
    return status == BERTH_OK ? 0 : -1;
}

static int close_device(void **state)
{
    device_close(*state);
    return 0;
}

static struct raw_buffer *new_buffer(struct device *device, enum memory_kind memory, size_t size)
{
    struct raw_buffer *buffer = NULL;
    assert_ok(raw_buffer_new(device, memory, size, &buffer));
    assert_int_equal(raw_buffer_size(buffer), size);
    assert_int_equal((uintptr_t)raw_buffer_address(buffer) % 256, 0);
    return buffer;
}

static void a_device_describes_its_device(void **state)
{
    size_t free_bytes = 0, total_bytes = 0;
    const char *place = backend == &gpu_backend ? "gpu:0" : "cpu";
    assert_string_not_equal(((struct device *)*state)->name, "");
    assert_string_equal(((struct device *)*state)->place, place);
    assert_string_equal(raw_buffer_place(new_buffer(*state, MEMORY_DEVICE, 1)), place);
    assert_string_equal(raw_buffer_place(new_buffer(*state, MEMORY_PINNED, 1)), "cpu");
    assert_ok(device_memory(*state, &free_bytes, &total_bytes));
    assert_in_range(free_bytes, 1, total_bytes);
}

static void bytes_survive_every_kind_of_copy(void **state)
{
    struct raw_buffer *pinned = new_buffer(*state, MEMORY_PINNED, 8);
    struct raw_buffer *first = new_buffer(*state, MEMORY_DEVICE, 8);
    struct raw_buffer *second = new_buffer(*state, MEMORY_DEVICE, 11);
    char found[11] = "";
    assert_ok(raw_buffer_fill(pinned, 'p'));
    assert_ok(raw_buffer_fill(second, '.'));
    assert_ok(raw_buffer_copy(first, pinned, 8));
    assert_ok(raw_buffer_write(first, 3, "abc", 3));
    assert_ok(raw_buffer_copy(second, first, 7));
    assert_ok(raw_buffer_read(second, 1, found, 10));
    assert_string_equal(found, "ppabcp....");

    assert_ok(raw_buffer_copy(pinned, second, 8));
    assert_ok(device_wait(*state));
    assert_memory_equal(raw_buffer_address(pinned), "pppabcp.", 8);
}

static void copies_stay_within_their_buffers(void **state)
{
    struct raw_buffer *small = new_buffer(*state, MEMORY_DEVICE, 8);
    struct raw_buffer *large = new_buffer(*state, MEMORY_DEVICE, 16);
    char bytes[16] = "";
    assert_refused(raw_buffer_write(small, 4, bytes, 5), BERTH_ERROR_ARGUMENT, "5 bytes at offset 4 of a buffer of 8");
    assert_refused(raw_buffer_read(small, SIZE_MAX, bytes, 2), BERTH_ERROR_ARGUMENT, "cannot read");
    assert_refused(raw_buffer_read(small, 2, bytes, SIZE_MAX), BERTH_ERROR_ARGUMENT, "cannot read");
    assert_refused(raw_buffer_read(small, 0, NULL, 1), BERTH_ERROR_ARGUMENT, "NULL");
    assert_refused(raw_buffer_copy(small, large, 9), BERTH_ERROR_ARGUMENT, "cannot write 9 bytes");
    assert_refused(raw_buffer_copy(large, small, 9), BERTH_ERROR_ARGUMENT, "cannot read 9 bytes");
    assert_refused(raw_buffer_copy(small, small, 1), BERTH_ERROR_ARGUMENT, "two different buffers");
    assert_refused(raw_buffer_copy(small, NULL, 1), BERTH_ERROR_ARGUMENT, "NULL buffer");
    assert_ok(raw_buffer_read(small, 8, NULL, 0));
}

static void devices_are_independent(void **state)
{
    struct device *other = NULL;
    struct raw_buffer *ours = new_buffer(*state, MEMORY_DEVICE, 1);
    char byte = 0;
    assert_ok(raw_buffer_fill(ours, 'x'));
    assert_ok(device_open(backend, 0, NULL, &other));
    assert_refused(raw_buffer_copy(new_buffer(other, MEMORY_DEVICE, 1), ours, 1), BERTH_ERROR_ARGUMENT, "one device");
    device_close(other);
    assert_ok(raw_buffer_read(ours, 0, &byte, 1));
    assert_int_equal(byte, 'x');
}

/* Any slip in the list of buffers is a double free or a leak, which the sanitizers report. */
static void buffers_are_freed_in_any_order(void **state)
{
    struct raw_buffer *buffers[5];
    char byte = 0;
    for (int i = 0; i < 5; i++) {
        buffers[i] = new_buffer(*state, MEMORY_DEVICE, 1);
        assert_ok(raw_buffer_fill(buffers[i], (unsigned char)i));
    }
    raw_buffer_free(buffers[2]);
    raw_buffer_free(buffers[4]);
    raw_buffer_free(buffers[0]);
    raw_buffer_free(NULL);
    assert_ok(raw_buffer_read(buffers[3], 0, &byte, 1));
    assert_int_equal(byte, 3);
}

static void impossible_requests_leave_the_device_usable(void **state)
{
    struct raw_buffer *buffer = NULL;
    struct device *device = NULL;
    assert_refused(raw_buffer_new(*state, MEMORY_DEVICE, 0, &buffer), BERTH_ERROR_ARGUMENT, "0 bytes");
    assert_refused(raw_buffer_new(*state, MEMORY_DEVICE, SIZE_MAX, &buffer), BERTH_ERROR_ARGUMENT, "bytes");
    assert_refused(raw_buffer_new(NULL, MEMORY_DEVICE, 1, &buffer), BERTH_ERROR_ARGUMENT, "NULL");
    /* The address sanitizer ends a process that asks the host for too much. */
    if (backend == &gpu_backend) {
        assert_refused(raw_buffer_new(*state, MEMORY_DEVICE, (size_t)1 << 42, &buffer), BERTH_ERROR_OUT_OF_MEMORY,
                       "cannot allocate 4398046511104 bytes of GPU memory");
        assert_refused(device_open(backend, 1000, NULL, &device), BERTH_ERROR_NO_DEVICE, "no GPU 1000");
    }
    assert_null(buffer);
    assert_null(device);
    assert_ok(raw_buffer_fill(new_buffer(*state, MEMORY_DEVICE, 1), 0));
}

static void the_timer_runs_once_for_each_start(void **state)
{
    double seconds = -1;
    assert_refused(device_timer_stop(*state, &seconds), BERTH_ERROR_ARGUMENT, "not running");
    assert_ok(device_timer_start(*state));
    assert_ok(device_timer_stop(*state, &seconds));
    assert_true(seconds >= 0);
    assert_refused(device_timer_stop(*state, &seconds), BERTH_ERROR_ARGUMENT, "not running");
}

static void *fill_then_fail(void *buffer)
{
    return raw_buffer_fill(buffer, 't') == BERTH_OK && raw_buffer_fill(NULL, 0) != BERTH_OK ? buffer : NULL;
}

static void another_thread_can_take_over_and_has_its_own_message(void **state)
{
    struct raw_buffer *buffer = new_buffer(*state, MEMORY_DEVICE, 1);
    pthread_t thread;
    void *returned = NULL;
    char byte = 0;
    assert_refused(device_timer_stop(*state, NULL), BERTH_ERROR_ARGUMENT, "not running");
    assert_int_equal(pthread_create(&thread, NULL, fill_then_fail, buffer), 0);
    assert_int_equal(pthread_join(thread, &returned), 0);
    assert_ptr_equal(returned, buffer);
    assert_non_null(strstr(berth_last_error(), "not running"));
    assert_ok(raw_buffer_read(buffer, 0, &byte, 1));
    assert_int_equal(byte, 't');
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, open_device, close_device)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_device_describes_its_device),      TEST(bytes_survive_every_kind_of_copy),
        TEST(copies_stay_within_their_buffers),   TEST(devices_are_independent),
        TEST(buffers_are_freed_in_any_order),     TEST(impossible_requests_leave_the_device_usable),
        TEST(the_timer_runs_once_for_each_start), TEST(another_thread_can_take_over_and_has_its_own_message),
    };
    backend = &cpu_backend;
    int failures = cmocka_run_group_tests_name("cpu", tests, NULL, NULL);
    backend = &gpu_backend;
    return failures + cmocka_run_group_tests_name("gpu", tests, NULL, NULL);
}
