#include "agent/wire/actors.h"

#include "agent/base/sorted.h"
#include "agent/model/names.h"
#include "agent/wire/protobuf.h"

/* Past this many broods, ties are not followed. It bounds the memory. */
#define MAX_TIES 10000

#define REPLICA "ServeReplica:"
#define SUPERVISOR "_ray_internal_job_actor_" /* begins its name, and its job's id follows */

/* Tune sets this variable for each trial, whatever its class. */
#define TUNES_MARK "PL_DISABLE_FORK"

/* The first row that fits an actor counts. The mover has the last word on each. */
static const struct {
    const char *module, *class_name; /* how they begin */
    enum move needs;
    bool if_detached;
} known[] = {
    {"", REPLICA, MOVE_SERVE},
    {"ray.serve.", "ProxyActor", MOVE_SERVE},
    {"ray.serve.", "HAProxyManager", MOVE_SERVE},
    {"ray.data.", "MapWorker(", MOVE_LIBRARIES},
    {"ray.data.", "", MOVE_LIBRARIES, .if_detached = true},
    {"ray.llm.", "", MOVE_LIBRARIES, .if_detached = true},
    {"ray.train.", "", MOVE_LIBRARIES, .if_detached = true},
    {"ray.train.", "PreemptionWatcher", MOVE_LIBRARIES},
    {"ray.train.", "", MOVE_TRAINING},
    {"ray.util.collective.", "", MOVE_LIBRARIES, .if_detached = true},
};

struct name {
    char text[sizeof((struct named_actor *)0)->class_name];
};

static bool read_name_start(pb_istream_t *stream, UNUSED const pb_field_t *field, void **argument)
{
    struct name *name = *argument;
    return read_start(stream, name->text, sizeof name->text);
}

static enum move needs_of(const wire_Actor *actor, const char *module, const char *class_name)
{
    EACH (row, known)
        if (after_prefix(module, row->module) && after_prefix(class_name, row->class_name) &&
            (actor->detached || !row->if_detached))
            return row->needs;
    return actor->max_restarts ? MOVE_ACTORS : MOVE_IMPOSSIBLE;
}

/* Ray's ids begin with random bytes, and its id for nothing has all bits set. */
static uint64_t cut_id(const uint8_t *bytes, size_t size)
{
    uint64_t id = 0;
    memcpy(&id, bytes, MIN(size, sizeof id));
    return id == UINT64_MAX ? 0 : id;
}

static struct ties ties_of(const wire_Address *address, const wire_Actor *actor)
{
    return (struct ties){cut_id(address->process.bytes, address->process.size),
                         cut_id(address->node.bytes, address->node.size),
                         cut_id(actor->group.bytes, actor->group.size)};
}

/* The hardest to move is named, and of those one that will not end by itself. The rest makes sure
 * that the order of GCS's reply changes no message. */
static bool is_more_telling(const struct brood *a, const struct brood *b)
{
    if (a->class_needs != b->class_needs)
        return a->class_needs > b->class_needs;
    if (a->named.detached != b->named.detached)
        return a->named.detached;
    int order = strcmp(a->named.class_name, b->named.class_name)
                    ?: (a->named.started_at > b->named.started_at) -
                           (a->named.started_at < b->named.started_at);
    return (order ?: strcmp(a->named.name, b->named.name)) < 0;
}

static void merge(struct brood *sum, const struct brood *more)
{
    if (is_more_telling(more, sum)) {
        sum->class_needs = more->class_needs;
        sum->named = more->named;
    }
    sum->count += more->count;
    sum->keepers += more->keepers;
    sum->needs |= more->needs;
    sum->endless += more->endless;
    sum->oldest = earlier_deadline(sum->oldest, more->oldest);
    sum->newest = MAX(sum->newest, more->newest);
}

static int by_node_and_ties(const void *left, const void *right)
{
    const struct brood *a = left;
    const struct brood *b = right;
    return memcmp(&a->node, &b->node, sizeof a->node) ?: memcmp(&a->ties, &b->ties, sizeof a->ties);
}

static void add(struct actor_list *list, const struct brood *actor)
{
    struct brood *brood = FIND_SORTED(actor, list->broods, by_node_and_ties);
    if (brood)
        merge(brood, actor);
    else
        *(struct brood *)INSERT_SORTED(actor, list->broods, by_node_and_ties) = *actor;
}

static int by_id(const void *left, const void *right)
{
    return memcmp(left, right, sizeof(uint64_t));
}

static bool is_serves(const struct actor_list *list, uint64_t id)
{
    return FIND_SORTED(&id, list->serves, by_id);
}

static void add_replica(struct actor_list *list, struct ties ties)
{
    const uint64_t ids[] = {ties.process, ties.node, ties.group};
    for (size_t i = 0; i < LENGTH(ids); i++)
        if (ids[i] && !is_serves(list, ids[i]) && list->serves.count < LENGTH(ids) * MAX_TIES)
            *(uint64_t *)INSERT_SORTED(&ids[i], list->serves, by_id) = ids[i];
    list->replicas_have_groups |= ties.group != 0;
}

static struct named_actor name_actor(const wire_Actor *wire, const struct name *class_name,
                                     const struct name *name)
{
    struct named_actor named = {.detached = wire->detached,
                                .started_at =
                                    (millis)MIN(wire->started_at, (uint64_t)DISTANT_DEADLINE)};
    memcpy(named.class_name, class_name->text, sizeof named.class_name);
    COPY_SANITIZED(named.name, name->text);
    for (size_t i = 0; i < wire->job.size; i++)
        format_into(&named.job[2 * i], 3, "%02x", wire->job.bytes[i]);
    return named;
}

