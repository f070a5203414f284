/* Actors, which move by a restart. GCS shows what each would take, and the mover has the last word
 * on that. */
#include "agent/work/kinds.h"

/* If GCS is first to tell of an actor's end, the inspection may have missed its successor. */
int count_actors(const struct ray_node *node)
{
    return MAX(node->actors, workloads_told(node)->processes.actors);
}

unsigned actors_needs(const struct site *site)
{
    const struct ray_node *node = site->node;
    bool bundles = node->may_have_serve_bundles && workloads_told(node)->resources.bundles;
    unsigned needs = count_actors(node) ? node->needs & ~(unsigned)MOVE_IMPOSSIBLE : 0;
    /* A list without actors does not show that those have gone. */
    if (site->draining && site->report && !site->ray->has_actors && count_actors(node))
        return site->allowed &
               ~(unsigned)(MOVE_OBJECTS | (site->report->runs.count ? 0 : MOVE_TRAINING));
    return needs | (bundles ? MOVE_SERVE : 0);
}

static enum why obstacle_to(const struct site *site, const struct actor *actor, const char *error)
{
    bool restarts = actor->way == WAY_RESTART;
    if (!(actor->kind & site->allowed))
        return WHY_NEEDS_ACTORS;
    if (!restarts && *actor->in_use)
        return WHY_IN_USE;
    if (restarts && actor->tied)
        return WHY_TIED;
    if (restarts && (!actor->restartable || actor->owner))
        return actor->restartable ? WHY_OWNER : WHY_NO_RESTART;
    if (*error)
        return WHY_ERROR;
    if (restarts && site->last_call)
        return WHY_NONE;
    if (actor->kind == MOVE_ACTORS && !actor->named)
        return WHY_UNNAMED;
    if (actor->room && actor->room < site->room)
        return actor->room == ROOM_NONE ? WHY_NO_ROOM : WHY_ROOM_ONLY_ON_OLD;
    return WHY_NONE;
}

struct ruling judge_actor(const struct site *site, const struct actor *actor)
{
    const struct node_report *report = site->report;
    const char *error = actor->kind == MOVE_SERVE ? report->serve_error : report->actors_error;
    enum why obstacle = obstacle_to(site, actor, error);
    /* One that has been asked to exit may look as if it could not be restarted. */
    if (site->draining && actor->must_wait && !site->last_call)
        return (struct ruling){VERDICT_MOVE, WHY_RESTARTING, actor->class_name};
    if (obstacle)
        return (struct ruling){VERDICT_BLOCKED, obstacle, actor->class_name,
                               obstacle == WHY_IN_USE ? actor->in_use : error};
    return (struct ruling){actor->room ? VERDICT_MOVE : VERDICT_UNKNOWN,
                           site->draining ? WHY_MOVING : WHY_NONE};
}

struct ruling judge_actors_of(const struct site *site, enum move kind, unsigned needs)
{
    struct ruling ruling = needs & kind ? ruling_of_mover(site, kind) : (struct ruling){0};
    if (site->report && site->allowed)
        FOR_EACH (actor, site->report->actors)
            if (actor->kind == kind)
                ruling = ruling_worse(ruling, judge_actor(site, actor));
    return ruling;
}

bool is_passing(const struct site *site)
{
    return site->patient && ray_node_turnover(site->node, site->uptime);
}

struct ruling judge_actors(const struct site *site)
{
    const struct ray_node *node = site->node;
    if (is_passing(site))
        return (struct ruling){VERDICT_CLEAR, .movable = INT32_MAX};
    unsigned needs = actors_needs(site);
    int count = count_actors(node);
    struct ruling all = {.movable = site->report ? (int)site->report->actors.count : 0};
    if (count && (!needs || node->needs & MOVE_IMPOSSIBLE || node->keepers))
        all.verdict = VERDICT_WAIT;
    else if (count)
        all.verdict = count > all.movable ? VERDICT_UNKNOWN : VERDICT_MOVE;
    return ruling_worse(all, judge_actors_of(site, MOVE_ACTORS, needs));
}

static bool is_class_restarting(const struct evacuations *moves, const struct actor *actor)
{
    return ANY(move, *moves,
               ANY(other, move->restarts, same((*other)->class_name, actor->class_name)));
}

void evacuate_actors(struct evacuations *moves, const struct site *site, UNUSED unsigned wanted)
{
    if (site->report)
        FOR_EACH (actor, site->report->actors)
            if (actor->kind == MOVE_ACTORS && judge_actor(site, actor).verdict == VERDICT_MOVE &&
                (site->last_call || (!actor->must_wait && !is_class_restarting(moves, actor))))
                *APPEND(LAST(*moves)->restarts) = actor;
}
