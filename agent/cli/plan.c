/* raywarden plan: has kubectl apply a manifest as a dry run, and says what would follow. */
#include <limits.h>

#include "agent/cli/session.h"
#include "agent/io/system.h"
#include "agent/view/forecast.h"
#include "agent/view/render.h"

enum { EXIT_DIFFERENT = 1, EXIT_TROUBLE = 2 }; /* as kubectl diff has them */

/* The largest clusters' GCS is asked only every 10 s. */
#define OUTLOOK_TIMEOUT (20 * SECOND)

/* An array of the objects as they would be stored. */
static json_t *apply_dry_run(struct session *session, const char *path, bool server_side)
{
    AUTO(text) file = text_of("--filename=%s", path);
    AUTO(text) namespace = text_of("--namespace=%s", session->kube.namespace ?: "");
    AUTO(text) output = {0};
    const char *words[] = {"apply",   "--dry-run=server", "--output=json",
                           file.data, namespace.data,     server_side ? "--server-side" : NULL,
                           NULL};
    if (!kubectl_run(&session->kubectl, words, &output, &session->error))
        return NULL;
    AUTO_JSON json_t *json = json_loadb(text_string(&output), output.length, JSON_ALLOW_NUL, NULL);
    if (!json)
        fail(&session->error, "kubectl apply printed no JSON");
    return json_incref(json_at(json, "items")) ?: json_pack("[O]", json);
}

/* Gives nothing, and no error, if there is no such object. */
static bool find(struct session *session, const struct resource *kind, const char *name,
                 json_t **object)
{
    *object = session_get(session, kind, name);
    return *object || session->call.reply.status == 404;
}

/* Waits for a look at Ray that began after this call, so that no work that was there is missed. */
static json_t *await_outlook(struct session *session)
{
    millis began = monotonic_clock();
    for (millis waited = 0; waited < OUTLOOK_TIMEOUT; waited = monotonic_clock() - began) {
        AUTO_JSON json_t *work = session_ask_sidecar(session, "/work");
        if (!work || json_int_at(work, "ageMilliseconds", INT_MAX) <= waited)
            return json_incref(json_at(work, "groups"));
        session_sleep(session);
    }
    return NULL;
}

static bool add_forecast(struct session *session, json_t *forecasts, json_t *applied,
                         const struct resource *kind)
{
    struct world *world = &session->world;
    AUTO_JSON json_t *live = NULL;
    AUTO_JSON json_t *cluster = NULL;
    AUTO_JSON json_t *outlook = NULL;
    session->kube.namespace = json_text_at(applied, "metadata.namespace");
    world_clear(world);
    world_init(world, "");
    if (!find(session, kind, json_name(applied), &live))
        return false;
    if (kind == &rayclusters)
        cluster = json_incref(live);
    else if (*cluster_made_by(live) &&
             !find(session, &rayclusters, cluster_made_by(live), &cluster))
        return false;

    if (cluster) {
        table_put(&world->clusters, cluster, session->call.date);
        world->clusters.synced = true;
        if (!session_find_pods(session, ""))
            return false;
        outlook = await_outlook(session);
    }
    struct change change = {live, applied, cluster, outlook};
    return !json_array_append_new(forecasts, forecast_make(world, &change, session->call.date));
}

static int plan(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *path = NULL;
    const char *output = "table";
    bool server_side = false;
    const struct flag flags[] = {
        SESSION_FLAGS(session),
        {"filename", FLAG_TEXT, &path, "FILE", "as for kubectl apply; - is standard input", 'f'},
        {"server-side", FLAG_SWITCH, &server_side, .help = "as in kubectl"},
        {"output", FLAG_CHOICE, &output, "table|json", "the format (default table)", 'o'},
        {0},
    };
    int files = count_files(arguments);
    command_parse(command, arguments, flags, NULL);
    if (!path || files > 1)
        return complain(EXIT_USAGE, "plan takes one -f FILE, or -f - for standard input");

    AUTO_JSON json_t *objects = apply_dry_run(&session, path, server_side);
    AUTO_JSON json_t *forecasts = json_array();
    bool good = objects && session_open(&session);
    JSON_FOR_EACH (object, objects) {
        const char *kind = json_text_at(object, "kind");
        if (good && ANY_WORD(same, kind, "RayCluster", "RayService"))
            good = add_forecast(&session, forecasts, object,
                                same(kind, "RayCluster") ? &rayclusters : &rayservices);
    }
    if (!good)
        return complain(EXIT_TROUBLE, "%s", session.error.message);
    if (!json_array_size(forecasts))
        complain(0, "warning: the manifest has no RayCluster or RayService");
    print_result(forecasts, same(output, "json"), text_add_forecasts);
    return JSON_ANY(each, forecasts, forecast_differs(each)) ? EXIT_DIFFERENT : EXIT_SUCCESS;
}

const struct command plan_command = {
    "plan", "Say what applying a manifest would replace, move and wait for", .run = plan,
    .details =
        "It changes nothing, but needs the rights that the apply would.\n"
        "Exit code: 0 if no pod would be made, replaced or removed; 1 if any would; 2 on an\n"
        "error.\n\n"
        "Examples:\n"
        "  raywarden plan -f cluster.yaml\n"
        "  helm template ml ./chart | raywarden plan -f - -o json\n"};
