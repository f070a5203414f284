/* raywarden rollout: waits for a rollout, or writes the annotations that steer one. */
#include <ctype.h>
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/io/system.h"
#include "agent/model/names.h"
#include "agent/view/rollout.h"

/* A shorter --timeout still gets this long to log in and look at the cluster once. */
#define FIRST_LOOK (5 * SECOND)

static int await_rollout(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *name = NULL;
    millis timeout = 0;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"timeout", FLAG_DURATION, &timeout, "DURATION",
         "how long to wait, login included (default 0: no limit)"},
        {0},
    };
    command_parse(command, arguments, flags, &name);
    millis started_at = monotonic_clock();
    session.kubectl.deadline = timeout ? started_at + MAX(timeout, FIRST_LOOK) : 0;
    if (!session_open(&session) || !session_watch(&session, name))
        return session_complain(&session);
    return follow_rollout(&session, false, timeout, started_at);
}

static bool add_group_prefix(struct text *key, const struct cluster *cluster, const char *name,
                             struct error *error)
{
    const struct group *group = cluster_typed_group(cluster, name, error);
    if (!group)
        return false;
    for (const char *c = name; *c; c++)
        text_printf(key, "%c", tolower((unsigned char)*c));
    text_add(key, ".");
    return true;
}

/* A group's own value would outrank the one for the whole cluster. */
static void remove_overrides(json_t *annotations, const json_t *present, const char *key)
{
    JSON_FOR_EACH_MEMBER (stored, value, present)
        if (same(strstr(stored, KEY_PREFIX), key))
            json_object_set_new(annotations, stored, json_null());
}

enum verb { STATUS, RESTART, PAUSE, RESUME, PROMOTE, VERBS };
static const struct command verbs[VERBS];

/* `date` is the API server's time, cut to the second. */
static json_t *value_for(enum verb verb, const json_t *present, bool for_group, millis date)
{
    /* Only pods created before restart-at are replaced, and one may be from this very second. */
    if (verb == RESTART)
        return json_string(format_instant(date + SECOND).text);
    if (verb == PAUSE)
        return json_string("true");
    bool outranks = for_group && json_object_get(present, KEY_PREFIX "paused");
    return outranks ? json_string("false") : json_null();
}

/* Warns of each obstacle once. Returns false if every group has one. */
static bool warn_of_obstacles(const struct world *world, const char *only)
{
    struct error last = {0};
    bool any = false;
    FOR_EACH (group, world_cluster(world)->groups) {
        struct error obstacle = {0};
        if (only && !same_in_any_case(only, group->name))
            continue;
        if (group_can_replace(world, group->name, false, &obstacle))
            any = true;
        else if (!same(obstacle.message, last.message))
            complain(0, "warning: %s", obstacle.message);
        last = failed(&obstacle) ? obstacle : last;
    }
    return any || !failed(&last);
}

/* Each group's own revision is named, so that the next template has a canary again. */
static bool add_promotions(json_t *annotations, const struct cluster *cluster, const char *only,
                           struct error *error)
{
    FOR_EACH (group, cluster->groups) {
        struct settings settings;
        settings_read(&settings, cluster, group);
        if (settings.canary.value < 0 || (only && !same_in_any_case(only, group->name)))
            continue;
        AUTO(text) key = {0};
        add_group_prefix(&key, cluster, group->name, error);
        text_add(&key, KEY_PREFIX "promoted");
        json_object_set_new(annotations, key.data, json_string(group->revision.hash));
    }
    return json_object_size(annotations) ||
           fail(error, "there is no canary to promote: %s has no valid " KEY_PREFIX "canary",
                only ? only : cluster->object.name);
}

/* The RayService, if the cluster takes its settings from that; else the cluster. */
static json_t *find_home_of_settings(struct session *session, json_t *cluster)
{
    bool in_place = cluster_follows_service(world_cluster(&session->world));
    return in_place ? session_find_ray_service(session) : json_incref(cluster);
}