static void add_job(struct actor_list *list, const char *id)
{
    if (!id || same(id, MOVER_JOB) || list->jobs == INT32_MAX)
        return;
    if (!list->jobs++ || strcmp(id, list->first_job) < 0)
        COPY_SANITIZED(list->first_job, id);
}

bool actor_list_decode(struct actor_list *list, const uint8_t *field, size_t size)
{
    struct name module = {0};
    struct name class_name = {0};
    struct name space = {0};
    struct name name = {0};
    wire_ActorsReply reply = {.actor = {
                                  .function.python.module = {{.decode = read_name_start}, &module},
                                  .ray_namespace = {{.decode = read_name_start}, &space},
                                  .name = {{.decode = read_name_start}, &name},
                                  .class_name = {{.decode = read_name_start}, &class_name},
                              }};
    const wire_Actor *wire = &reply.actor;
    struct brood actor = {.count = 1};
    if (!decode(wire_ActorsReply_fields, &reply, field, size) || reply.status.code)
        return false;
    add_job(list, after_prefix(name.text, SUPERVISOR));
    if (wire->address.node.size != sizeof actor.node.bytes)
        return true; /* it has no node yet */
    memcpy(actor.node.bytes, wire->address.node.bytes, sizeof actor.node.bytes);

    actor.keepers = same(space.text, MOVER_NAMESPACE);
    if (!actor.keepers) {
        actor.needs = actor.class_needs = (uint8_t)needs_of(wire, module.text, class_name.text);
        if (actor.needs == MOVE_IMPOSSIBLE && ties_of(&wire->address, wire).group &&
            memmem(field, size, TUNES_MARK, strlen(TUNES_MARK)))
            actor.needs = actor.class_needs = MOVE_TRAINING;
        actor.named = name_actor(wire, &class_name, &name);
        actor.endless = wire->detached;
        actor.oldest = actor.newest = wire->detached ? 0 : actor.named.started_at;
    }
    if (after_prefix(class_name.text, REPLICA))
        add_replica(list, ties_of(&wire->address, wire));
    if (!wire->detached && list->broods.count < MAX_TIES)
        actor.ties = ties_of(&wire->owner, wire);
    add(list, &actor);
    return true;
}

bool decode_starting_actor(int *count, const struct node_id *node, const uint8_t *field,
                           size_t size)
{
    wire_ActorsReply reply = {0};
    const wire_Address *address = &reply.actor.address;
    bool decoded = decode(wire_ActorsReply_fields, &reply, field, size) && !reply.status.code;
    *count += names_node(address->node.bytes, address->node.size, node) &&
              !ties_of(address, &reply.actor).process && *count < INT16_MAX;
    return decoded;
}

/* An owner that is only beside a replica may be its child or its subprocess, or some job's driver,
 * as it mostly is on the head. That doubt counts only for actors that could not move otherwise.
 * Returns whether it does. */
static bool follow_ties(const struct actor_list *list, struct brood *brood, uint64_t head)
{
    const struct ties *ties = &brood->ties;
    if (is_serves(list, ties->process) || is_serves(list, ties->group)) {
        brood->needs = brood->class_needs = MOVE_SERVE;
        brood->endless = brood->count;
    } else if (brood->needs & MOVE_IMPOSSIBLE && ties->node != head &&
               is_serves(list, ties->node)) {
        brood->needs = (brood->needs ^ MOVE_IMPOSSIBLE) | MOVE_SERVE;
        brood->class_needs = MOVE_SERVE;
        return true;
    }
    return false;
}

void actor_list_place(const struct actor_list *list, struct ray_nodes nodes)
{
    const struct ray_node *head = ray_nodes_head(&nodes);
    uint64_t head_id = head ? cut_id(head->id.bytes, sizeof head->id.bytes) : 0;
    FOR_EACH (node, nodes) {
        struct brood sum = {node->id};
        for (size_t i = PLACE_OF(&sum, list->broods, by_node_and_ties);
             i < list->broods.count && same_node(&list->broods.items[i].node, &node->id); i++) {
            struct brood brood = list->broods.items[i];
            node->doubtful |= follow_ties(list, &brood, head_id);
            merge(&sum, &brood);
        }
        node->actors = sum.count;
        node->keepers = sum.keepers;
        node->needs = sum.needs;
        node->endless = sum.endless;
        if (sum.oldest)
            *(node->turnover = allocate(sizeof *node->turnover)) =
                (struct turnover){sum.oldest, sum.newest, .marked = sum.newest};
        node->may_have_serve_bundles = list->replicas_have_groups;
        if (*sum.named.class_name)
            *(node->actor = allocate(sizeof sum.named)) = sum.named;
    }
}

void actor_list_name_jobs(const struct actor_list *list, struct ray *ray)
{
    if (list->jobs > 1)
        FORMAT(ray->jobs, "the job %s and %d more", list->first_job, list->jobs - 1);
    else
        FORMAT(ray->jobs, "%s%s", list->jobs ? "the job " : "", list->first_job);
}

void actor_list_clear(struct actor_list *list)
{
    free(list->broods.items);
    free(list->serves.items);
}
