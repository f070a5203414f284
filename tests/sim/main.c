/* Runs seeded histories, and reports what they reached. See README.md. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>

#include "tests/sim/sim.h"

#define EPOCH ((millis)1893456000 * SECOND) /* 2030 */
#define MAX_EVENTS 50000

/* Fewer histories than this need not reach everything. */
#define ENOUGH_HISTORIES 2000

static int running_seed;

/* The fakes abort when one of their tables is full. */
static void name_seed(UNUSED int signal)
{
    /* NOLINTNEXTLINE(bugprone-signal-handler,cert-sig30-c): abort() interrupts nothing */
    dprintf(2, "seed %d aborts\n", running_seed);
}

static void run_until_still(struct sim *sim)
{
    for (int events = 0; run_next_event(sim); events++)
        REQUIRE(sim, events < MAX_EVENTS, "P8: raywarden never comes to rest");
}

static bool run_history(struct sim *sim, int seed, struct reach *reach, bool tracing)
{
    memset(sim, 0, sizeof *sim);
    running_seed = seed;
    sim->random = (uint64_t)seed;
    sim->now = EPOCH;
    sim->reach = reach;
    sim->tracing = tracing;

    users_begin(sim);
    run_until_still(sim);
    if (!check_ending(sim) && !failed(&sim->broken)) {
        users_remove_obstacles(sim);
        run_until_still(sim);
        REQUIRE(sim, check_ending(sim), "P8: nothing is in the way, but the rollout does not end");
    }
    sim->tracing = false;
    sidecar_stop(sim);
    job_forget(sim);
    FOR_EACH_POD (pod, sim)
        hook_stop(sim, pod);
    return !failed(&sim->broken);
}

static bool report_count(const char *kind, const char *name, long count)
{
    printf("%-9s %-28s %10ld%s\n", kind, name, count, count ? "" : "  never reached");
    return count > 0;
}

/* Returns whether everything was reached. */
static bool report(const struct reach *reach)
{
    static const char *const feats[FEATS] = {
        [FEAT_CRASH_MID_ACTION] = "crash between two steps",
        [FEAT_CONFLICT] = "lost race",
        [FEAT_LOST_REPLY] = "write whose reply is lost",
        [FEAT_LOSS_REPORTED] = "loss reported",
        [FEAT_NOTE_WITHDRAWN] = "hook's note withdrawn",
        [FEAT_RAYLET_FOUND] = "raylet found without GCS",
        [FEAT_LEASE_LOST] = "Lease lost",
        [FEAT_EVICTION_REFUSED] = "eviction refused",
        [FEAT_FORCED_REMOVAL] = "forced removal",
        [FEAT_MULTI_HOST_DRAIN] = "multi-host drain",
        [FEAT_SURGE_ENDED] = "surge ended",
        [FEAT_SURGE_UNDONE] = "surge undone by an apply",
        [FEAT_AUTOSCALER_LISTED] = "autoscaler lists a pod",
        [FEAT_SURGE_KEPT] = "surge kept by an apply",
        [FEAT_MINIMUM_RESTORED] = "minReplicas restored",
        [FEAT_MINIMUM_RESET] = "minReplicas reset by apply",
        [FEAT_MINIMUM_PAST_MAXIMUM] = "maxReplicas cuts a surge",
        [FEAT_DRAIN_DECLINED] = "drain declined for new work",
        [FEAT_RESULT_SAVED] = "result or owner held",
        [FEAT_FORGOTTEN_HOLD] = "forgotten hold released",
        [FEAT_HOOK_RELEASED] = "hook sees its node end",
        [FEAT_HOOK_FORCED] = "hook cut short by force",
        [FEAT_LAST_SOURCE] = "last source chosen",
        [FEAT_REPLICA_MOVED] = "replica moved",
        [FEAT_REPLICA_STOPPED] = "replica stopped for lack of room",
        [FEAT_FAILED_HEIR] = "failed heir goes beside a drain",
        [FEAT_SURGE_GIVEN_UP] = "surge given up",
        [FEAT_OVERWRITTEN] = "cluster overwritten in a rollout",
        [FEAT_ACTOR_MOVED] = "actor moved",
        [FEAT_RUN_MOVED] = "run moved",
        [FEAT_PEERS_MOVED] = "run moved off several workers",
        [FEAT_COPIED_REMOVAL] = "removal with copied objects",
        [FEAT_COPIED_HOOK] = "hook cut short by copies",
        [FEAT_MOVER_KILLED] = "mover killed in a pass",
        [FEAT_MOVER_STOPPED] = "silent mover stopped",
        [FEAT_MOVER_ORPHANED] = "mover ends by itself",
        [FEAT_CERTAIN_END_MET] = "drained before a certain end",
        [FEAT_NOTICE_WITHDRAWN] = "notice withdrawn",
        [FEAT_CANARY_CHOSEN] = "canary chosen",
        [FEAT_DESPITE_PAUSE] = "replaced despite a pause",
        [FEAT_HEALED] = "worker healed",
        [FEAT_HEALING_BACKED_OFF] = "healing backs off",
        [FEAT_GUARDED] = "eviction refused by the guard",
        [FEAT_GIVEN_UP] = "replaced with --now",
        [FEAT_LAST_CALL] = "restart before a deadline",
        [FEAT_BUNDLE_FREED] = "stranded bundle freed",
        [FEAT_HOLD_LASTED] = "hold outlasted a restart of GCS",
        [FEAT_GROUP_SWEPT] = "dead node's placement group removed",
        [FEAT_HEAD_REPLACED] = "idle head replaced",
        [FEAT_HEAD_SURVIVED] = "head replaced with Redis",
        [FEAT_REMOVED_GROUP_LEFT] = "removed group's pod evicted",
        [FEAT_SCALED_DOWN] = "scaled down by command",
    };
    bool all = true;
    for (enum action_kind kind = 0; kind < ACTION_KINDS; kind++)
        all &= report_count("action", action_name(kind), reach->actions[kind]);
    for (enum reason reason = 0; reason < LENGTH(reach->reasons); reason++)
        if (reason != REASON_UNSUPPORTED) /* the fake operator labels every replica */
            all &= report_count("reason", reason_name(reason), reach->reasons[reason]);
    for (enum feat feat = 0; feat < FEATS; feat++)
        all &= report_count("case", feats[feat], reach->feats[feat]);
    for (enum loss loss = LOST_UNPERMITTED + 1; loss < LOSSES; loss++)
        report_count("loss", loss_names[loss], reach->losses[loss]);
    return all;
}

