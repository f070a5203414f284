#include "agent/kube/reflector.h"

#include "agent/io/system.h"
#include "agent/wire/parse.h"

/* A silent watch looks just like a dead connection. Short ones, which the server must end on time,
 * tell the two apart. */
#define SHORTEST_WATCH (20 * SECOND)
#define WATCH_LENIENCE (5 * SECOND)
#define PAGE_TIMEOUT (30 * SECOND)
#define LONGEST_BACKOFF (8 * SECOND)
#define LONGEST_OPTIONAL_BACKOFF MINUTE

/* Past either of these a list fails, and is tried again after a backoff. */
#define MAX_OBJECTS 50000
#define MAX_PAGES 1000

static const char *take_object(struct reflector *reflector, const json_t *object, bool deleted)
{
    struct table *table = reflector->table;
    const char *name = json_name(object);
    millis now = kube_now(reflector->kube);
    if (!*name)
        return "an object has no name";
    bool changed = deleted ? table_remove(table, name, now) : table_put(table, object, now);
    if (changed && !reflector->splitter.list && reflector->on_change)
        reflector->on_change(reflector);
    if (table->objects.count <= MAX_OBJECTS)
        return NULL;

    table_begin_list(table); /* forget them all, or no later list would find room */
    table_end_list(table, now);
    return "there are more than 50000 objects";
}

static const char *take_event(struct reflector *reflector, const json_t *event)
{
    const char *type = json_text_at(event, "type");
    const json_t *object = json_at(event, "object");
    if (same(type, "ERROR")) {
        reflector->watch_error = json_int_at(object, "code", 500);
        return NULL;
    }
    if (*json_text_at(object, "metadata.resourceVersion"))
        text_set(&reflector->version, json_text_at(object, "metadata.resourceVersion"));
    if (!same(type, "ADDED") && !same(type, "MODIFIED") && !same(type, "DELETED"))
        return NULL;
    return take_object(reflector, object, same(type, "DELETED"));
}

static const char *take_item(void *owner, const char *bytes, size_t size)
{
    struct reflector *reflector = owner;
    AUTO_JSON json_t *json =
        reflector->table->kind->partial ? parse_what_fits(bytes, size) : parse_whole(bytes, size);
    if (!json)
        return "an object is not JSON of at most " PARSE_LIMITS;
    return reflector->splitter.list ? take_object(reflector, json, false)
                                    : take_event(reflector, json);
}

static const char *on_data(struct kube_call *call, const char *data, size_t size)
{
    struct reflector *reflector = call->owner;
    reflector->heard_at = uptime(reflector->kube->client);
    return splitter_feed(&reflector->splitter, data, size, take_item, reflector);
}

static void on_accepted(struct kube_call *call)
{
    struct reflector *reflector = call->owner;
    reflector->heard_at = uptime(reflector->kube->client);
    if (reflector->splitter.list || reflector->table->synced)
        return;
    if (failed(&reflector->table->last_error))
        LOG(reflector->log, "info", "watch restored", "resource", reflector->resource->name);
    reflector->table->synced = true;
    reflector->table->last_error = (struct error){0};
    if (reflector->on_change)
        reflector->on_change(reflector);
}

static void send_request(struct reflector *reflector, bool list)
{
    AUTO(text) query = text_of("%s", text_string(&reflector->selector));
    if (list) {
        text_join(&query, "&", "limit=500%s", reflector->next_page.length ? "&continue=" : "");
        text_add_url_part(&query, text_string(&reflector->next_page));
    } else {
        reflector->watch_time =
            whole_seconds(SHORTEST_WATCH + (millis)(random_number() % SHORTEST_WATCH));
        text_join(&query, "&",
                  "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d&resourceVersion=",
                  (int)(reflector->watch_time / SECOND));
        text_add_url_part(&query, text_string(&reflector->version));
    }
    splitter_clear(&reflector->splitter);
    reflector->splitter.list = list;
    reflector->watch_error = 0;
    kube_send(reflector->kube, &reflector->call,
              &(struct kube_request){
                  .verb = list ? "list" : "watch",
                  .resource = reflector->resource,
                  .query = query.data,
                  .timeout = list ? PAGE_TIMEOUT : reflector->watch_time + WATCH_LENIENCE,
              });
}

