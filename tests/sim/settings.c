/* The annotations that users write, and what they mean by them. */
#include "tests/sim/sim.h"

static const struct choice defaults[KEYS] = {
    {UNAVAILABLE, "", 1}, {SURGE, "", 0},     {WHEN, "", WHEN_NO_ACTORS}, {TIMEOUT, "", 600},
    {FORCE, "", false},   {MIN_READY, "", 0}, {EVICT, "", false},         {PAUSED, "", false},
};

/* Durations are in seconds. */
static const struct choice choices[] = {
    {UNAVAILABLE, "0", 0},
    {UNAVAILABLE, "1", 1},
    {UNAVAILABLE, "2", 2},
    {UNAVAILABLE, "25 %", 25, .percent = true},
    {UNAVAILABLE, "70%", 70, .percent = true},
    {UNAVAILABLE, "-1", .invalid = true},
    {SURGE, "0", 0},
    {SURGE, "1", 1},
    {SURGE, " 1", 1},
    {SURGE, "2", 2},
    {SURGE, "50%", 50, .percent = true},
    {SURGE, "100%", 100, .percent = true},
    {WHEN, "idle", WHEN_IDLE},
    {WHEN, "always", WHEN_ALWAYS},
    {WHEN, "Always", WHEN_ALWAYS},
    {TIMEOUT, "5s", 5},
    {TIMEOUT, "1m30s", 90},
    {TIMEOUT, "90", .invalid = true},
    {FORCE, "force", true},
    {FORCE, "Force", true},
    {FORCE, "wait", false},
    {MIN_READY, "30s", 30},
    {EVICT, "evict", true},
    {EVICT, "Evict", true},
    {EVICT, "list", false},
    {EVICT, "delete", .invalid = true},
    {PAUSED, "True", true},
    {PAUSED, "false", false},
};

const char *key_name(enum key key)
{
    static const char *const names[KEYS] = {"max-unavailable", "max-surge",  "when",
                                            "drain-timeout",   "on-timeout", "min-ready",
                                            "removal",         "paused"};
    return names[key];
}

const struct choice *pick_choice(struct sim *sim)
{
    const struct choice *choice = &choices[pick(sim, LENGTH(choices))];
    return choice->invalid ? &choices[pick(sim, LENGTH(choices))] : choice;
}

const struct choice *setting(const struct spec *spec, int group, enum key key)
{
    if (spec->settings[group][key])
        return spec->settings[group][key];
    return spec->settings[GROUPS][key] ? spec->settings[GROUPS][key] : &defaults[key];
}

bool settings_are_invalid(const struct spec *spec, int group)
{
    for (enum key key = 0; key < KEYS; key++)
        if (setting(spec, group, key)->invalid)
            return true;
    return !setting(spec, group, UNAVAILABLE)->value && !setting(spec, group, SURGE)->value;
}
