/* raywarden rollout: waits for a rollout, or writes the annotations that steer one. */
#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "agent/cli/console.h"
#include "agent/model/names.h"
#include "agent/view/outlook.h"
#include "agent/view/render.h"

static void print_line(enum colour colour, const char *label, const char *string)
{
    AUTO(text) line = {0};
    text_add_coloured(&line, wants_colour() ? colour : PLAIN, label);
    printf("%s %s\n", line.data, string);
    fflush(stdout);
}

static int follow(struct console *console, millis timeout, millis started_at)
{
    AUTO(text) shown = {0};
    millis moved_at = loop_now(&console->loop);
    for (;; console_wait(console)) {
        AUTO(outlook) outlook = {0};
        outlook_make(&outlook, &console->world, kube_now(&console->kube));
        const char *line = outlook.line.data;
        millis now = loop_now(&console->loop);
        moved_at = outlook.stall ? moved_at : now;
        if (outlook.done) {
            print_line(GREEN, "Done:", line);
            return EXIT_SUCCESS;
        }
        if (outlook.stall && now >= moved_at + outlook.patience)
            return complain(EXIT_FAILURE, "the rollout is stalled (%s): %s", outlook.stall, line);
        if (!same(line, text_string(&shown))) {
            print_line(YELLOW, "Waiting:", line);
            text_truncate(&shown, 0);
            text_add(&shown, line);
        }
        if (timeout && now >= started_at + timeout)
            return complain(EXIT_FAILURE, "the rollout is not done after %s: %s",
                            format_duration(timeout).text, line);
        if (kubectl_proxy_has_ended(&console->kubectl))
            return complain(EXIT_FAILURE, "kubectl proxy has ended");
    }
}

static int await_rollout(const struct command *command, char **arguments)
{
    AUTO(console) console = {0};
    const char *name = NULL;
    millis timeout = 0;
    const struct flag flags[] = {
        CONSOLE_FLAGS(console),
        {"timeout", FLAG_DURATION, &timeout, "DURATION", "how long to wait (default 0: no limit)"},
        {0},
    };
    int exit_code = 0;
    if (!command_parse(command, arguments, flags, &name, &exit_code))
        return exit_code;
    if (!console_open(&console))
        return console_complain(&console);
    millis started_at = loop_now(&console.loop);
    return console_watch(&console, name) ? follow(&console, timeout, started_at)
                                         : console_complain(&console);
}

static bool add_group_prefix(struct text *key, const struct cluster *cluster, const char *name,
                             struct error *error)
{
    AUTO(text) names = {0};
    FOR_EACH (group, cluster->groups) {
        if (strcasecmp(group->name, name) == 0) {
            for (const char *c = name; *c; c++)
                text_printf(key, "%c", tolower((unsigned char)*c));
            text_add(key, ".");
            return true;
        }
        text_separate(&names, ", ");
        text_add(&names, group->name);
    }
    return fail(error, "%s has no worker group \"%.80s\"; it has: %s", cluster->object.name, name,
                names.length ? names.data : "none");
}

/* A group's own value would outrank the one for the whole cluster. */
static void remove_overrides(json_t *annotations, const struct cluster *cluster, const char *key)
{
    const char *stored = NULL;
    json_t *value = NULL;
    json_object_foreach (cluster->annotations, stored, value)
        if (same(strstr(stored, KEY_PREFIX), key))
            json_object_set_new(annotations, stored, json_null());
}

enum change { RESTART, PAUSE, RESUME };

/* `date` is the API server's time, cut to the second. */
static json_t *value_for(enum change change, const struct cluster *cluster, bool for_group,
                         millis date)
{
    /* Only pods created before restart-at are replaced, and one may be from this very second. */
    if (change == RESTART)
        return json_string(format_instant(date + SECOND).text);
    if (change == PAUSE)
        return json_string("true");
    bool outranks = for_group && json_object_get(cluster->annotations, KEY_PREFIX "paused");
    return outranks ? json_string("false") : json_null();
}

