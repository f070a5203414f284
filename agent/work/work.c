#include "agent/work/work.h"

#include "agent/work/kinds.h"

/* With no judge, whatever is counted is waited for. With no count, another row has it. */
static const struct work_kind {
    enum work bit;
    enum care care;
    count_work *count;
    judge_work *judge;
    evacuate_work *evacuate;
} kinds[WORK_KINDS] = {
    {WORK_UNSEEN, CARE_PRECIOUS, count_unseen, judge_unseen},
    {WORK_TASKS, CARE_PASSING, count_tasks},
    {WORK_UNSETTLED, CARE_PASSING, count_unsettled},
    {WORK_SUBTASKS, CARE_PASSING, count_subtasks},
    {WORK_UNHOLDABLE, CARE_PRECIOUS, count_unholdable},
    {WORK_OBJECTS, CARE_PASSING, count_objects, judge_objects, evacuate_objects},
    {WORK_OWNED, CARE_PRECIOUS, count_owned},
    {WORK_DRIVERS, CARE_PRECIOUS, count_drivers, judge_drivers},
    {WORK_BUNDLES, CARE_LASTING, count_bundles, judge_bundles},
    {WORK_ACTORS, CARE_LASTING, count_actors, judge_actors, evacuate_actors},
    {WORK_SERVE, CARE_LASTING, NULL, judge_serve, evacuate_serve},
    {WORK_HELPERS, CARE_LASTING, NULL, judge_helpers, evacuate_helpers},
    {WORK_TRAINING, CARE_LASTING, NULL, judge_training, evacuate_training},
};

unsigned work_needing(enum care care)
{
    unsigned work = 0;
    EACH (kind, kinds)
        work |= kind->care >= care ? kind->bit : 0;
    return work;
}

unsigned work_vetoes(const struct veto *veto, const struct ray_node *node)
{
    unsigned work = 0;
    EACH (kind, kinds)
        if (veto->kinds & kind->bit && kind->count &&
            kind->count(node) > veto->movable[kind - kinds])
            work |= kind->bit;
    return work;
}

unsigned work_on(const struct ray_node *node)
{
    return work_vetoes(&(struct veto){~0U}, node);
}

unsigned judgement_left(const struct judgement *judgement)
{
    unsigned left = 0;
    for (enum verdict verdict = VERDICT_CLEAR + 1; verdict < VERDICTS; verdict++)
        left |= judgement->kinds[verdict];
    return left;
}

unsigned judgement_seen(const struct judgement *judgement)
{
    return judgement_left(judgement) & ~(judgement->kinds[VERDICT_UNKNOWN] & WORK_UNSEEN);
}

void work_judge(struct judgement *judgement, struct veto *veto, struct site *site)
{
    const struct ray_node *node = site->node;
    site->report = report_of_node(site->mover, &node->id, site->uptime);
    site->draining = node->activity.draining && node->workloads;
    site->quiet = site->draining && node->workloads->resources.draining &&
                  !(work_on(node) & ~(unsigned)WORK_OBJECTS);
    judgement->allowed = (uint8_t)site->allowed;

    EACH (kind, kinds) {
        if (!(veto->kinds & kind->bit))
            continue;
        struct ruling ruling =
            kind->judge ? kind->judge(site)
                        : (struct ruling){kind->count(node) ? VERDICT_WAIT : VERDICT_CLEAR};
        veto->movable[kind - kinds] = (uint16_t)CLAMP(ruling.movable, 0, UINT16_MAX);
        judgement->kinds[ruling.verdict] |= (uint16_t)kind->bit;
        judgement->needs |= (uint8_t)ruling.needs;
        if (ruling.why > judgement->why) {
            judgement->why = ruling.why;
            judgement->subject = ruling.subject;
            judgement->detail = ruling.detail;
            judgement->run = ruling.run;
        }
        if (ruling.needs & MOVE_OBJECTS && ruling.verdict <= VERDICT_MOVE)
            judgement->copies = site->report;
    }
}

unsigned work_that_needs_a_source(const struct site *site, const struct judgement *judgement)
{
    if (!(judgement->needs & site->allowed & MOVE_TRAINING))
        return WORK_ACTIVITY;
    /* What a run streams goes with it. Other objects would have nowhere to be copied to. */
    bool streams = !site->report || ANY(run, site->report->runs, run->hungry && run->streams);
    return WORK_SUBTASKS | (streams ? 0 : WORK_OBJECTS);
}

void work_evacuate(struct evacuations *moves, const struct judgement *judgement,
                   const struct site *site)
{
    /* Work that is stuck for another reason must not claim the room of work that could go. */
    *APPEND(*moves) =
        (struct evacuation){site->node->id, .quiet = site->quiet, .last_call = site->last_call,
                            .asks_room = site->draining || judgement->why <= WHY_NO_ROOM};
    EACH (kind, kinds)
        if (site->draining && kind->evacuate)
            kind->evacuate(moves, site, judgement->needs & site->allowed);
}
