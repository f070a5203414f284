#include "agent/ray/poller.h"

/* Of nodes, and of nodes with actors. It bounds the memory that an endless answer can take. */
#define MAX_NODES 20000

enum { ASK_VERSION, ASK_NODES };

static const struct question {
    const char *subject, *method;
    bool (*decode)(struct findings *findings, const uint8_t *field, size_t size);
    enum actor_state state;
} questions[] = {
    [ASK_VERSION] = {"nodes", "/ray.rpc.NodeInfoGcsService/CheckAlive", decode_version},
    [ASK_NODES] = {"nodes", GET_NODES, decode_node},
    /* In the order of an actor's life, so that one that moves on meanwhile is still seen. */
    {"actors", GET_ACTORS, decode_actor, ACTOR_BEING_CREATED},
    {"actors", GET_ACTORS, decode_actor, ACTOR_RESTARTING},
    {"actors", GET_ACTORS, decode_actor, ACTOR_ALIVE},
};

static void ask(struct gcs_poller *poller)
{
    const struct question *question = &questions[poller->question];
    const char *address = poller->address;
    struct message request = {0};
    if (question->state)
        request = encode_actors_request(question->state);
    else if (poller->question == ASK_NODES && address)
        request = encode_nodes_request(dialect_of(poller->ray->version), NULL,
                                       *address ? address : poller->call.http.local_ip);
    ray_send_grpc(poller->access, &poller->call, poller->access->gcs_port, question->method,
                  request.bytes, request.size,
                  CLAMP(2 * poller->ray->poll_took, poller->timeout, MINUTE));
}

static bool is_too_much(const struct findings *findings)
{
    return MAX(findings->nodes.count, findings->actors.broods.count) > MAX_NODES;
}

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct gcs_poller *poller = owner;
    return questions[poller->question].decode(&poller->findings, field, size) &&
           !is_too_much(&poller->findings);
}

static void publish(struct gcs_poller *poller, const struct error *error)
{
    struct ray *ray = poller->ray;
    enum outcome outcome = poller->call.http.reply.outcome;
    ray->polled_at = poller->began_uptime;
    ray->poll_took = uptime(poller->access->client) - poller->began_uptime;
    ray->last_error = *error;
    ray->unreachable = outcome == OUTCOME_REFUSED || outcome == OUTCOME_SILENT;
    ray->has_actors = poller->question > ASK_NODES && !failed(error);
    actor_list_name_jobs(&poller->findings.actors, ray);
    if (ray->has_actors)
        actor_list_place(&poller->findings.actors, poller->findings.nodes);
    if (poller->question > ASK_NODES || !failed(error))
        ray_take_nodes(ray, &poller->findings.nodes, poller->began_at);
    else
        ray->seen_at = 0;
}

static void on_answer(struct grpc_call *call)
{
    struct gcs_poller *poller = call->owner;
    const char *version = poller->findings.version;
    struct error error = {0};
    if (is_too_much(&poller->findings))
        fail(&error, "it names more than %d nodes", MAX_NODES);
    if (failed(&error) || !ray_call_succeeded(call, &error)) {
        fail_within(&error, "ask GCS for its %s", questions[poller->question].subject);
    } else if (poller->question < poller->last_question) {
        if (poller->question++ == ASK_VERSION)
            FORMAT(poller->ray->version, "%s", *version ? version : "unknown");
        ask(poller);
        return;
    }
    publish(poller, &error);
    findings_clear(&poller->findings);
    poller->on_done(poller->owner);
}

void gcs_poll(struct gcs_poller *poller, bool with_actors, millis now)
{
    poller->call.owner = poller;
    poller->call.on_field = on_field;
    poller->call.on_done = on_answer;
    /* A GCS that was out of view may be another one. */
    poller->question = poller->ray->seen_at ? ASK_NODES : ASK_VERSION;
    poller->last_question = with_actors ? LENGTH(questions) - 1 : ASK_NODES;
    poller->began_at = now;
    poller->began_uptime = uptime(poller->access->client);
    ask(poller);
}

void gcs_poller_clear(struct gcs_poller *poller)
{
    grpc_call_clear(&poller->call);
    findings_clear(&poller->findings);
}
