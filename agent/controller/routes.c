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

static int answer_from(const struct bulletin *bulletin, const char *target, struct text *body,
                       const char **content_type)
{
    millis age = monotonic_clock() - bulletin->posted_at;
    if (is_route(target, "/livez") && age > BULLETIN_LIFETIME) {
        text_printf(body, "[-]loop failed: stuck for %s\nlivez check failed\n",
                    format_duration(whole_seconds(age)).text);
        return 503;
    }
    if (is_route(target, "/status")) {
        AUTO_JSON json_t *status =
            json_pack("{so}", "checks", health_list_checks(&bulletin->health, CHECK_COUNT));
        json_object_update(status, bulletin->facts);
        text_add_json(body, status);
        *content_type = "application/json";
        return 200;
    }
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
    int status = answer_from(&routes->bulletin, target, body, content_type);
    uv_mutex_unlock(&routes->mutex);
    return status;
}

void routes_post(struct routes *routes, const struct health *health, struct text metrics,
                 json_t *facts)
{
    uv_mutex_lock(&routes->mutex);
    text_clear(&routes->bulletin.metrics);
    json_decref(routes->bulletin.facts);
    routes->bulletin = (struct bulletin){*health, metrics, facts, monotonic_clock()};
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
                  struct error *error)
{
    *routes = (struct routes){.bulletin = {*health, .posted_at = monotonic_clock()}};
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
    text_clear(&routes->bulletin.metrics);
    json_decref(routes->bulletin.facts);
}
