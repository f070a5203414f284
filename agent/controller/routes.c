#include "agent/controller/routes.h"

#include "agent/io/system.h"
#include "probes/readyz.h"
#include "status/metrics.h"
#include "version.h"

static bool is_route(const char *target, const char *path)
{
    const char *rest = after_prefix(target, path);
    return rest && (!*rest || *rest == '?');
}

static int answer_json(json_t *json, struct text *body, const char **content_type)
{
    text_add_json(body, json);
    json_decref(json);
    *content_type = "application/json";
    return 200;
}

static json_t *describe_status(const struct bulletin *bulletin)
{
    return json_pack("{so sO*}", "checks", health_list_checks(&bulletin->health, CHECK_COUNT),
                     "waiting", bulletin->waiting);
}

static json_t *describe_work(const struct bulletin *bulletin)
{
    return bulletin->outlook ? json_pack("{sO sI}", "groups", bulletin->outlook, "ageMilliseconds",
                                         (json_int_t)(monotonic_clock() - bulletin->seen_at))
                             : json_object();
}

static int answer_work(const struct routes *routes, struct text *body, const char **content_type)
{
    uv_async_send(routes->bell);
    return answer_json(describe_work(&routes->bulletin), body, content_type);
}

static int answer_from(const struct routes *routes, const char *target, struct text *body,
                       const char **content_type)
{
    const struct bulletin *bulletin = &routes->bulletin;
    millis age = monotonic_clock() - bulletin->posted_at;
    if (is_route(target, "/livez") && age > BULLETIN_LIFETIME) {
        text_printf(body, "[-]loop failed: stuck for %s\nlivez check failed\n",
                    format_duration(whole_seconds(age)).text);
        return 503;
    }
    if (is_route(target, "/status"))
        return answer_json(describe_status(bulletin), body, content_type);
    if (is_route(target, "/work"))
        return answer_work(routes, body, content_type);
    if (!is_route(target, "/metrics"))
        return health_answer(&bulletin->health, target, body);
    metrics_add_health(body, &bulletin->health, RAYWARDEN_VERSION);
    text_add(body, text_string(&bulletin->metrics));
    return 200;
}

static int answer(void *owner, const char *target, struct text *body, const char **content_type)
{
    struct routes *routes = owner;
    uv_mutex_lock(&routes->mutex);
    int status = answer_from(routes, target, body, content_type);
    uv_mutex_unlock(&routes->mutex);
    return status;
}

static void bulletin_clear(struct bulletin *bulletin)
{
    text_clear(&bulletin->metrics);
    json_decref(bulletin->waiting);
    json_decref(bulletin->outlook);
}

void routes_post(struct routes *routes, const struct bulletin *bulletin)
{
    uv_mutex_lock(&routes->mutex);
    bulletin_clear(&routes->bulletin);
    routes->bulletin = *bulletin;
    routes->bulletin.posted_at = monotonic_clock();
    uv_mutex_unlock(&routes->mutex);
}

static void close_handles(uv_async_t *stopper)
{
    struct routes *routes = stopper->data;
    server_stop(&routes->server);
    uv_close((uv_handle_t *)stopper, NULL);
}

static void serve(void *loop)
{
    uv_run(loop, UV_RUN_DEFAULT);
    uv_loop_close(loop);
}

bool routes_start(struct routes *routes, const char *address, const struct health *health,
                  uv_async_t *bell, struct error *error)
{
    *routes = (struct routes){.bulletin = {*health, .posted_at = monotonic_clock()}, .bell = bell};
    int result = uv_loop_init(&routes->loop);
    if (result < 0)
        return fail(error, "make an event loop: %s", uv_strerror(result));
    /* Neither can fail once the loop has its descriptors. */
    uv_mutex_init(&routes->mutex);
    uv_async_init(&routes->loop, &routes->stopper, close_handles);
    routes->stopper.data = routes;

    const uv_thread_options_t small = {UV_THREAD_HAS_STACK_SIZE, .stack_size = 256 << 10};
    if (server_start(&routes->server, &routes->loop, address, answer, routes, error) &&
        (!uv_thread_create_ex(&routes->thread, &small, serve, &routes->loop) ||
         fail(error, "cannot start a thread")))
        return true;
    close_handles(&routes->stopper);
    serve(&routes->loop);
    return false;
}

void routes_stop(struct routes *routes)
{
    uv_async_send(&routes->stopper);
    uv_thread_join(&routes->thread);
    uv_mutex_destroy(&routes->mutex);
    bulletin_clear(&routes->bulletin);
}
