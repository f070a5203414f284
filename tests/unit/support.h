/* What every suite uses. JSON in tests is written with ' for ". */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#undef fail /* raywarden has a function of that name */

#include "agent/base/error.h"
#include "agent/base/json.h"
#include "agent/base/memory.h"

#define TEST(name) static void name(__attribute__((unused)) void **state)

/* Fails the test, and says which row of a table it was at. */
#define CHECK(condition, ...) ((condition) ? (void)0 : give_up(__FILE__, __LINE__, __VA_ARGS__))
__attribute__((noreturn))
PRINTF(3, 4) void give_up(const char *file, int line, const char *format, ...);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* NULL on either side stands for no value at all. */
#define assert_json(json, expected) check_json(json, expected, __FILE__, __LINE__)
void check_json(const json_t *json, const char *expected, const char *file, int line);

PRINTF(1, 2) json_t *parse(const char *format, ...);
PRINTF(1, 0) json_t *parse_with(const char *format, va_list arguments);

/* The next of the random numbers that began with `seed`. */
static inline size_t below(size_t limit, uint64_t *seed)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed >> 33) % limit;
}

/* A socket that is bound to a free port of 127.0.0.1, and refuses connections. */
int reserve_port(int *port);

int test_base(void);
int test_canary(void);
int test_commands(void);
int test_guard(void);
int test_hook(void);
int test_room(void);
int test_upgrade(void);
int test_training(void);
int test_head(void);
int test_retiring(void);
int test_forecast(void);
int test_heal(void);
int test_lease(void);
int test_loop(void);
int test_model(void);
int test_move(void);
int test_notices(void);
int test_planner(void);
int test_probes(void);
int test_properties(void);
int test_revision(void);
int test_settings(void);
int test_status(void);
int test_unicode(void);
int test_wire(void);
