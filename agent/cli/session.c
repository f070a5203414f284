#include "agent/cli/session.h"

#include <stdio.h>
#include <unistd.h>

#include "agent/io/system.h"
#include "agent/model/names.h"

/* Long enough for a login in a browser, which kubectl begins on the first request. */
#define USUAL_TIMEOUT (2 * MINUTE)
#define TICK (SECOND / 5)
#define LEASE_PERIOD (2 * SECOND)
#define TIMED_OUT "no answer within --timeout; the login or the API server is slow"
#define MAX_NAMED 5

static void on_done(struct http_call *call)
{
    uv_stop(&((struct session *)call->owner)->client.loop);
}

bool session_open(struct session *session)
{
    struct kube *kube = &session->kube;
    if (!kube->namespace &&
        !kubectl_find_namespace(&session->kubectl, &session->default_namespace, &session->error))
        return false;
    if (!kubectl_start_proxy(&session->kubectl, &session->error) ||
        !http_client_start(&session->client, &session->error))
        return false;

    timer_init(&session->tick, &session->client, session);
    session->client.unix_socket = session->kubectl.socket;
    session->call = (struct http_call){session, .on_done = on_done};
    kube->client = &session->client;
    kube->url = "http://localhost";
    kube->namespace = kube->namespace ?: session->default_namespace.data;
    world_init(&session->world, "");
    return true;
}

void session_clear(struct session *session)
{
    kubectl_stop_proxy(&session->kubectl); /* first, or it would complain of the broken watches */
    text_clear(&session->default_namespace);
    if (!session->kube.client)
        return;
    reflector_stop(&session->clusters);
    reflector_stop(&session->pods);
    reflector_stop(&session->ray_services);
    http_call_clear(&session->call);
    uv_close((uv_handle_t *)&session->tick, NULL);
    http_client_stop(&session->client);
    world_clear(&session->world);
}

int session_complain(const struct session *session)
{
    return complain(EXIT_FAILURE, "%s", session->error.message);
}

static void explain(struct session *session, const struct kube_request *request,
                    const json_t *answer)
{
    const struct reply *reply = &session->call.reply;
    const char *message = answer ? json_text_at(answer, "message") : session->call.body.data;
    if (reply->outcome == OUTCOME_SILENT && session->kubectl.deadline)
        fail(&session->error, TIMED_OUT);
    else if (reply->outcome != OUTCOME_ANSWERED)
        fail(&session->error, "%s", reply->detail);
    else if (reply->status / 100 == 2)
        fail(&session->error, "the answer is not JSON");
    else if (reply->status == 404 && !*json_text_at(answer, "details.name"))
        fail(&session->error, "404: the server has no such resource; is KubeRay installed?");
    else
        fail(&session->error, "%d: %s", reply->status, message ?: "no reason given");
    if (request->resource->global)
        fail_within(&session->error, "%s %s in all namespaces", request->verb,
                    request->resource->name);
    else
        fail_within(&session->error, "%s %s in \"%s\"", request->verb, request->resource->name,
                    session->kube.namespace);
    if (reply->status >= 500) /* as the proxy answers when it reaches no server */
        kubectl_blame_kubeconfig(&session->kubectl, &session->error);
}

/* Not kube_send(), whose errors advise on the sidecar's Role and whose writes bear its name. */
json_t *session_call(struct session *session, struct kube_request request)
{
    AUTO(text) body = {0};
    struct http_call *call = &session->call;
    const char *method = request_method(&request);
    millis timeout =
        session->kubectl.deadline ? MAX(kubectl_time_left(&session->kubectl), 1) : USUAL_TIMEOUT;
    if (request.body)
        text_add_json(&body, request.body);
    request.body = NULL;
    AUTO(text) url = text_of("%s", session->kube.url);
    text_add_request_target(&url, &request, session->kube.namespace);
    http_send(&session->client, call,
              &(struct http_request){method, url.data, request.patch_type, .body = body.data,
                                     .body_size = body.length,
                                     .timeout = request.timeout ?: timeout});
    while (http_call_is_busy(call))
        uv_run(&session->client.loop, UV_RUN_DEFAULT);

    AUTO_JSON json_t *answer =
        json_loadb(text_string(&call->body), call->body.length, JSON_ALLOW_NUL, NULL);
    if (answer && call->reply.outcome == OUTCOME_ANSWERED && call->reply.status / 100 == 2)
        return json_incref(answer);
    explain(session, &request, answer);
    return NULL;
}

