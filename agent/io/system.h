/* What the process asks of the system directly. The deciding code never includes this. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/time.h"

#define AUTO_CLOSE __attribute__((cleanup(close_descriptor)))
void close_descriptor(const int *descriptor);

millis wall_clock(void);
millis monotonic_clock(void);
millis thread_cpu_time(void);
uint64_t random_number(void);
size_t descriptor_limit(void);

/* The variable's value, or "". */
const char *environment(const char *name);

/* Adds a file's bytes, until its end or until there are more than `limit`. Sets errno on failure.
 */
bool read_up_to(int file, size_t limit, struct text *content);

/* Replaces `content` with a regular file of at most 1 MiB, without the white space at its end.
 * One in /proc has no size, and is cut after 16 MiB. Meant for files in memory: it does not block.
 */
bool read_small_file(const char *path, struct text *content, struct error *error);
