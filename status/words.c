#include "status/words.h"

#include "agent/model/names.h"
#include "status/work.h"

#define SEE_LOG "see raywarden's log and Events"
#define SEE_MOVER "see the log of the job " MOVER_JOB
#define SEE_OPERATOR "check that KubeRay's operator is running, and see its log"
#define SEE_POD "see `kubectl describe pod` and its log, and correct the template or roll it back"
#define END_ACTOR "a detached actor never ends by itself, so ask its owner to end it"
#define SEE_WORK "WorkersDraining names its work, and `raywarden replace --now` gives that up"

#define KEPT "{pod} stays open for {work}"
#define OVERRIDE "only " KEY_PREFIX "when: always with on-timeout: force overrides that"
#define TIMED_OUT "{pod} is still held by {work} after {span}; end that work, or set " KEY_PREFIX
#define NOT_IN_PLACE(what, cure) \
    "the RayService {name} " what ", so none of its spec is applied in place; " cure "set " \
    "upgradeStrategy.type: NewCluster"
#define HEAD_WAYS \
    "to have that done once nothing would be lost, set " KEY_PREFIX "head: when-idle, or run " \
    "`raywarden replace {pod}`"
#define NEWER_RECORD KEY_RECORD " was written by a later raywarden; upgrade this one"
#define LISTED(what) \
    "group {group}: workersToDelete names {name}, which is " what "; it is not drained for that"

/* A wait that has advice is in the usual course of a rollout, which is then RollingOut. It gets its
 * reason and that advice only once the group is late. add_field() knows the {fields}. */