/* What follows the kind and its slash, if `name` begins with those; else NULL. */
static const char *after_kind(const char *name, const struct resource *resource)
{
    size_t kind = strcspn(name, "./");
    const char *slash = strchr(name, '/');
    return slash && kind && !strncasecmp(name, resource->name, kind) ? slash + 1 : NULL;
}

json_t *session_get(struct session *session, const struct resource *resource, const char *name)
{
    const char *bare = after_kind(name, resource) ?: name;
    if (!*bare || *bare == '.' || strchr(bare, '/')) {
        fail(&session->error, "\"%.*s\" names none of the %s", AT_MOST(80, name), resource->name);
        return NULL;
    }
    return session_call(session, (struct kube_request){"get", resource, .name = bare});
}

static json_t *list_pages(struct session *session, const struct resource *resource,
                          const char *labels)
{
    AUTO_JSON json_t *objects = json_array();
    AUTO(text) next_page = {0};
    do {
        AUTO(text) query = text_of("limit=50&labelSelector=");
        text_add_url_part(&query, labels);
        text_printf(&query, "&continue=%s", text_string(&next_page));
        AUTO_JSON json_t *page =
            session_call(session, (struct kube_request){"list", resource, .query = query.data});
        if (!page)
            return NULL;
        json_array_extend(objects, json_at(page, "items"));
        text_clear(&next_page);
        text_add_url_part(&next_page, json_text_at(page, "metadata.continue"));
    } while (next_page.length);
    return json_incref(objects);
}

json_t *session_list_all(struct session *session, const struct resource *resource,
                         const char *labels)
{
    return list_pages(session, &(struct resource){resource->group, resource->name, .global = true},
                      labels);
}

json_t *session_annotate(struct session *session, const struct resource *resource,
                         const json_t *object, json_t *annotations)
{
    /* The uid keeps the write off a successor of the same name. */
    AUTO_JSON json_t *patch =
        json_pack("{s{ss sO}}", "metadata", "uid", json_text_at(object, "metadata.uid"),
                  "annotations", annotations);
    return session_call(session,
                        (struct kube_request){"patch", resource, json_name(object),
                                              .query = "fieldManager=kubectl-" FIELD_MANAGER,
                                              .patch_type = MERGE_PATCH, .body = patch});
}

static json_t *find_only_cluster(struct session *session)
{
    AUTO_JSON json_t *list =
        session_call(session, (struct kube_request){"list", &rayclusters, .query = "limit=6"});
    const json_t *items = json_at(list, "items");
    if (!list || json_array_size(items) == 1)
        return json_incref(json_array_get(items, 0));

    AUTO(text) names = {0};
    JSON_FOR_EACH (item, items)
        text_join(&names, ", ", "%s", item_index < MAX_NAMED ? json_name(item) : "...");
    if (names.length)
        fail(&session->error, "\"%s\" has several RayClusters; name one: %s",
             session->kube.namespace, names.data);
    else
        fail(&session->error, "there is no RayCluster in \"%s\"; -n names another namespace",
             session->kube.namespace);
    return NULL;
}

static json_t *find_named_cluster(struct session *session, const char *name)
{
    const struct resource *kind = after_kind(name, &rayjobs) ? &rayjobs : &rayservices;
    if (!after_kind(name, kind) || after_kind(name, &rayclusters))
        return session_get(session, &rayclusters, name);
    AUTO_JSON json_t *owner = session_get(session, kind, name);
    if (owner && !*cluster_made_by(owner))
        fail(&session->error, "%s has no RayCluster now; see `kubectl describe %s`", name, name);
    return *cluster_made_by(owner) ? session_get(session, &rayclusters, cluster_made_by(owner))
                                   : NULL;
}

json_t *session_find_ray_service(struct session *session)
{
    const char *name = world_cluster(&session->world)->service;
    return *name ? session_get(session, &rayservices, name) : NULL;
}

json_t *session_find_cluster(struct session *session, const char *name)
{
    json_t *cluster = name ? find_named_cluster(session, name) : find_only_cluster(session);
    table_clear(&session->world.clusters);
    if (cluster)
        table_put(&session->world.clusters, cluster, session->call.date);
    return cluster;
}

bool session_find_pods(struct session *session, const char *labels)
{
    struct table *table = &session->world.pods;
    AUTO(text)
    selector =
        text_of("%s" LABEL_CLUSTER "=%s", labels, world_cluster(&session->world)->object.name);
    AUTO_JSON json_t *list = list_pages(session, &pods, selector.data);
    table_clear(table);
    JSON_FOR_EACH (pod, list)
        table_put(table, pod, session->call.date);
    table->synced = list;
    session_read_lease(session);
    return list;
}

