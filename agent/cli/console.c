#include "agent/cli/console.h"

#include <unistd.h>

#include "agent/io/system.h"
#include "agent/model/names.h"
#include "agent/view/head.h"

/* Long enough for a login in a browser, which kubectl begins on the first request. */
#define USUAL_TIMEOUT (2 * MINUTE)
#define TICK (SECOND / 5)
#define MAX_NAMED 5

static void on_done(struct http_call *call)
{
    uv_stop(&((struct console *)call->owner)->loop);
}

bool console_open(struct console *console)
{
    struct kube *kube = &console->kube;
    if (!kube->namespace &&
        !kubectl_find_namespace(&console->kubectl, &console->default_namespace, &console->error))
        return false;
    if (!kubectl_start_proxy(&console->kubectl, &console->error))
        return false;
    if (uv_loop_init(&console->loop) < 0)
        return fail(&console->error, "cannot make an event loop");

    uv_timer_init(&console->loop, &console->tick);
    http_client_start(&console->client, &console->loop);
    console->client.unix_socket = console->kubectl.socket;
    console->call = (struct http_call){console, .on_done = on_done};
    kube->client = &console->client;
    kube->url = "http://localhost";
    kube->namespace = kube->namespace ? kube->namespace : console->default_namespace.data;
    world_init(&console->world, "");
    console->world.pods.kind = &pod_with_sidecar_kind;
    return true;
}

void console_clear(struct console *console)
{
    kubectl_stop_proxy(&console->kubectl); /* first, or it would complain of the broken watches */
    text_clear(&console->default_namespace);
    if (!console->kube.client)
        return;
    reflector_stop(&console->clusters);
    reflector_stop(&console->pods);
    http_call_clear(&console->call);
    http_client_stop(&console->client);
    uv_close((uv_handle_t *)&console->tick, NULL);
    uv_run(&console->loop, UV_RUN_DEFAULT);
    uv_loop_close(&console->loop);
    world_clear(&console->world);
}

int console_complain(const struct console *console)
{
    return complain(EXIT_FAILURE, "%s", console->error.message);
}

static json_t *parse_answer(const struct http_call *call)
{
    return json_loadb(text_string(&call->body), call->body.length, JSON_ALLOW_NUL, NULL);
}

static bool explain(struct console *console, const struct kube_request *request)
{
    const struct reply *reply = &console->call.reply;
    AUTO_JSON json_t *answer = parse_answer(&console->call);
    const char *message = answer ? json_text_at(answer, "message") : console->call.body.data;
    if (reply->outcome != OUTCOME_ANSWERED)
        fail(&console->error, "%s", reply->detail);
    else if (reply->status == 404 && !*json_text_at(answer, "details.name"))
        fail(&console->error, "404: the server has no such resource; is KubeRay installed?");
    else
        fail(&console->error, "%d: %s", reply->status, message ? message : "no reason given");
    return fail_within(&console->error, "%s %s in \"%s\"", request->verb, request->resource->name,
                       console->kube.namespace);
}

/* Not kube_send(), whose errors advise on the sidecar's Role and whose writes bear its name. */
bool console_call(struct console *console, struct kube_request request)
{
    AUTO(text) url = {0};
    AUTO(text) body = {0};
    const char *method = request_method(&request);
    if (request.body)
        text_add_json(&body, request.body);
    request.body = NULL;
    text_add(&url, console->kube.url);
    text_add_request_target(&url, &request, console->kube.namespace);
    http_send(&console->client, &console->call,
              &(struct http_request){method, url.data, request.patch_type, .body = body.data,
                                     .body_size = body.length,
                                     .timeout = request.timeout ? request.timeout : USUAL_TIMEOUT});
    while (http_call_is_busy(&console->call))
        uv_run(&console->loop, UV_RUN_DEFAULT);
    const struct reply *reply = &console->call.reply;
    return (reply->outcome == OUTCOME_ANSWERED && reply->status / 100 == 2) ||
           explain(console, &request);
}