static int steer(const struct command *command, char **arguments)
{
    static const char *const results[] = {[RESTART] = "restarted", "paused", "resumed", "promoted"};
    enum verb verb = (enum verb)(command - verbs);
    AUTO(session) session = {0};
    const char *name = NULL;
    const char *group = NULL;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"group", FLAG_TEXT, &group, "NAME", "only this worker group (default: all)"},
        {0},
    };
    command_parse(command, arguments, flags, &name);
    AUTO_JSON json_t *object = session_open(&session) ? session_find_cluster(&session, name) : NULL;
    const struct cluster *cluster = world_cluster(&session.world);
    AUTO(text) key = {0};
    if (!object || (group && !add_group_prefix(&key, cluster, group, &session.error)))
        return session_complain(&session);
    AUTO_JSON json_t *home = find_home_of_settings(&session, object);
    if (!home)
        return session_complain(&session);
    if (verb == RESTART && !session.call.date)
        return complain(EXIT_FAILURE,
                        "the API server's answer has no Date, so its time is unknown");

    AUTO_JSON json_t *present = own_annotations(json_at(home, "metadata.annotations"));
    AUTO_JSON json_t *annotations = json_object();
    if (verb != PROMOTE) {
        text_add(&key, verb == RESTART ? KEY_PREFIX "restart-at" : KEY_PREFIX "paused");
        if (!group)
            remove_overrides(annotations, present, key.data);
        json_object_set_new(annotations, key.data,
                            value_for(verb, present, group, session.call.date));
    } else if (!add_promotions(annotations, cluster, group, &session.error)) {
        return session_complain(&session);
    }
    AUTO_JSON json_t *changed =
        session_annotate(&session, home == object ? &rayclusters : &rayservices, home, annotations);
    if (!changed)
        return session_complain(&session);

    if (home == object)
        table_put(&session.world.clusters, changed, session.call.date);
    session_find_head(&session);
    const char *result = results[verb];
    if (verb == RESTART && !warn_of_obstacles(&session.world, group))
        result = "annotated, but not restarting yet";
    else if (verb == PROMOTE)
        warn_of_obstacles(&session.world, group);
    else if (verb != RESTART && !sidecar_can_replace(&session.world, &session.error))
        complain(0, "warning: %s", session.error.message);
    printf("%s/%s%s%s %s\n", home == object ? "raycluster" : "rayservice", json_name(home),
           group ? " group " : "", group ? group : "", result);
    return EXIT_SUCCESS;
}

static const struct command verbs[VERBS] = {
    {"rollout status", "Wait until every worker is up to date and ready", "[CLUSTER]",
     .run = await_rollout,
     .details = "Exit code: 0 when done or when a canary is available; 1 on a stall, a timeout or\n"
                "an error; 2 for bad usage.\n\n"
                "Example:\n"
                "  kubectl apply -f cluster.yaml && raywarden rollout status --timeout 30m\n"},
    {"rollout restart", "Replace every worker that exists now", "[CLUSTER]", .run = steer,
     .details = "\nExample:\n  raywarden rollout restart example --group gpu\n"},
    {"rollout pause", "Begin no new drain", "[CLUSTER]", .run = steer,
     .details = "Drains that have begun go on.\n\nExample:\n  raywarden rollout pause -n ml\n"},
    {"rollout resume", "Go on after a pause", "[CLUSTER]", .run = steer,
     .details = "\nExample:\n  raywarden rollout resume -n ml\n"},
    {"rollout promote", "Let a rollout go past its canary", "[CLUSTER]", .run = steer,
     .details = "The next template has a canary again.\n\n"
                "Example:\n  raywarden rollout promote example --group gpu\n"},
};

const struct command rollout_command = {
    "rollout",
    "Wait for, restart, pause, resume or promote a rollout",
    "VERB [FLAG...] [CLUSTER]",
    .run = command_dispatch,
    .subcommands = (const struct command *const[]){&verbs[STATUS], &verbs[RESTART], &verbs[PAUSE],
                                                   &verbs[RESUME], &verbs[PROMOTE], NULL},
    .details =
        CLUSTER_HELP "\n"
                     "Example:\n"
                     "  raywarden rollout restart -n ml && raywarden rollout status -n ml\n"};
