/* Preloaded into a dynamically linked raywarden, to fail its allocations and move its wall clock.
 *
 *   FAIL_EVERY=N       every Nth allocation fails
 *   CLOCK_SHIFT=FILE   the wall clock is ahead by the seconds in FILE, which may change
 */
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");

static long period;
static atomic_long allocations;

__attribute__((constructor)) static void read_period(void)
{
    const char *value = getenv("FAIL_EVERY");
    period = value ? strtol(value, NULL, 10) : 0;
}

static bool fails(void)
{
    if (!period || ++allocations % period)
        return false;
    errno = ENOMEM;
    return true;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's are reserved */
void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails() ? NULL : real_realloc(memory, size);
}

static long shift(void)
{
    char seconds[32] = "";
    const char *path = getenv("CLOCK_SHIFT");
    int file = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (file < 0)
        return 0;
    ssize_t size = read(file, seconds, sizeof seconds - 1);
    close(file);
    return size > 0 ? strtol(seconds, NULL, 10) : 0;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    if (syscall(SYS_clock_gettime, clock, now) < 0)
        return -1;
    now->tv_sec += clock == CLOCK_REALTIME ? shift() : 0;
    return 0;
}

time_t time(time_t *result)
{
    struct timespec now = {0};
    clock_gettime(CLOCK_REALTIME, &now);
    if (result)
        *result = now.tv_sec;
    return now.tv_sec;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