void session_find_head(struct session *session)
{
    session_find_pods(session, LABEL_NODE_TYPE "=head,");
}

void session_read_lease(struct session *session)
{
    struct world *world = &session->world;
    const struct pod *head = world_own_head(world);
    const struct cluster *cluster = world_cluster(world);
    AUTO(text) name = text_of("%s", cluster ? json_text_at(cluster->record, "lease") : "");
    session->lease_read_at = monotonic_clock();
    world->lease_lapsed = false;
    if (!name.length || !head || head->launch->sidecar_port)
        return;
    AUTO_JSON json_t *lease = session_get(session, &leases, name.data);
    millis ends_at = json_instant_at(lease, "spec.renewTime") +
                     json_int_at(lease, "spec.leaseDurationSeconds", 0) * SECOND;
    world->lease_lapsed = lease ? session->call.date > ends_at : session->call.reply.status == 404;
}

static void on_tick(uv_timer_t *timer)
{
    uv_stop(timer->loop);
}

static void reflect(struct session *session, struct reflector *reflector, const char *parameter,
                    const char *key, const char *value)
{
    AUTO(text) selector = text_of("%s=%s", key, value);
    reflector->kube = &session->kube;
    reflector->log = &session->log;
    reflector_start(reflector, parameter, selector.data);
}

/* A user who may not read the RayService still sees the rest. */
static bool has_looked(const struct session *session)
{
    const struct world *world = &session->world;
    return world->clusters.synced && world->pods.synced &&
           (!session->ray_services.started || world->ray_services.synced ||
            failed(&world->ray_services.last_error));
}

bool session_watch(struct session *session, const char *name)
{
    struct world *world = &session->world;
    AUTO_JSON json_t *cluster = session_find_cluster(session, name);
    if (!cluster)
        return false;
    session->clusters = (struct reflector){.resource = &rayclusters, .table = &world->clusters};
    session->pods = (struct reflector){.resource = &pods, .table = &world->pods};
    session->ray_services = (struct reflector){
        .resource = &rayservices, .table = &world->ray_services, .optional = true};
    reflect(session, &session->clusters, "fieldSelector", "metadata.name", json_name(cluster));
    reflect(session, &session->pods, "labelSelector", LABEL_CLUSTER, json_name(cluster));
    if (*world_cluster(world)->service)
        reflect(session, &session->ray_services, "fieldSelector", "metadata.name",
                world_cluster(world)->service);
    while (!has_looked(session)) {
        session->error =
            failed(&world->pods.last_error) ? world->pods.last_error : world->clusters.last_error;
        if (failed(&session->error))
            return false;
        if (!kubectl_time_left(&session->kubectl))
            return fail(&session->error, TIMED_OUT);
        uv_timer_start(&session->tick, on_tick, TICK, 0);
        uv_run(&session->client.loop, UV_RUN_ONCE);
    }
    session_read_lease(session);
    return true;
}

void session_sleep(struct session *session)
{
    uv_timer_start(&session->tick, on_tick, TICK, 0);
    uv_run(&session->client.loop, UV_RUN_DEFAULT);
}

void session_wait(struct session *session)
{
    if (monotonic_clock() > session->lease_read_at + LEASE_PERIOD)
        session_read_lease(session);
    session_sleep(session);
}

json_t *session_ask_sidecar(struct session *session, const char *route)
{
    const struct pod *head = world_own_head(&session->world);
    if (!head || !head->launch->sidecar_runs)
        return NULL;
    AUTO(text) name = text_of("%s:%d", head->object.name, head->launch->sidecar_port);
    AUTO(text) path = text_of("proxy%s", route);
    return session_call(
        session, (struct kube_request){"get", &pods, name.data, path.data, .timeout = 5 * SECOND});
}

void print_result(const json_t *json, bool as_json,
                  void (*add_tables)(struct text *text, const json_t *json, bool coloured))
{
    AUTO(text) tables = {0};
    if (as_json)
        json_dumpf(json, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    else
        add_tables(&tables, json, wants_colour());
    fputs(as_json ? "\n" : text_string(&tables), stdout);
}

bool wants_colour(void)
{
    return isatty(STDOUT_FILENO) && !*environment("NO_COLOR") && !same(environment("TERM"), "dumb");
}