static const struct phrase {
    enum reason reason;
    const char *words, *advice;
    const char *event; /* the reason of a warning */
} phrases[ABOUTS] = {
    [WAIT_NONE] = {REASON_STALLED, "", "see raywarden's log"},
    [WAIT_PROOF] = {REASON_STALLED, "waiting for a first worker with a new image to join",
                    "see the group that has it"},
    [WAIT_KEEPER] = {REASON_WORKERS_BUSY,
                     "waiting for Ray to take over the objects that were copied to {pod}",
                     SEE_MOVER},
    [WAIT_ADMISSION] = {REASON_STALLED, "draining {name}", SEE_LOG},
    [WAIT_MOVER] = {REASON_STALLED, "asking whether the work on {name} can be moved", SEE_MOVER},
    [WAIT_CREATION] = {REASON_STALLED, "waiting for the operator to create a pod{: detail}",
                       SEE_OPERATOR},
    [WAIT_MIN_READY] = {REASON_ROLLING_OUT, "waiting for {name} to be available for min-ready",
                        "lower " KEY_PREFIX "min-ready"},
    [WAIT_NEW_WORKER] = {REASON_STALLED, "waiting for {name} to be available", SEE_POD},
    [WAIT_FAILING_WORKER] = {REASON_STALLED, "waiting for {pod} to be available: {fault}", ""},
    [WAIT_DRAIN] = {REASON_STALLED, "draining {name}", SEE_LOG},
    [WAIT_DRAIN_OF_WORK] = {REASON_WORKERS_BUSY, "draining {name}", SEE_WORK},
    [WAIT_REPLICA] = {REASON_STALLED,
                      "waiting for a Serve replica of {name} to start on {pod}{: detail}",
                      "see `serve status`, and correct the template or roll it back"},
    [WAIT_DELETION] = {REASON_STALLED, "waiting for {name} to be deleted", SEE_OPERATOR},
    [WAIT_DELETION_OF_WORK] = {REASON_WORKERS_BUSY, "waiting for {name} to be deleted", SEE_WORK},
    [WAIT_HEAD_ASKED] = {REASON_STALLED, "asking what would end with {pod}", SEE_MOVER},
    [WAIT_HEAD_CLOSING] = {REASON_STALLED, "replacing {pod}", SEE_LOG},
    [WAIT_HEAD_FIRST] = {REASON_STALLED, "waiting for the head to be replaced first", SEE_LOG},
    [WAIT_UPGRADE] = {REASON_STALLED, "taking what has changed from the RayService {name}",
                      SEE_LOG},
    [WAIT_PDBS] = {REASON_API_UNAVAILABLE, "waiting for the list of PodDisruptionBudgets", ""},
    [WAIT_NODES] = {REASON_GCS_UNAVAILABLE, "waiting for GCS to list its nodes", ""},

    [WAIT_PROMOTION] =
        {REASON_CANARY,
         "the canary is available; `raywarden rollout promote` lets the rest follow"},
    [WAIT_RECREATE] = {REASON_RECREATE, "template changes are left to upgradeStrategy Recreate"},
    [WAIT_RAY_SERVICE] = {REASON_RAY_SERVICE, "template changes are left to the RayService"},
    [WAIT_UPGRADE_UNASKED] = {REASON_RAY_SERVICE,
                              "the RayService {name} has a worker template that differs from this "
                              "cluster's, and nothing applies it; annotate the service " KEY_UPGRADE
                              ": " IN_PLACE " and run `raywarden inject` or `attach` again, or set "
                              "upgradeStrategy.type: NewCluster"},
    [WAIT_KEPT_BY_WHEN] = {REASON_WORKERS_BUSY, KEPT " (see " KEY_PREFIX "when)"},
    [WAIT_KEPT_BY_ACTOR] = {REASON_WORKERS_BUSY,
                            KEPT " (an actor without max_restarts cannot be moved; see " KEY_PREFIX
                                 "when)"},
    [WAIT_KEPT_BY_PRECIOUS] = {REASON_WORKERS_BUSY, KEPT " (" OVERRIDE ")"},
    [WAIT_KEPT_UNHOLDABLE] = {REASON_WORKERS_BUSY,
                              KEPT " (its tasks leave no room for a hold, and " OVERRIDE ")"},
    [WAIT_KEPT_AS_SOURCE] = {REASON_WORKERS_BUSY,
                             KEPT " (the last source of {resource} is drained only when "
                                  "idle; {more room})"},
    [WAIT_KEPT_WITH_PEERS] =
        {REASON_WORKERS_BUSY,
         "the run {name} has {count} workers to replace, which go as one; set " KEY_PREFIX
         "max-unavailable: \"{count}\", or " KEY_PREFIX
         "max-surge: \"{count}\" to have new ones up first"},
    [WAIT_KEPT_UNMOVED] = {REASON_WORKERS_BUSY, KEPT},
    [WAIT_FOREIGN_DRAIN] = {REASON_WORKERS_BUSY, "{pod}, which someone else drains, is held by "
                                                 "{work}; end that work, or delete the pod"},
    [WAIT_UNMOVED] = {REASON_WORKERS_BUSY, "{pod} is held by {work}"},
    [WAIT_BEHIND_HEAD] = {REASON_HEAD_BUSY,
                          "new workers could not join Ray {detail}, so the head goes first"},
    [WAIT_HEAD_DRAINS] = {REASON_HEAD_BUSY, "the head waits for the drain of {name}"},
    [WAIT_HEAD_WORK] = {REASON_HEAD_BUSY, "{pod} waits for {detail}"},
    [WAIT_HEAD_UNSEEN] = {REASON_HEAD_BUSY, "only the job " MOVER_JOB
                                            " can close {pod} to new jobs, and that cannot run: "
                                            "{detail}; `raywarden replace --now` does without"},
    [WAIT_PDB] = {REASON_DISRUPTION_BUDGET, "PodDisruptionBudget {name} allows no disruption; add "
                                            "a replica, or lower its minAvailable"},
    [WAIT_PDB_OF_PEERS] = {REASON_DISRUPTION_BUDGET,
                           "a training run has {count} workers to replace, which go as one, and "
                           "PodDisruptionBudget {name} allows fewer; lower its minAvailable"},
    [WAIT_UNUSABLE_PDB] = {REASON_DISRUPTION_BUDGET,
                           "PodDisruptionBudget {name} allows no disruption: a RayCluster supports "
                           "only an integer minAvailable, and no maxUnavailable or percentage"},
    [WAIT_TIMED_OUT] = {REASON_DRAIN_TIMED_OUT, TIMED_OUT "on-timeout: force"},
    [WAIT_TIMED_OUT_PRECIOUS] = {REASON_DRAIN_TIMED_OUT,
                                 TIMED_OUT "when: always with on-timeout: force"},
    [WAIT_LATE_WORKER] = {REASON_STALLED, "{pod} is not available after {span}: {fault}"},
    [WAIT_STUCK_ON_NODE] = {REASON_DELETION_STUCK,
                            "{name} is stuck Terminating on the node {detail}; if that is lost, "
                            "delete the Node, or the pod with --force"},
    [WAIT_STUCK_ON_FINALIZER] = {REASON_DELETION_STUCK,
                                 "{name} is stuck Terminating on the finalizer {detail}; remove "
                                 "that, or repair its controller"},
    [WAIT_NO_BUDGET] = {REASON_NO_BUDGET, "max-unavailable is 0, and max-surge is ignored: {no "
                                          "surge}; raise " KEY_PREFIX "max-unavailable"},
    [WAIT_PAUSED] = {REASON_PAUSED, KEY_PREFIX "paused is true; see `raywarden rollout resume`"},
    [WAIT_UNLABELLED_HOSTS] = {REASON_UNSUPPORTED, "the operator does not label multi-host "
                                                   "replicas; turn on its RayMultiHostIndexing"},
    [WAIT_UPGRADE_OF_FIELD] = {REASON_UNSUPPORTED,
                               NOT_IN_PLACE("changes {detail}", "take that back, or ")},
    [WAIT_UPGRADE_OF_GROUPS] = {REASON_UNSUPPORTED,
                                NOT_IN_PLACE("removes the group {detail}", "put that back, or ")},
    [WAIT_UPGRADE_OF_RAY] = {REASON_UNSUPPORTED,
                             NOT_IN_PLACE("gives the group {detail} another Ray than the head's",
                                          "take that back, or give the head the same and ")},
    [WAIT_UPGRADE_UNDER_KUEUE] = {REASON_UNSUPPORTED,
                                  NOT_IN_PLACE("is under Kueue, which would suspend its cluster",
                                               "")},
    [WAIT_NEWER_RECORD] = {REASON_UNSUPPORTED, NEWER_RECORD},
    [WAIT_HEAD_FINAL] = {REASON_UNSUPPORTED, "the operator would make no other head, since the "
                                             "cluster has ray.io/disable-provisioned-head-restart"},
    [WAIT_HEAD_UNASKED] = {REASON_HEAD_OUTDATED, "new workers could not join Ray {detail}, so they "
                                                 "wait for the head to be replaced; " HEAD_WAYS},
    [WAIT_OTHER_RAY] = {REASON_HEAD_OUTDATED,
                        "the workers' image is tagged {name} but the head runs {detail}, so they "
                        "could not join; give both the same, and replace the head"},
    [WAIT_HEAD_OUTDATED] = {REASON_HEAD_OUTDATED,
                            "rayVersion is {name} but the head runs {detail}, so new workers could "
                            "not join; give the head that Ray, and replace it"},
    [WAIT_GCS] = {REASON_GCS_UNAVAILABLE, "{detail}"},
    [WAIT_API] = {REASON_API_UNAVAILABLE, "{detail}"},
    [WAIT_INVALID_UPGRADE] = {REASON_INVALID_SETTING, KEY_UPGRADE
                              " of the RayService {name} is \"{excerpt}\", but must be " IN_PLACE},
    [WAIT_INVALID_SETTING] = {REASON_INVALID_SETTING, "{detail}"},
    [WAIT_REPEATED_GROUP] = {REASON_INVALID_SETTING,
                             "several worker groups have this groupName; give each its own"},
    [WAIT_GROUP_SUSPENDED] = {REASON_SUSPENDED, "the group is suspended"},
    [WAIT_CLUSTER_SUSPENDED] = {REASON_SUSPENDED, "the cluster is suspended"},
    [WAIT_CLUSTER_DELETED] = {REASON_SUSPENDED, "the cluster is being deleted"},
    [WAIT_NOT_LIVE_HEAD] = {REASON_NOT_LIVE_HEAD, "raywarden's pod is not the live head"},

    [WARN_UNKNOWN_KEY] = {.event = "UnknownAnnotation"},
    [WARN_OLD_KUBERAY] = {.event = "OldKubeRay",
                          .words = "KubeRay {name} made this head; before v1.4 it deletes further "
                                   "workers while the hook holds one, so upgrade it"},
    [WARN_OLD_RAY] = {.event = "OldRay",
                      .words = "the head runs Ray {name}, but drains are known to work only from "
                               "2.39; upgrade it"},
    [WARN_NEW_RAY] = {.event = "NewRay",
                      .words = "the head runs Ray {name}, but this raywarden was tested only up to "
                               "2.61, and its drains use calls that are internal to Ray; upgrade "
                               "raywarden"},
    [WARN_HEAD_CHANGED] =
        {.event = "HeadTemplateChanged",
         .words = "the head's template has changed, so it must be replaced; " HEAD_WAYS},
    [WARN_HEAD_DOWN] = {.event = "HeadNotStarting",
                        .words = "the head {pod} does not come up: {fault}"},
    [WARN_NEWER_RECORD] = {.event = "UnreadableRecord", .words = NEWER_RECORD},
    [WARN_UNREADABLE_STAMP] = {.event = "UnreadableStamp",
                               .words = "pod {name}: this raywarden cannot read " KEY_REVISION
                                        " \"{excerpt}\", and takes the pod as current; annotate "
                                        "it " KEY_REPLACE " to replace it"},
    [WARN_HEAD_LISTED] = {.event = "ForeignPodListed", .words = LISTED("the head")},
    [WARN_STRANGER_LISTED] = {.event = "ForeignPodListed", .words = LISTED("not of this group")},
    [WARN_NODE_ENDING] = {.event = "NodeEnding",
                          .words = "the node {name} has {detail} and ends by {instant}, so its "
                                   "workers are drained at once"},
    [WARN_NODE_DELETED] = {.event = "NodeEnding",
                           .words = "the node {name} is being deleted, so its workers are drained "
                                    "at once"},
    [WARN_HEALING_BACKED_OFF] = {.event = "HealingBackedOff",
                                 .words = "group {group}: the replacements of workers that were no "
                                          "live Ray nodes do not join either, so they get {span} "
                                          "before they are replaced in turn; see their logs"},
    [WARN_SURGE_IGNORED] = {.event = "SurgeIgnored",
                            .words =
                                "group {group}: " KEY_PREFIX "max-surge is ignored: {no surge}"},
    [WARN_UPGRADE_IGNORED] = {.event = "UpgradeIgnored",
                              .words = KEY_UPGRADE
                              " is ignored, and KubeRay makes a new cluster, "
                              "unless the RayService {name} has upgradeStrategy.type: None"},
    [WARN_REPLICAS_IGNORED] = {.event = "ReplicasIgnored",
                               .words =
                                   "group {group}: the RayService has other replicas or "
                                   "minReplicas than its cluster, and only a new cluster would "
                                   "get those; set them on both"},
};