static int steer(const struct command *command, char **arguments, enum change change)
{
    static const char *const results[] = {"restarted", "paused", "resumed"};
    AUTO(console) console = {0};
    const char *name = NULL;
    const char *group = NULL;
    const struct flag flags[] = {
        CONSOLE_FLAGS(console),
        {"group", FLAG_TEXT, &group, "NAME", "only this worker group (default: all)"},
        {0},
    };
    int exit_code = 0;
    if (!command_parse(command, arguments, flags, &name, &exit_code))
        return exit_code;
    AUTO_JSON json_t *object = console_open(&console) ? console_find_cluster(&console, name) : NULL;
    const struct cluster *cluster = world_cluster(&console.world);
    AUTO(text) key = {0};
    if (!object || (group && !add_group_prefix(&key, cluster, group, &console.error)))
        return console_complain(&console);
    if (change == RESTART && !console.call.date)
        return complain(EXIT_FAILURE,
                        "the API server's answer has no Date, so its time is unknown");

    AUTO_JSON json_t *annotations = json_object();
    text_add(&key, change == RESTART ? KEY_PREFIX "restart-at" : KEY_PREFIX "paused");
    if (!group)
        remove_overrides(annotations, cluster, key.data);
    json_object_set_new(annotations, key.data,
                        value_for(change, cluster, group, console.call.date));
    if (!console_annotate(&console, &rayclusters, object, annotations))
        return console_complain(&console);
    printf("raycluster/%s%s%s %s\n", cluster->object.name, group ? " group " : "",
           group ? group : "", results[change]);
    if (!cluster_condition(cluster, ROLLOUT_CONDITION))
        complain(0, "warning: this takes effect only once the cluster has the sidecar");
    return EXIT_SUCCESS;
}

static int restart_rollout(const struct command *command, char **arguments)
{
    return steer(command, arguments, RESTART);
}

static int pause_rollout(const struct command *command, char **arguments)
{
    return steer(command, arguments, PAUSE);
}

static int resume_rollout(const struct command *command, char **arguments)
{
    return steer(command, arguments, RESUME);
}

static const struct command verbs[] = {
    {"rollout status", "Wait until every worker is up to date and ready", "[CLUSTER]",
     .run = await_rollout,
     .details = "Exit code: 0 when done, 1 on a stall, a timeout or an error, 2 for bad usage.\n\n"
                "Example:\n"
                "  kubectl apply -f cluster.yaml && raywarden rollout status --timeout 30m\n"},
    {"rollout restart", "Replace every worker that exists now", "[CLUSTER]", .run = restart_rollout,
     .details = "\nExample:\n  raywarden rollout restart example --group gpu\n"},
    {"rollout pause", "Begin no new drain", "[CLUSTER]", .run = pause_rollout,
     .details = "Drains that have begun go on.\n\nExample:\n  raywarden rollout pause -n ml\n"},
    {"rollout resume", "Go on after a pause", "[CLUSTER]", .run = resume_rollout,
     .details = "\nExample:\n  raywarden rollout resume -n ml\n"},
};

static int rollout(const struct command *command, char **arguments)
{
    const char *word = *arguments ? *arguments : "";
    for (size_t i = 0; i < LENGTH(verbs); i++)
        if (same(word, strchr(verbs[i].name, ' ') + 1))
            return verbs[i].run(&verbs[i], arguments + 1);
    if (!same(word, "--help") && !same(word, "-h"))
        return complain(EXIT_USAGE, "rollout must be followed by status, restart, pause or resume");

    printf("%s.\n\nusage: raywarden rollout VERB [FLAG...] [CLUSTER]\n\n", command->summary);
    for (size_t i = 0; i < LENGTH(verbs); i++)
        printf("  %-9s %s\n", strchr(verbs[i].name, ' ') + 1, verbs[i].summary);
    printf("\n%s", command->details);
    return EXIT_SUCCESS;
}

const struct command rollout_command = {
    "rollout", "Wait for, restart, pause or resume a rollout", .run = rollout,
    .details = "The cluster may be left out if the namespace has only one.\n\n"
               "Example:\n"
               "  raywarden rollout restart -n ml && raywarden rollout status -n ml\n"};
