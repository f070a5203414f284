#include "agent/io/system.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "agent/base/memory.h"

static millis read_clock(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND + now.tv_nsec / 1000000;
}

millis wall_clock(void)
{
    return read_clock(CLOCK_REALTIME);
}

millis monotonic_clock(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

size_t descriptor_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

double thread_cpu_seconds(void)
{
    struct timespec used = {0};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

uint64_t random_number(void)
{
    uint64_t number = 0;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        return (uint64_t)wall_clock();
    return number;
}

const char *environment(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

void close_descriptor(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

bool read_small_file(const char *path, struct text *content, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    if (file < 0 || fstat(file, &about) < 0)
        return fail(error, "read %s: %s", path, strerror(errno));
    if (!S_ISREG(about.st_mode) || about.st_size > 1 << 20)
        return fail(error, "read %s: not a regular file of at most 1 MiB", path);

    AUTO_FREE char *bytes = allocate((size_t)about.st_size);
    ssize_t size = read(file, bytes, (size_t)about.st_size);
    if (size < 0)
        return fail(error, "read %s: %s", path, strerror(errno));
    while (size > 0 && isspace((unsigned char)bytes[size - 1]))
        size--;
    text_truncate(content, 0);
    text_add_bytes(content, bytes, (size_t)size);
    return true;
}
