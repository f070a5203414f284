#include "status/outlook.h"

#include "agent/depart/departure.h"
#include "agent/model/names.h"
#include "agent/work/kinds.h"

/* A sort shows either as a kind of work, or by the move that its actors need. */
static const struct sort {
    const char *name, *words;
    enum work work;
    enum move move;
} sorts[] = {
    {"tasks", "running tasks", WORK_TASKS},
    {"objects", "objects that are still in use", WORK_OBJECTS, MOVE_OBJECTS},
    {"serve", "Serve replicas", .move = MOVE_SERVE},
    {"libraries", "the actors of Ray's libraries", .move = MOVE_LIBRARIES},
    {"training", "training runs", .move = MOVE_TRAINING},
    {"actors", "actors that can restart", .move = MOVE_ACTORS},
    {"fixed", "actors without max_restarts", .move = MOVE_IMPOSSIBLE},
    {"groups", "placement groups", WORK_BUNDLES},
    {"drivers", "jobs' drivers", WORK_DRIVERS},
    {"owners", "what finished tasks own", WORK_OWNED},
};

/* Ray calls a node busy for its actors too, and a replica or a run takes its parts along. */
static unsigned own_work_on(const struct ray_node *node)
{
    bool tasks = workloads_told(node)->processes.tasks || !count_actors(node);
    bool parts = node->needs & (MOVE_SERVE | MOVE_TRAINING);
    return work_on(node) & ~(unsigned)(tasks ? 0 : WORK_TASKS) &
           ~(unsigned)(parts ? WORK_BUNDLES | WORK_DRIVERS : 0);
}

static json_t *name_sorts(struct workers workers)
{
    unsigned work = 0;
    unsigned needs = 0;
    FOR_EACH (worker, workers) {
        FOR_EACH (node, worker->nodes) {
            work |= node->activity.idle && !node->workloads ? 0 : own_work_on(node);
            needs |= node->needs;
        }
    }
    json_t *names = json_array();
    EACH (sort, sorts)
        if (sort->work & work || sort->move & needs)
            json_array_append_new(names, json_string(sort->name));
    return names;
}

json_t *outlook_make(const struct plan *plan)
{
    json_t *outlook = json_object();
    FOR_EACH (progress, plan->groups)
        json_object_set_new(
            outlook, progress->group->name,
            name_sorts(workers_of(replicas_of_group(plan->replicas, progress->group))));
    if (plan->world)
        json_object_set_new(outlook, HEAD_GROUP, json_string(plan->world->ray.jobs));
    return outlook;
}

void outlook_judge(const json_t *names, const struct settings *settings, json_t *moves,
                   json_t *waits)
{
    unsigned moved = work_that_keeps_open(settings) & WORK_TASKS ? 0 : settings->move;
    EACH (sort, sorts)
        if (JSON_ANY(name, names, same(json_text(name), sort->name)))
            json_array_append_new(sort->move & moved ? moves : waits, json_string(sort->words));
}