static json_t *read_object(struct console *console, struct kube_request request)
{
    if (!console_call(console, request))
        return NULL;
    json_t *object = parse_answer(&console->call);
    if (!object)
        fail(&console->error, "%s %s: the answer is not JSON", request.verb,
             request.resource->name);
    return object;
}

json_t *console_get(struct console *console, const struct resource *resource, const char *name)
{
    size_t kind = strcspn(name, "./");
    const char *slash = strchr(name, '/');
    const char *bare = slash && kind && !strncmp(name, resource->name, kind) ? slash + 1 : name;
    if (!*bare || *bare == '.' || strchr(bare, '/')) {
        fail(&console->error, "\"%.80s\" names none of the %s", name, resource->name);
        return NULL;
    }
    return read_object(console, (struct kube_request){"get", resource, .name = bare});
}

bool console_annotate(struct console *console, const struct resource *resource,
                      const json_t *object, json_t *annotations)
{
    /* The uid keeps the write off a successor of the same name. */
    AUTO_JSON json_t *patch =
        json_pack("{s{ss sO}}", "metadata", "uid", json_text_at(object, "metadata.uid"),
                  "annotations", annotations);
    return console_call(
        console, (struct kube_request){"patch", resource, json_text_at(object, "metadata.name"),
                                       .query = "fieldManager=kubectl-" FIELD_MANAGER,
                                       .patch_type = MERGE_PATCH, .body = patch});
}

static json_t *find_only_cluster(struct console *console)
{
    AUTO_JSON json_t *list =
        read_object(console, (struct kube_request){"list", &rayclusters, .query = "limit=6"});
    const json_t *items = json_at(list, "items");
    if (!list || json_array_size(items) == 1)
        return json_incref(json_array_get(items, 0));

    AUTO(text) names = {0};
    JSON_FOR_EACH (item, items) {
        text_separate(&names, ", ");
        text_add(&names, item_index < MAX_NAMED ? json_text_at(item, "metadata.name") : "...");
    }
    if (names.length)
        fail(&console->error, "\"%s\" has several RayClusters; name one: %s",
             console->kube.namespace, names.data);
    else
        fail(&console->error, "there is no RayCluster in \"%s\"; -n names another namespace",
             console->kube.namespace);
    return NULL;
}

json_t *console_find_cluster(struct console *console, const char *name)
{
    json_t *cluster = name ? console_get(console, &rayclusters, name) : find_only_cluster(console);
    if (cluster)
        table_put(&console->world.clusters, cluster, console->call.date);
    return cluster;
}

static void on_change(struct reflector *reflector)
{
    (void)reflector; /* the commands look at the world once a tick, however fast it changes */
}

static void reflect(struct console *console, struct reflector *reflector, const char *parameter,
                    const char *key)
{
    AUTO(text) selector = {0};
    text_printf(&selector, "%s=%s", key, world_cluster(&console->world)->object.name);
    reflector->kube = &console->kube;
    reflector->log = &console->log;
    reflector->on_change = on_change;
    reflector_start(reflector, parameter, selector.data);
}

bool console_watch(struct console *console, const char *name)
{
    struct world *world = &console->world;
    AUTO_JSON json_t *cluster = console_find_cluster(console, name);
    if (!cluster)
        return false;
    console->clusters = (struct reflector){.resource = &rayclusters, .table = &world->clusters};
    console->pods = (struct reflector){.resource = &pods, .table = &world->pods};
    reflect(console, &console->clusters, "fieldSelector", "metadata.name");
    reflect(console, &console->pods, "labelSelector", LABEL_CLUSTER);
    while (!world->clusters.synced || !world->pods.synced) {
        console->error =
            failed(&world->pods.last_error) ? world->pods.last_error : world->clusters.last_error;
        if (failed(&console->error))
            return false;
        uv_run(&console->loop, UV_RUN_ONCE);
    }
    return true;
}

static void on_tick(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

void console_wait(struct console *console)
{
    uv_timer_start(&console->tick, on_tick, TICK, 0);
    uv_run(&console->loop, UV_RUN_DEFAULT);
}

bool wants_colour(void)
{
    return isatty(STDOUT_FILENO) && !*environment("NO_COLOR") && !same(environment("TERM"), "dumb");
}