static void add_fault(struct text *text, const struct worker *worker)
{
    const struct pod *pod = worker->pod;
    if (*pod->failed_image)
        text_printf(text, "%s for the image %s; push that, or correct the template", pod->failure,
                    pod->failed_image);
    else if (*pod->failure)
        text_printf(text, "%s; " SEE_POD, pod->failure);
    else if (!pod->running_since)
        text_add(text, "not running; " SEE_POD);
    else
        text_printf(text, "not %s; " SEE_POD, worker->nodes.count ? "Ready" : "a live Ray node");
}

static void add_resource(struct text *text, const char *line)
{
    const char *amount = strchr(line, '\t') + 1;
    text_add_bytes(text, line, strcspn(line, "\t"));
    if (!after_prefix(amount, "1\n"))
        text_printf(text, " (%.*s on one node)", (int)strcspn(amount, "\n"), amount);
}

static void add_field(struct text *text, const char *field, const struct remark *remark)
{
    if (after_prefix(field, "{name}"))
        text_add(text, remark->name);
    else if (after_prefix(field, "{detail}"))
        text_add(text, remark->detail);
    else if (after_prefix(field, "{: detail}"))
        text_printf(text, "%s%s", *remark->detail ? ": " : "", remark->detail);
    else if (after_prefix(field, "{excerpt}"))
        text_printf(text, "%.*s", AT_MOST(40, remark->detail));
    else if (after_prefix(field, "{resource}"))
        add_resource(text, remark->detail);
    else if (after_prefix(field, "{group}"))
        text_add(text, remark->group->name);
    else if (after_prefix(field, "{pod}"))
        text_add(text, remark->worker->pod->object.name);
    else if (after_prefix(field, "{work}"))
        text_add_worker_work(text, remark->worker);
    else if (after_prefix(field, "{fault}"))
        add_fault(text, remark->worker);
    else if (after_prefix(field, "{count}"))
        text_printf(text, "%d", remark->count);
    else if (after_prefix(field, "{span}"))
        text_add(text, format_duration(remark->time).text);
    else if (after_prefix(field, "{instant}"))
        text_add(text, format_instant(remark->time).text);
    else if (after_prefix(field, "{more room}"))
        text_add(text, way_to_more_room(remark->worker));
    else
        text_add(text, why_surge_is_ignored(remark->no_surge));
}

