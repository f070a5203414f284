#include "agent/kube/events.h"

#include "agent/io/system.h"
#include "agent/model/names.h"

#define BURST 25
#define INTERVAL (10 * SECOND)

/* After this long a repeat is news again. */
#define SERIES_TIME (10 * MINUTE)

static struct event make_event(struct events *events, bool warning, const char *reason,
                               const char *note, millis now)
{
    const struct object *cluster = &world_cluster(events->world)->object;
    char name[128];
    char instance[128];
    /* Events are listed by name, so as in client-go it ends in the time, in nanoseconds. */
    uint64_t nanoseconds = (uint64_t)now * 1000000 + random_number() % 1000000;
    events->last_name = MAX(events->last_name + 1, nanoseconds);
    FORMAT(name, "%.63s.%016llx", cluster->name, (unsigned long long)events->last_name);
    FORMAT(instance, "%s", *events->world->own_pod ? events->world->own_pod : FIELD_MANAGER);
    json_t *regarding =
        json_pack("{ss ss ss ss ss}", "apiVersion", "ray.io/v1", "kind", "RayCluster", "namespace",
                  events->kube->namespace, "name", cluster->name, "uid", cluster->uid);
    return (struct event){
        json_pack("{s{ss} so ss ss ss ss ss ss ss}", "metadata", "name", name, "involvedObject",
                  regarding, "eventTime", format_precise_instant(now).text, "reportingComponent",
                  FIELD_MANAGER, "reportingInstance", instance, "action", "Report", "type",
                  warning ? "Warning" : "Normal", "reason", reason, "message", note),
        now, .count = 1};
}

/* All of it, or once the server has it, what a repeat changes. */
static json_t *make_body(const struct event *event)
{
    json_t *body = event->sent ? json_object() : json_copy(event->body);
    struct time_text last = format_precise_instant(event->last_at);
    json_object_set_new(body, "lastTimestamp", json_string(last.text));
    if (event->count > 1)
        json_object_set_new(
            body, "series",
            json_pack("{si ss}", "count", event->count, "lastObservedTime", last.text));
    return body;
}

void events_add(struct events *events, enum topic topic, bool warning, const char *reason,
                const char *note)
{
    millis now = kube_now(events->kube);
    const struct cluster *cluster = world_cluster(events->world);
    if (events->muted || !cluster || world_is_superseded(events->world) ||
        !rate_allows(&events->rates[topic], BURST, INTERVAL, uptime(events->kube->client)))
        return;

    struct event *oldest = NULL;
    EACH (event, events->recent) {
        if (same(json_text_at(event->body, "reason"), reason) &&
            same(json_text_at(event->body, "message"), note) &&
            same(json_text_at(event->body, "involvedObject.uid"), cluster->object.uid) &&
            now < event->last_at + SERIES_TIME) {
            event->count++;
            event->last_at = now;
            return;
        }
        if (event != events->sending && (!oldest || event->last_at < oldest->last_at))
            oldest = event;
    }
    json_decref(oldest->body);
    *oldest = make_event(events, warning, reason, note, now);
}

static void on_done(struct kube_call *call)
{
    struct events *events = call->owner;
    struct event *event = events->sending;
    int status = call->status;
    events->sending = NULL;

    if (error_news(&call->error, &events->denial) && status && status != 404 && status != 409)
        LOG(events->log, "warning", "Event not written", "error", call->error.message);
    if (status)
        events->denial = call->denied ? call->error : (struct error){0};

    if (!status || call->denied || status == 401 || status == 429 || status >= 500) {
        kube_back_off(call, &events->backoff, 30 * SECOND);
        return;
    }
    events->backoff = (struct backoff){0};
    /* One that has been deleted is made again. Any other refusal would only be repeated. */
    event->sent = status == 404 && event->sent ? 0 : events->sending_count;
    events_flush(events);
}

void events_flush(struct events *events)
{
    if (events->sending || uptime(events->kube->client) < events->backoff.until)
        return;
    struct event *next = NULL;
    EACH (event, events->recent)
        if (event->sent < event->count && (!next || event->last_at < next->last_at))
            next = event;
    if (!next)
        return;

    AUTO_JSON json_t *body = make_body(next);
    struct kube_request request = {next->sent ? "patch" : "create", &kube_events,
                                   next->sent ? json_name(next->body) : NULL,
                                   .patch_type = next->sent ? MERGE_PATCH : NULL, .body = body};
    events->sending = next;
    events->sending_count = next->count;
    events->call.owner = events;
    events->call.on_done = on_done;
    kube_send(events->kube, &events->call, &request);
}

void events_clear(struct events *events)
{
    http_call_clear(&events->call.http);
    EACH (event, events->recent)
        json_decref(event->body);
}
