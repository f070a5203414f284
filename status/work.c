#include "status/work.h"

#include "agent/model/names.h"
#include "agent/work/kinds.h"

#define SURGE_ADDS KEY_PREFIX "max-surge adds a worker"
#define NO_SURGE "only another worker would give it room"

/* Why max-surge is ignored, and how a worker could be added all the same. */
static const struct {
    const char *why, *way;
} no_surges[] = {
    [SURGE_POSSIBLE] = {"", SURGE_ADDS},
    [NO_SURGE_KUEUE] = {"Kueue owns replicas", NO_SURGE},
    [NO_SURGE_RAY_SERVICE] = {"the RayService owns replicas",
                              "with upgradeStrategy.type: None and " KEY_UPGRADE ": " IN_PLACE
                              ", " SURGE_ADDS},
    [NO_SURGE_EVICT] = {"removal is evict, which never writes the spec",
                        "with " KEY_PREFIX "removal: list, " SURGE_ADDS},
    [NO_SURGE_REPLICAS_RESET] = {"something keeps resetting replicas", NO_SURGE},
    [NO_SURGE_MINIMUM_RESET] = {"something keeps resetting minReplicas", NO_SURGE},
    [NO_SURGE_UNSCHEDULED] = {"its pod could not be scheduled, for lack of room or quota",
                              NO_SURGE},
    [NO_SURGE_AT_MAXIMUM] = {"maxReplicas leaves no room",
                             "with a higher maxReplicas, " SURGE_ADDS},
};

const char *why_surge_is_ignored(enum no_surge no_surge)
{
    return no_surges[no_surge].why;
}

/* A surge is only for the replicas that raywarden itself removes. */
const char *way_to_more_room(const struct worker *worker)
{
    const struct replica *replica = worker->replica;
    bool due = replica->group && !replica->group->removed && replica->intent.replaces &&
               !replica->intent.deletes;
    return due ? no_surges[replica->no_surge].way : NO_SURGE;
}

/* What stands before and after the subject, and before the detail. NULL leaves those out. */
static const struct {
    const char *before, *after, *before_detail;
} whys[WHYS] = {
    [WHY_MOVING] = {"being moved"},
    [WHY_STOPPING] = {"stopping its replica of ", ", which comes back on the new worker"},
    [WHY_RESTARTING] = {"waiting for a restarted ", " to be back"},
    [WHY_STARTING] = {"waiting for a new replica of ", " to start", ": "},
    [WHY_LAST_CHECKPOINT] = {"the run ", " moves at its last checkpoint before the deadline"},
    [WHY_NEXT_CHECKPOINT] = {"the run ", " moves at its next checkpoint"},
    [WHY_PEERS] = {"the run ", " moves once its other workers are drained too"},
    [WHY_HUNGRY] = {"no other worker could compute the datasets of the run ",
                    ", so it goes just after its next checkpoint"},
    [WHY_RUN] = {"the run ", "", " "},
    [WHY_ROOM_ONLY_ON_OLD] = {"no new worker has room for ", ""},
    [WHY_SHORT] = {"", " has fewer replicas than it wants, and can spare none; see `serve status`"},
    [WHY_PAST_BUDGET] = {"no other worker has room for ",
                         ", and it has more replicas here than " KEY_PREFIX
                         "max-unavailable lets stop; raise that"},
    [WHY_ONLY_REPLICA] = {"no other worker has a replica of ", ", or room for one"},
    [WHY_NO_ROOM] = {"no other worker has room for ", ""},
    [WHY_NOT_COPIED] = {"its objects cannot be copied", .before_detail = ": "},
    [WHY_BUNDLE_ERROR] = {"a replica's placement group cannot be moved", .before_detail = ": "},
    [WHY_FOREIGN_DRIVER] = {"only a driver that is a subprocess of a Serve replica can be moved"},
    [WHY_FOREIGN_BUNDLE] =
        {"only the placement groups of Serve's replicas and of training runs can be moved"},
    [WHY_ERROR] = {"", " cannot be moved", ": "},
    [WHY_OWNER] = {"", " owns objects or actors that may still be in use"},
    [WHY_NO_RESTART] = {"", " could not be restarted: it is still starting, or its max_restarts "
                            "allows none"},
    [WHY_UNNAMED] = {"", " has no name, and only of an actor that has one does Ray tell whether it "
                         "would come back from a restart"},
    [WHY_TIED] = {"", " is tied to its node"},
    [WHY_IN_USE] = {"", "", " "},
    [WHY_NEEDS_ACTORS] = {"", " needs " KEY_PREFIX "move to include actors"},
    [WHY_NO_MOVER] = {"nothing can be moved", .before_detail = ": "},
};

static void add_if(struct text *work, bool present, const char *words)
{
    if (present)
        text_join(work, " and ", "%s", words);
}

static void add_count(struct text *work, int count, const char *noun, const char *rest)
{
    if (count)
        text_join(work, " and ", "%d %s%s%s", count, noun, count == 1 ? "" : "s", rest);
}

