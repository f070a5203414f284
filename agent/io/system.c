#include "agent/io/system.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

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

millis thread_cpu_time(void)
{
    return read_clock(CLOCK_THREAD_CPUTIME_ID);
}

uint64_t random_number(void)
{
    return (uint64_t)arc4random() << 32 | arc4random();
}

const char *environment(const char *name)
{
    return getenv(name) ?: "";
}

void close_descriptor(const int *descriptor)
{
    if (*descriptor >= 0)
        close(*descriptor);
}

bool read_up_to(int file, size_t limit, struct text *content)
{
    char piece[4096];
    ssize_t size = 0;
    while (content->length <= limit && (size = read(file, piece, sizeof piece)) > 0)
        text_add_bytes(content, piece, (size_t)size);
    return size >= 0;
}

bool read_small_file(const char *path, struct text *content, struct error *error)
{
    AUTO_CLOSE int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    struct stat about;
    if (file < 0 || fstat(file, &about) < 0)
        return fail(error, "read %s: %s", path, strerror(errno));
    if (!S_ISREG(about.st_mode) || about.st_size > 1 << 20)
        return fail(error, "read %s: not a regular file of at most 1 MiB", path);
    text_set(content, "");
    if (!read_up_to(file, 16 << 20, content))
        return fail(error, "read %s: %s", path, strerror(errno));
    while (content->length && isspace((unsigned char)content->data[content->length - 1]))
        text_truncate(content, content->length - 1);
    return true;
}
