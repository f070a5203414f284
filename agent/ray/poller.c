#include "agent/ray/poller.h"

/* Of nodes, and of nodes with tenants. It bounds the memory that an endless answer can take. */
#define MAX_NODES 20000

enum { ASK_VERSION, ASK_NODES };

static const struct question {
    const char *subject, *method;
    struct message (*encode)(void); /* NULL for an empty request */
    bool (*decode)(struct findings *findings, const uint8_t *field, size_t size);
} questions[] = {
    [ASK_VERSION] = {"version", "/ray.rpc.NodeInfoGcsService/CheckAlive", NULL, decode_version},
    /* Unfiltered, because the filters differ between Ray's versions. */
    [ASK_NODES] = {"nodes", "/ray.rpc.NodeInfoGcsService/GetAllNodeInfo", NULL, decode_node},
    /* In the order of an actor's life, so that one that moves on meanwhile is still seen. */
    {"actors", "/ray.rpc.ActorInfoGcsService/GetAllActorInfo", encode_nascent_actors_request,
     decode_actor},
    {"actors", "/ray.rpc.ActorInfoGcsService/GetAllActorInfo", encode_restarting_actors_request,
     decode_actor},
    {"actors", "/ray.rpc.ActorInfoGcsService/GetAllActorInfo", encode_living_actors_request,
     decode_actor},
    {"placement groups", "/ray.rpc.PlacementGroupInfoGcsService/GetAllPlacementGroup", NULL,
     decode_placement_group},
    {"jobs", "/ray.rpc.JobInfoGcsService/GetAllJobInfo", encode_jobs_request, decode_job},
};

static void ask(struct gcs_poller *poller)
{
    const struct question *question = &questions[poller->question];
    struct message request = question->encode ? question->encode() : (struct message){0};
    ray_send_grpc(poller->access, &poller->call, poller->access->gcs_port, question->method,
                  &request, poller->timeout);
}

static bool is_too_much(const struct findings *findings)
{
    return MAX(findings->nodes.count, findings->tenancy.count) > MAX_NODES;
}

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct gcs_poller *poller = owner;
    return questions[poller->question].decode(&poller->findings, field, size) &&
           !is_too_much(&poller->findings);
}

/* A node that ends is listed as dead. One that is simply missing may well be at work. */
static bool misses_a_living_node(const struct ray_nodes *earlier, const struct ray_nodes *later)
{
    FOR_EACH (node, *earlier) {
        struct ray_nodes of_pod = ray_nodes_of_pod(later, node->pod);
        bool missing = node->alive;
        for (size_t i = 0; missing && i < of_pod.count; i++)
            missing = !same_node(&of_pod.items[i].id, &node->id);
        if (missing)
            return true;
    }
    return false;
}

static void publish(struct gcs_poller *poller)
{
    struct ray *ray = poller->ray;
    struct findings *findings = &poller->findings;
    if (poller->question == ASK_VERSION) {
        FORMAT(ray->version, "%s", *findings->version ? findings->version : "unknown");
    } else if (poller->question == ASK_NODES) {
        ray_nodes_sort(&findings->nodes);
        if (misses_a_living_node(&ray->nodes, &findings->nodes))
            ray->forgot_at = poller->began_at;
        ray_nodes_clear(&ray->nodes);
        ray->nodes = findings->nodes;
        findings->nodes = (struct ray_nodes){0};
        ray->stirred_at = ray->seen_at ? ray->stirred_at : MAX(ray->stirred_at, poller->began_at);
        ray->seen_at = poller->began_at;
    } else if (poller->question == LENGTH(questions) - 1) {
        tenancy_clear(&ray->tenancy);
        ray->tenancy = findings->tenancy;
        findings->tenancy = (struct tenancy){0};
        ray->tenancy_seen_at = poller->began_at;
    }
}

static void on_answer(struct grpc_call *call)
{
    struct gcs_poller *poller = call->owner;
    struct ray *ray = poller->ray;
    enum outcome outcome = call->http.reply.outcome;
    struct error error = {0};

    if (is_too_much(&poller->findings))
        fail(&error, "it names more than %d nodes", MAX_NODES);
    if (!failed(&error) && gcs_succeeded(call, &error)) {
        publish(poller);
        if (poller->question++ < poller->last_question) {
            ask(poller);
            return;
        }
    } else if (poller->question <= ASK_NODES) {
        fail_within(&error, "ask GCS for its nodes");
        ray->seen_at = 0;
    } else {
        fail_within(&error, "ask GCS for its %s", questions[poller->question].subject);
    }
    ray->last_error = error;
    ray->unreachable = outcome == OUTCOME_REFUSED || outcome == OUTCOME_SILENT;
    ray_nodes_clear(&poller->findings.nodes);
    tenancy_clear(&poller->findings.tenancy);
    poller->on_done(poller->owner);
}

void gcs_poll(struct gcs_poller *poller, bool tenants, millis now)
{
    poller->call.owner = poller;
    poller->call.on_field = on_field;
    poller->call.on_done = on_answer;
    /* A GCS that was out of view may be another one. */
    poller->question = poller->ray->seen_at ? ASK_NODES : ASK_VERSION;
    poller->last_question = tenants ? LENGTH(questions) - 1 : ASK_NODES;
    poller->began_at = now;
    ask(poller);
}

void gcs_poller_clear(struct gcs_poller *poller)
{
    grpc_call_clear(&poller->call);
    ray_nodes_clear(&poller->findings.nodes);
    tenancy_clear(&poller->findings.tenancy);
}