struct options {
    int seed, first, count;
    bool keep_going;
    const char *expected; /* the promise that a planted bug must break */
};

static bool parse_options(struct options *options, char **words)
{
    for (; *words; words++) {
        int *number = same(*words, "--seed") ? &options->seed : NULL;
        number = same(*words, "--first") ? &options->first : number;
        number = same(*words, "--count") ? &options->count : number;
        if (same(*words, "--keep-going"))
            options->keep_going = true;
        else if (same(*words, "--expect") && words[1])
            options->expected = *++words;
        else if (!number || !*++words || !parse_integer(*words, 1, INT_MAX / 2, number))
            return false;
    }
    return true;
}

static bool breaks_expected(struct sim *sim, const struct options *options, struct reach *reach)
{
    for (int seed = options->first; seed < options->first + options->count; seed++) {
        const char *rest = run_history(sim, seed, reach, false)
                               ? NULL
                               : after_prefix(sim->broken.message, options->expected);
        if (rest && *rest == ':') {
            printf("seed %d breaks %s\n", seed, sim->broken.message);
            return true;
        }
    }
    printf("no history breaks %s\n", options->expected);
    return false;
}

int main(int argc, char **argv)
{
    struct options options = {.first = 1, .count = ENOUGH_HISTORIES};
    if (argc < 1 || !parse_options(&options, argv + 1)) {
        fputs("usage: sim [--first SEED] [--count N] [--keep-going]\n"
              "       sim --seed SEED\n"
              "       sim --expect PROMISE [--count N]\n",
              stderr);
        return 2;
    }

    signal(SIGABRT, name_seed);
    setvbuf(stdout, NULL, _IOLBF, 0);
    AUTO_FREE struct sim *sim = allocate(sizeof *sim);
    struct reach reach = {0};
    if (options.seed)
        return !run_history(sim, options.seed, &reach, true);

    if (options.expected)
        return !breaks_expected(sim, &options, &reach);

    int broken = 0;
    for (int seed = options.first; seed < options.first + options.count; seed++) {
        if (run_history(sim, seed, &reach, false))
            continue;
        broken++;
        if (!options.keep_going)
            run_history(sim, seed, &reach, true);
        printf("seed %d breaks %s\n", seed, sim->broken.message);
        if (!options.keep_going)
            return 1;
    }
    bool thorough = report(&reach) || options.count < ENOUGH_HISTORIES;
    printf("%d histories, %ld plans, %d with a broken promise\n", options.count, reach.plans,
           broken);
    return broken || !thorough;
}
