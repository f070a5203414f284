/* The annotations that users write, and what they mean by them. */
#include "tests/sim/sim.h"

#define NO_MOVES (-1)

static const struct choice defaults[KEYS] = {
    {UNAVAILABLE, "", 1}, {SURGE, "", 0},      {WHEN, "", WHEN_NO_ACTORS},
    {TIMEOUT, "", 600},   {FORCE, "", false},  {MIN_READY, "", 0},
    {EVICT, "", false},   {PAUSED, "", false}, {MOVE, "", 0},
    {CANARY, "", -1},     {HEAL, "", 0},       {GUARD, "", true},
    {HEAD, "", false},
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
    {CANARY, "1", 1},
    {CANARY, "0", 0},
    {CANARY, "34%", 34, .percent = true},
    {CANARY, "None", -1},
    {HEAL, "30s", 30},
    {HEAL, "2m", 120},
    {HEAL, "5m", 300},
    {HEAL, "off", 0},
    {GUARD, "off", false},
    {GUARD, "on", true},
    {HEAD, "when-idle", true},
    {HEAD, "When-Idle", true},
    {HEAD, "never", false},
};

static const struct choice moves[] = {
    {MOVE, "none", NO_MOVES},
    {MOVE, "serve", MOVE_SERVE},
    {MOVE, "actors", MOVE_ACTORS},
    {MOVE, "Objects", MOVE_OBJECTS},
    {MOVE, "actors,objects", MOVE_ACTORS | MOVE_OBJECTS},
    {MOVE, "serve, actors", MOVE_SERVE | MOVE_ACTORS},
    {MOVE, "serve,actors,objects", MOVE_SERVE | MOVE_ACTORS | MOVE_OBJECTS},
    {MOVE, "objects actors serve", MOVE_SERVE | MOVE_ACTORS | MOVE_OBJECTS},
    {MOVE, "[serve, actors, objects]", MOVE_SERVE | MOVE_ACTORS | MOVE_OBJECTS},
    {MOVE, "training", MOVE_TRAINING},
    {MOVE, "actors, training", MOVE_ACTORS | MOVE_TRAINING},
    {MOVE, "Training,actors", MOVE_ACTORS | MOVE_TRAINING},
    {MOVE, "actors,tasks", .invalid = true},
};

const char *key_name(enum key key)
{
    static const char *const names[KEYS] = {
        "max-unavailable", "max-surge", "when",   "drain-timeout", "on-timeout",
        "min-ready",       "removal",   "paused", "move",          "canary",
        "heal-after",      "guard",     "head"};
    return names[key];
}

const struct choice *pick_choice(struct sim *sim)
{
    bool of_moves = sim->movable && one_in(sim, 4);
    const struct choice *all = of_moves ? moves : choices;
    int count = of_moves ? LENGTH(moves) : LENGTH(choices);
    const struct choice *choice = &all[pick(sim, count)];
    return choice->invalid ? &all[pick(sim, count)] : choice;
}

const struct choice *setting(const struct spec *spec, int group, enum key key)
{
    if (spec->settings[group][key])
        return spec->settings[group][key];
    return spec->settings[GROUPS][key] ? spec->settings[GROUPS][key] : &defaults[key];
}

unsigned moves_allowed(const struct spec *spec, int group)
{
    int listed = setting(spec, group, MOVE)->value;
    return listed == NO_MOVES ? 0 : (unsigned)listed | MOVE_SERVE | MOVE_OBJECTS;
}

bool settings_are_invalid(const struct spec *spec, int group)
{
    for (enum key key = 0; key < KEYS; key++)
        if (setting(spec, group, key)->invalid)
            return true;
    bool removed = group < GROUPS && !spec_group((struct spec *)spec, group);
    return !removed && !setting(spec, group, UNAVAILABLE)->value &&
           !setting(spec, group, SURGE)->value;
}