static void begin_list(uv_timer_t *timer)
{
    struct reflector *reflector = timer->data;
    text_clear(&reflector->next_page);
    reflector->pages = 0;
    table_begin_list(reflector->table);
    send_request(reflector, true);
}

/* An empty `error` is a break that is part of the protocol. */
static void list_again(struct reflector *reflector, const struct error *error)
{
    struct table *table = reflector->table;
    bool expected = reflector->optional && reflector->call.status == 403;
    if (error_news(error, &table->last_error) && !expected)
        LOG(reflector->log, "warning", "watch lost", "error", error->message);
    if (failed(error))
        table->last_error = *error;
    table->synced = false;

    millis delay = kube_back_off(&reflector->call, &reflector->backoff,
                                 expected ? LONGEST_OPTIONAL_BACKOFF : LONGEST_BACKOFF);
    uv_timer_start(&reflector->timer, begin_list, (uint64_t)delay, 0);
    if (reflector->on_change)
        reflector->on_change(reflector);
}

static void end_page(struct reflector *reflector)
{
    const struct text *rest = &reflector->splitter.envelope;
    AUTO_JSON json_t *envelope = json_loadb(text_string(rest), rest->length, 0, NULL);
    if (!json_at(envelope, "items"))
        kube_call_fail(&reflector->call, "the answer is not a whole list");
    else if (++reflector->pages > MAX_PAGES)
        kube_call_fail(&reflector->call, "the list has more than 1000 pages");
    if (failed(&reflector->call.error)) {
        list_again(reflector, &reflector->call.error);
        return;
    }
    text_set(&reflector->version, json_text_at(envelope, "metadata.resourceVersion"));
    text_set(&reflector->next_page, json_text_at(envelope, "metadata.continue"));
    if (!reflector->next_page.length)
        table_end_list(reflector->table, kube_now(reflector->kube));
    send_request(reflector, reflector->next_page.length);
}

static void on_done(struct kube_call *call)
{
    struct reflector *reflector = call->owner;
    bool watching = !reflector->splitter.list;
    millis lasted = uptime(reflector->kube->client) - call->sent_at;
    if (watching && lasted > SECOND)
        reflector->backoff = (struct backoff){0};

    if (reflector->watch_error && reflector->watch_error != 410)
        kube_call_fail(call, "the server ended it with an error");
    if (call->status == 410)
        list_again(reflector, &(struct error){0});
    else if (failed(&call->error) || reflector->watch_error || (watching && lasted <= SECOND))
        list_again(reflector, &call->error);
    else if (watching)
        send_request(reflector, false);
    else
        end_page(reflector);
}

void reflector_start(struct reflector *reflector, const char *parameter, const char *selector)
{
    if (parameter) {
        text_printf(&reflector->selector, "%s=", parameter);
        text_add_url_part(&reflector->selector, selector);
    }
    reflector->call = (struct kube_call){
        .owner = reflector, .on_done = on_done, .on_accepted = on_accepted, .on_data = on_data};
    reflector->started = true;
    reflector->heard_at = uptime(reflector->kube->client);
    timer_init(&reflector->timer, reflector->kube->client, reflector);
    begin_list(&reflector->timer);
}

void reflector_hurry(struct reflector *reflector)
{
    if (reflector->started && uv_is_active((uv_handle_t *)&reflector->timer) &&
        !reflector->call.http.retry_after)
        uv_timer_start(&reflector->timer, begin_list, 0, 0);
}

void reflector_relist(struct reflector *reflector)
{
    uv_timer_stop(&reflector->timer);
    http_call_clear(&reflector->call.http);
    begin_list(&reflector->timer);
}

void reflector_stop(struct reflector *reflector)
{
    if (!reflector->started)
        return;
    uv_close((uv_handle_t *)&reflector->timer, NULL);
    http_call_clear(&reflector->call.http);
    splitter_clear(&reflector->splitter);
    text_clear(&reflector->selector);
    text_clear(&reflector->version);
    text_clear(&reflector->next_page);
}