/* Enough to find it in `ray list actors`, and whose it is. */
static void add_actor(struct text *work, const struct named_actor *actor, bool of_several)
{
    text_printf(work, " (%s%s%s%s%s%s", actor->class_name, *actor->name ? ", named " : "",
                actor->name, actor->detached ? ", detached" : "", *actor->job ? ", of job " : "",
                actor->job);
    if (actor->started_at)
        text_printf(work, ", since %s", format_instant(actor->started_at).text);
    text_add(work, of_several ? "; ...)" : ")");
}

void text_add_work(struct text *text, const struct ray_node *node)
{
    const struct workloads *workloads = workloads_told(node);
    const struct raylet_processes *processes = &workloads->processes;
    AUTO(text) work = {0};
    int actors = count_actors(node);
    int others = MAX(0, actors - node->keepers);
    add_count(&work, others, "actor", "");
    if (others && node->actor)
        add_actor(&work, node->actor, others > 1);
    add_if(&work, node->keepers, "copies of another worker's objects");
    add_count(&work, workloads->resources.bundles, "placement group bundle", "");
    add_count(&work, processes->drivers, "job driver", "");
    /* Ray reports an actor or a bundle as activity too, so only without them does it mean tasks. */
    add_if(&work,
           node->activity.busy && (processes->tasks || (!actors && !workloads->resources.bundles)),
           "running tasks");
    add_if(&work, node->activity.objects, "objects in its store");
    /* While tasks run the figures would change, and with them the status, at every look. */
    if (node->activity.objects && processes->stored_objects && !processes->tasks)
        text_printf(&work, " (%d, %s%d MiB in all)", processes->stored_objects,
                    processes->stored_mebibytes ? "" : "under ",
                    MAX(processes->stored_mebibytes, 1));
    if (processes->outlive_task) {
        add_count(&work, processes->owned_objects, "object", " that it owns");
        add_count(&work, processes->owned_actors, "actor", " that it owns");
        add_count(&work, processes->owned_tasks, "task", " that it owns");
    }
    if (workloads->error)
        text_join(&work, " and ", "work that cannot be seen (%s)", workloads->error);
    add_if(&work, !work.length, "Ray (which shows no work on it, but has yet to let it go)");
    text_add(text, work.data);
}

static const char *advice_on_setting(unsigned lacking)
{
    if (lacking & MOVE_TRAINING)
        return KEY_PREFIX "move: training would restart that from its next checkpoint";
    if (lacking & MOVE_ACTORS)
        return KEY_PREFIX "move: actors would move that, though a restarted actor loses its memory";
    return KEY_PREFIX "move: none keeps that from being moved";
}

/* In whole minutes, since each change is a write of the status. */
static void add_checkpoint(struct text *news, millis age)
{
    if (age >= 0)
        text_join(news, "; ", "its last checkpoint is %s%s old", age < MINUTE ? "under " : "",
                  format_duration(MAX(age - age % MINUTE, MINUTE)).text);
}

static void add_why(struct text *text, const struct worker *worker)
{
    const struct judgement *judgement = &worker->judgement;
    enum why why = judgement->why;
    if (why == WHY_NOT_ASKED)
        text_add(text, advice_on_setting(judgement->needs & ~(unsigned)judgement->allowed));
    else if (why)
        text_add(text, whys[why].before);
    if (whys[why].after)
        text_printf(text, "%s%s", judgement->subject, whys[why].after);
    if (whys[why].before_detail && *judgement->detail)
        text_printf(text, "%s%s", whys[why].before_detail, judgement->detail);
    if (why >= WHY_ROOM_ONLY_ON_OLD && why <= WHY_NO_ROOM)
        text_printf(text, "; %s", way_to_more_room(worker));
    if (why == WHY_ONLY_REPLICA && !worker->pod->deletion_timestamp)
        text_add(text,
                 "; or put a replica on another worker, or delete the pod and accept an outage");
}

void text_add_worker_work(struct text *text, const struct worker *worker)
{
    const struct node_report *copies = worker->judgement.copies;
    AUTO(text) news = {0};
    FOR_EACH (node, worker->nodes) {
        text_add(text, node == worker->nodes.items ? "" : " and ");
        text_add_work(text, node);
    }
    add_why(&news, worker);
    if (worker->judgement.why && worker->judgement.run)
        add_checkpoint(&news, worker->judgement.run->checkpoint_age);
    if (copies) {
        text_join(&news, "; ", "%d of %d objects copied", copies->objects_copied,
                  copies->objects_copied + copies->objects_left);
    }
    if (news.length)
        text_printf(text, " (%s)", news.data);
}

const char *guard_words(enum guard guard)
{
    static const char *const words[GUARDS] = {
        [GUARD_JOBS] = "the cluster's jobs and actors, which end with the head",
        [GUARD_DRIVER] = "a job's driver",
        [GUARD_OWNER] = "objects, actors or tasks that it owns",
        [GUARD_TRAINING] = "a training run",
        [GUARD_ACTORS] = "actors that cannot be moved",
        [GUARD_PLACEMENT_GROUP] = "a placement group",
        [GUARD_LONG_TASK] = "a task that has run for over half of its grace period",
        [GUARD_NO_HOOK] = "its tasks and objects, since no hook would save them",
        [GUARD_LAST_SOURCE] = "work that no other worker could take",
    };
    return words[guard];
}
