#include "agent/ray/node.h"

#include "agent/wire/raylet.h"

#define RAYLET "/ray.rpc.NodeManagerService/"
#define GROUPS "/ray.rpc.PlacementGroupInfoGcsService/"

/* NodeInfoGcsService has a DrainNode too, which shuts the node down at once. */
#define DRAIN_NODE "/ray.rpc.autoscaler.AutoscalerStateService/DrainNode"

static const struct {
    const char *method;
    millis timeout;
} calls[] = {
    [CALL_GET_NODE] = {GET_NODES, 2 * SECOND}, /* a drain can end without it */
    [CALL_GET_JOBS] = {"/ray.rpc.JobInfoGcsService/GetAllJobInfo", 20 * SECOND},
    [CALL_GET_ACTORS] = {GET_ACTORS, 4 * SECOND},
    [CALL_GET_DEADLINE] = {"/ray.rpc.NodeResourceInfoGcsService/GetDrainingNodes", 2 * SECOND},
    [CALL_PUT_NOTE] = {KEY_STORE "InternalKVPut", 5 * SECOND},
    [CALL_TAKE_NOTE] = {KEY_STORE "InternalKVDel", 2 * SECOND},
    [CALL_CONFIRM_NODE] = {GET_NODES, 2 * SECOND},
    [CALL_CREATE_GROUP] = {GROUPS "CreatePlacementGroup", 2 * SECOND},
    [CALL_REMOVE_GROUP] = {GROUPS "RemovePlacementGroup", 5 * SECOND},
    [CALL_DRAIN] = {DRAIN_NODE, 10 * SECOND},
    [CALL_GET_RESOURCES] = {RAYLET "GetResourceLoad", 3 * SECOND},
    [CALL_GET_PROCESSES] = {RAYLET "GetNodeStats", 5 * SECOND},
    [CALL_PREPARE_HOLD] = {RAYLET "PrepareBundleResources", 5 * SECOND},
    [CALL_COMMIT_HOLD] = {RAYLET "CommitBundleResources", 5 * SECOND},
    [CALL_RELEASE_HOLD] = {RAYLET "CancelResourceReserve", 5 * SECOND},
    [CALL_FREE_BUNDLES] = {RAYLET "ReleaseUnusedBundles", 5 * SECOND},
};

static bool on_field(void *owner, const uint8_t *field, size_t size)
{
    struct node_client *client = owner;
    switch (client->kind) {
    case CALL_GET_NODE:
    case CALL_CONFIRM_NODE:
        return decode_node(&client->findings, field, size) && client->findings.nodes.count <= 1;
    case CALL_GET_JOBS:
        return decode_dashboard_job(&client->answer.dashboard_drivers, field, size);
    case CALL_GET_ACTORS:
        return decode_starting_actor(&client->answer.starting_actors, &client->node.id, field,
                                     size);
    case CALL_GET_DEADLINE:
        return decode_deadline(&client->answer.deadline, &client->node.id, field, size);
    case CALL_PUT_NOTE:
        return true;
    case CALL_TAKE_NOTE:
        return decode_deleted(&client->answer.accepted, field, size);
    case CALL_CREATE_GROUP:
    case CALL_REMOVE_GROUP:
        return decode_status(field, size);
    case CALL_GET_RESOURCES:
        return decode_resources(&client->answer.resources, &client->node, field, size);
    case CALL_GET_PROCESSES:
        return decode_process(&client->answer.processes, client->dialect, field, size);
    default:
        return decode_accepted(&client->answer.accepted, field, size);
    }
}

static void on_done(struct grpc_call *call)
{
    struct node_client *client = call->owner;
    struct error error;
    AUTO(findings) findings = client->findings;
    struct ray_answer answer = client->answer;
    client->findings = (struct findings){0};
    answer.error = ray_call_succeeded(call, &error) ? NULL : error.message;
    answer.node = findings.nodes.items;
    client->on_answer(client, &answer);
}

static struct message request_of(const struct drain *drain, const struct ray_node *node,
                                 struct dialect dialect)
{
    switch (drain->call) {
    case CALL_GET_NODE:
    case CALL_CONFIRM_NODE:
        return encode_nodes_request(dialect, &node->id, NULL);
    case CALL_GET_JOBS:
        return encode_jobs_request();
    case CALL_GET_ACTORS:
        return encode_actors_request(ACTOR_BEING_CREATED);
    case CALL_PUT_NOTE:
    case CALL_TAKE_NOTE:
        return encode_note_key(&node->id, drain->call == CALL_PUT_NOTE);
    case CALL_CREATE_GROUP:
        return encode_group(node, node->workloads->processes.job);
    case CALL_REMOVE_GROUP:
        return encode_group_removal(node);
    case CALL_DRAIN:
        return encode_drain_request(&node->id, drain->order.deadline,
                                    drain->order.cause ? drain->order.cause : "");
    case CALL_PREPARE_HOLD:
    case CALL_COMMIT_HOLD:
    case CALL_FREE_BUNDLES:
        return encode_hold(node, drain->hold);
    case CALL_RELEASE_HOLD:
        return encode_release(dialect, node, drain->hold);
    default:
        return (struct message){0};
    }
}

void node_client_send(struct node_client *client, const struct drain *drain,
                      const struct ray_node *node)
{
    FORMAT(client->ip, "%s", node->ip);
    client->kind = drain->call;
    client->dialect = dialect_of(client->ray->version);
    client->node = (struct ray_node){.id = node->id, .ip = client->ip};
    client->answer = (struct ray_answer){0};
    client->findings.only = &client->node.id;
    client->call.owner = client;
    client->call.on_field = on_field;
    client->call.on_done = on_done;

    struct ray_access access = *client->access;
    struct message request = request_of(drain, node, client->dialect);
    bool removes = drain->call == CALL_RELEASE_HOLD && client->dialect.removes_bundles;
    bool of_gcs = is_call_of_gcs(drain->call);
    access.host = of_gcs ? access.host : node->address;
    ray_send_grpc(&access, &client->call, of_gcs ? access.gcs_port : node->raylet_port,
                  removes ? RAYLET "RemovePlacementGroupBundles" : calls[drain->call].method,
                  request.bytes, request.size, calls[drain->call].timeout);
}

void node_client_clear(struct node_client *client)
{
    grpc_call_clear(&client->call);
    findings_clear(&client->findings);
}