void text_add_remark(struct text *text, const struct remark *remark)
{
    const char *rest = phrases[remark->about].words;
    for (const char *field; (field = strchr(rest, '{')); rest = strchr(field, '}') + 1) {
        text_add_bytes(text, rest, (size_t)(field - rest));
        add_field(text, field, remark);
    }
    text_add(text, rest);
}

enum reason remark_reason(const struct remark *remark)
{
    return phrases[remark->about].advice ? REASON_ROLLING_OUT : phrases[remark->about].reason;
}

enum reason progress_reason(const struct progress *progress)
{
    const struct phrase *phrase = &phrases[progress->wait.about];
    if (progress->late && progress->endless)
        return REASON_STALLED;
    if (!phrase->advice || progress->late)
        return phrase->reason;
    return progress->done ? REASON_UP_TO_DATE : REASON_ROLLING_OUT;
}

void text_add_wait(struct text *text, const struct progress *progress)
{
    const char *advice = progress->endless ? END_ACTOR : phrases[progress->wait.about].advice;
    text_add_remark(text, &progress->wait);
    if (advice && progress->late)
        text_printf(text, "%sno progress for %s%s%s", progress->wait.about ? ", with " : "",
                    format_duration(progress->settings.progress_deadline).text, *advice ? "; " : "",
                    advice);
}

