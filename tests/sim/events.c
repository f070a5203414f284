/* Simulated time, seeded chance and the trace. */
#include <stdio.h>

#include "tests/sim/sim.h"

int pick(struct sim *sim, int count)
{
    /* SplitMix64, under which neighbouring seeds give unrelated histories. */
    uint64_t bits = sim->random += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return (int)(((bits >> 32) * (uint64_t)count) >> 32);
}

bool one_in(struct sim *sim, int odds)
{
    return pick(sim, odds) == 0;
}

bool fault(struct sim *sim)
{
    return !sim->calm && one_in(sim, sim->fault_odds);
}

millis span(struct sim *sim, millis shortest, millis longest)
{
    int width = (int)(longest - shortest) >> pick(sim, 6);
    return shortest + pick(sim, width + 1);
}

void after(struct sim *sim, millis delay, handler *handle, int argument)
{
    if (sim->event_count == LENGTH(sim->events))
        abort();
    struct event event = {sim->now + MAX(delay, 0), handle, argument};
    struct event *place = &sim->events[sim->event_count++];
    for (; place != sim->events && place[-1].at <= event.at; place--)
        place[0] = place[-1];
    *place = event;
}

void cancel(struct sim *sim, handler *handle)
{
    size_t kept = 0;
    for (size_t i = 0; i < sim->event_count; i++)
        if (sim->events[i].handle != handle)
            sim->events[kept++] = sim->events[i];
    sim->event_count = kept;
}

void within(struct sim *sim, millis delay, handler *handle)
{
    for (size_t i = sim->event_count; i--;) {
        if (sim->events[i].handle != handle)
            continue;
        if (sim->events[i].at <= sim->now + delay)
            return;
        memmove(&sim->events[i], &sim->events[i + 1],
                (--sim->event_count - i) * sizeof *sim->events);
        break;
    }
    after(sim, delay, handle, 0);
}

bool run_next_event(struct sim *sim)
{
    if (!sim->event_count || failed(&sim->broken))
        return false;
    struct event event = sim->events[--sim->event_count];
    sim->now = event.at;
    event.handle(sim, event.argument);
    return true;
}

void trace(const struct sim *sim, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    printf("%.12s  ", format_precise_instant(sim->now).text + strlen("2030-01-02T"));
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

void break_promise(struct sim *sim, const char *format, ...)
{
    if (failed(&sim->broken))
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sim->broken.message, sizeof sim->broken.message, format, arguments);
    va_end(arguments);
    TRACE(sim, "BROKEN: %s", sim->broken.message);
}
