#include "agent/ray/census.h"

/* Of nodes, and of nodes with tenants. It bounds the memory that an endless answer can take. */
#define MOST_NODES 20000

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

static void ask(struct census *census)
{
    const struct question *question = &questions[census->question];
    struct message request = question->encode ? question->encode() : (struct message){0};
    ray_send_grpc(census->access, &census->call, census->access->gcs_port, question->method,
                  &request, census->timeout);
}

static bool is_too_much(const struct findings *findings)
{
    return MAX(findings->nodes.count, findings->tenancy.count) > MOST_NODES;
}

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct census *census = owner;
    return questions[census->question].decode(&census->findings, field, size) &&
           !is_too_much(&census->findings);
}

/* A node that ends is listed as dead. One that is simply missing may well be at work. */
static bool misses_a_living_node(const struct nodes *earlier, const struct nodes *later)
{
    FOR_EACH (node, *earlier) {
        struct nodes of_pod = nodes_of_pod(later, node->pod);
        bool missing = node->alive;
        for (size_t i = 0; missing && i < of_pod.count; i++)
            missing = !same_node(&of_pod.items[i].id, &node->id);
        if (missing)
            return true;
    }
    return false;
}

static void publish(struct census *census)
{
    struct ray *ray = census->ray;
    struct findings *findings = &census->findings;
    if (census->question == ASK_VERSION) {
        FORMAT(ray->version, "%s", *findings->version ? findings->version : "unknown");
    } else if (census->question == ASK_NODES) {
        nodes_sort(&findings->nodes);
        if (misses_a_living_node(&ray->nodes, &findings->nodes))
            ray->forgot_at = census->began_at;
        nodes_clear(&ray->nodes);
        ray->nodes = findings->nodes;
        findings->nodes = (struct nodes){0};
        ray->stirred_at = ray->seen_at ? ray->stirred_at : MAX(ray->stirred_at, census->began_at);
        ray->seen_at = census->began_at;
    } else if (census->question == LENGTH(questions) - 1) {
        tenancy_clear(&ray->tenancy);
        ray->tenancy = findings->tenancy;
        findings->tenancy = (struct tenancy){0};
        ray->tenancy_seen_at = census->began_at;
    }
}

static void on_answer(struct grpc_call *call)
{
    struct census *census = call->owner;
    struct ray *ray = census->ray;
    enum outcome outcome = call->http.reply.outcome;
    struct error error = {0};

    if (is_too_much(&census->findings))
        fail(&error, "it names more than %d nodes", MOST_NODES);
    if (!failed(&error) && gcs_succeeded(call, &error)) {
        publish(census);
        if (census->question++ < census->last_question) {
            ask(census);
            return;
        }
    } else if (census->question <= ASK_NODES) {
        fail_within(&error, "ask GCS for its nodes");
        ray->seen_at = 0;
    } else {
        fail_within(&error, "ask GCS for its %s", questions[census->question].subject);
    }
    ray->trouble = error;
    ray->unreachable = outcome == OUTCOME_REFUSED || outcome == OUTCOME_SILENT;
    nodes_clear(&census->findings.nodes);
    tenancy_clear(&census->findings.tenancy);
    census->on_done(census->owner);
}

void census_take(struct census *census, bool tenants, millis now)
{
    census->call.owner = census;
    census->call.on_field = on_field;
    census->call.on_done = on_answer;
    /* A GCS that was out of view may be another one. */
    census->question = census->ray->seen_at ? ASK_NODES : ASK_VERSION;
    census->last_question = tenants ? LENGTH(questions) - 1 : ASK_NODES;
    census->began_at = now;
    ask(census);
}

void census_clear(struct census *census)
{
    grpc_call_clear(&census->call);
    nodes_clear(&census->findings.nodes);
    tenancy_clear(&census->findings.tenancy);
}