void text_add_standing(struct text *text, const struct progress *progress)
{
    if (progress->group->removed)
        text_printf(text, "%s: removed, with %d left", progress->group->name, progress->old);
    else
        text_printf(text, "%s: %d of %d up to date", progress->group->name,
                    progress_reached(progress), progress_total(progress));
}

void text_add_outdated(struct text *text, const struct plan *plan)
{
    if (plan->old_head)
        text_join(text, "; ", "the head is outdated until it is replaced (see " KEY_PREFIX "head)");
    FOR_EACH (progress, plan->groups)
        if (progress->old_hooks)
            text_join(text, "; ",
                      "%s: %d of %d lack the template's hook until `raywarden rollout restart`",
                      progress->group->name, progress->old_hooks, progress->current);
}

void text_add_home_of_settings(struct text *text, const struct cluster *cluster)
{
    if (cluster->under_ray_service && strstr(text_string(text), KEY_PREFIX))
        text_printf(text, "; settings go on %sthe RayService %s",
                    cluster->left_to_service ? "both this cluster and " : "", cluster->service);
}

struct warning warning_of(const struct plan *plan, const struct remark *remark)
{
    struct warning warning = {phrases[remark->about].event};
    AUTO(text) words = {0};
    if (remark->about == WARN_UNKNOWN_KEY) {
        settings_know_key(world_cluster(plan->world), remark->name, &warning.error);
    } else {
        text_add_remark(&words, remark);
        fail(&warning.error, "%s", words.data);
    }
    return warning;
}

const char *reason_name(enum reason reason)
{
    static const char *const names[] = {
        [REASON_UP_TO_DATE] = "UpToDate",
        [REASON_CANARY] = "Canary",
        [REASON_ROLLING_OUT] = "RollingOut",
        [REASON_RECREATE] = "UpgradeStrategyRecreate",
        [REASON_RAY_SERVICE] = "ManagedByRayService",
        [REASON_WORKERS_BUSY] = "WorkersBusy",
        [REASON_HEAD_BUSY] = "HeadBusy",
        [REASON_DISRUPTION_BUDGET] = "DisruptionBudget",
        [REASON_DRAIN_TIMED_OUT] = "DrainTimedOut",
        [REASON_STALLED] = "ProgressDeadlineExceeded",
        [REASON_DELETION_STUCK] = "DeletionStuck",
        [REASON_NO_BUDGET] = "NoBudget",
        [REASON_PAUSED] = "Paused",
        [REASON_UNSUPPORTED] = "Unsupported",
        [REASON_HEAD_OUTDATED] = "HeadOutdated",
        [REASON_GCS_UNAVAILABLE] = "GcsUnavailable",
        [REASON_API_UNAVAILABLE] = "ApiUnavailable",
        [REASON_INVALID_SETTING] = "InvalidSetting",
        [REASON_SUSPENDED] = "Suspended",
        [REASON_NOT_LIVE_HEAD] = "NotLiveHead",
    };
    return names[reason];
}
