#include "agent/cluster/head.h"

#include <limits.h>

#include "agent/model/image.h"
#include "agent/model/names.h"

static void warn_of_versions(struct plan *plan, const struct pod *pod)
{
    const char *version = plan->world->ray.version;
    if (pod && version_is_before(pod->launch->operator_version, 1, 4))
        plan_warn(plan, (struct remark){WARN_OLD_KUBERAY, pod->launch->operator_version});
    if (version_is_before(version, 2, 39))
        plan_warn(plan, (struct remark){WARN_OLD_RAY, version});
    if (version_is_before(version, LONG_MAX, 0) && !version_is_before(version, 2, 62))
        plan_warn(plan, (struct remark){WARN_NEW_RAY, version});
}

/* Kubernetes cannot run its Ray, so there is nothing to lose. */
static bool is_down(const struct pod *pod)
{
    return !pod->running_since && *pod->failure;
}

/* A head that came after the notice tolerates it, and so would its replacement. */
static void find_head_causes(struct plan *plan, const struct settings *settings)
{
    struct worker *head = &plan->head;
    struct intent *intent = &head->replica->intent;
    if (settings->head_when_idle && plan->old_head)
        intent_add(intent, CAUSE_TEMPLATE, 0);
    if (settings->head_when_idle && head->notice && plan->world->notices.synced &&
        head->pod->created_at <= head->notice->since)
        intent_add(intent, cause_of_notice(head->notice), 0);
    if (head->pod->replace)
        intent_add(intent, head->pod->despite_pause ? CAUSE_DESPITE_PAUSE : CAUSE_REPLACE, 0);
    if (head->pod->replace_now)
        intent_add(intent, CAUSE_NOW, 0);
}

void head_begin(struct plan *plan, struct situation *situation)
{
    const struct world *world = plan->world;
    const struct cluster *cluster = world_cluster(world);
    struct worker *head = &plan->head;
    warn_of_versions(plan, head->pod);
    if (!head->pod)
        return;

    struct settings settings;
    settings_read(&settings, cluster, &heads_group);
    situation->head_outdated =
        record_head_outdated(&situation->record, cluster, head->pod, world->ray.version);
    plan->old_head = record_head_changed(&situation->record, cluster, head->pod) &&
                     !cluster->recreates && !cluster->under_ray_service;
    head->notice = table_find(&world->notices, head->pod->host);
    plan->choosing |= head->notice != NULL; /* the actors name the jobs at risk */
    find_head_causes(plan, &settings);
    if (plan->old_head && !head->replica->intent.replaces)
        plan_warn(plan, (struct remark){WARN_HEAD_CHANGED, .worker = head});
    if (is_down(head->pod) && !head->pod->deletion_timestamp)
        plan_warn(plan, (struct remark){WARN_HEAD_DOWN, .worker = head});
}

/* Whether the workers, and what runs on them, would carry on under the next head. */
static bool cluster_survives(const struct plan *plan, const struct situation *situation)
{
    const struct cluster *cluster = world_cluster(plan->world);
    const struct launch *launch = plan->head.pod->launch;
    return cluster->fault_tolerant && launch->fault_tolerant && !situation->head_outdated &&
           !tags_forbid_joining(cluster->head_ray_tag, launch->ray_tag, plan->world->ray.version);
}

/* What forbids it to go, whatever runs on it. */
static struct remark find_head_ban(const struct plan *plan, const struct settings *settings)
{
    const struct worker *head = &plan->head;
    bool doomed = head->notice && notice_deadline(head->notice, plan->now);
    if (world_cluster(plan->world)->keeps_head_down)
        return (struct remark){WAIT_HEAD_FINAL};
    if (failed(&settings->invalid))
        return (struct remark){WAIT_INVALID_SETTING, .detail = settings->invalid.message};
    bool paused = settings->paused && head->replica->intent.heeds & BRAKE_PAUSE && !doomed;
    return (struct remark){paused ? WAIT_PAUSED : WAIT_NONE};
}

/* What keeps it, as far as that shows without the mover. */
static struct remark find_work(struct plan *plan, const struct settings *settings, bool survives)
{
    const struct ray *ray = &plan->world->ray;
    const struct worker *head = &plan->head;
    const struct ray_node *node = head->nodes.items;
    const struct worker *leaving =
        FIND(each, plan->workers, each->nodes.count && replica_is_leaving(each->replica));
    if (!settings->move)
        return (struct remark){WAIT_HEAD_UNSEEN, .detail = KEY_PREFIX "move is none", head};
    if (!survives && *ray->jobs)
        return (struct remark){WAIT_HEAD_WORK, .detail = ray->jobs, head};
    if (survives && (node->activity.objects || workloads_told(node)->processes.tasks))
        return (struct remark){WAIT_HEAD_WORK, .detail = "the tasks or objects on it", head};
    if (leaving)
        return (struct remark){WAIT_HEAD_DRAINS, leaving->pod->object.name};
    return (struct remark){0};
}

static struct remark find_answer(const struct plan *plan)
{
    const struct worker *head = &plan->head;
    const struct report *report = &plan->world->report;
    bool told = report_is_fresh(report, plan->world->uptime) && report->head.seen;
    if (told && *report->head.work)
        return (struct remark){WAIT_HEAD_WORK, .detail = report->head.work, head};
    if (!told && failed(&report->error))
        return (struct remark){WAIT_HEAD_UNSEEN, .detail = report->error.message, head};
    return (struct remark){told ? WAIT_HEAD_CLOSING : WAIT_HEAD_ASKED, .worker = head};
}

static struct action *write_to_head(struct plan *plan, enum action_kind kind)
{
    struct workers one = {&plan->head, 1};
    struct action *action = plan_pod_action(plan, kind, one);
    action_annotate(action, one, format_instant(plan->now).text);
    action->cause = plan->head.replica->intent.replaces ? plan->head.replica->intent.words : "";
    return action;
}

/* The guard lets it go first. */
static struct remark evict_head(struct plan *plan)
{
    const struct pod *pod = plan->head.pod;
    plan->head.replica->stage = STAGE_EMPTY;
    if (!pod->guard || json_object_get(plan->world->failed_writes, pod->object.name))
        write_to_head(plan, ACTION_EVICT_HEAD);
    return (struct remark){WAIT_HEAD_CLOSING, .worker = &plan->head};
}

/* The annotation tells the next raywarden that the head may be closed. So it stays until the mover
 * has shown that it is no longer about to do that, or has failed. */
static void take_head_back(struct plan *plan)
{
    const struct report *report = &plan->world->report;
    bool fresh = report_is_fresh(report, plan->world->uptime);
    plan->head_order.node = plan->head.nodes.items;
    if (fresh ? !report->head.closing : failed(&report->error))
        write_to_head(plan, ACTION_CANCEL_DRAIN);
}

static struct remark advance(struct plan *plan, const struct situation *situation,
                             const struct progress *progress)
{
    struct worker *head = &plan->head;
    const struct intent *intent = &head->replica->intent;
    const struct error *gcs_error = &plan->world->ray.last_error;
    struct remark wait = progress->ban;
    bool due = intent->replaces && !wait.about;
    if (due && (intent->may_lose || is_down(head->pod)))
        return evict_head(plan);
    if (!situation->ray_in_view || !head->nodes.count)
        return wait.about ? wait
                          : (struct remark){failed(gcs_error) ? WAIT_GCS : WAIT_NODES,
                                            .detail = gcs_error->message};

    struct head_order order = {head->nodes.items, cluster_survives(plan, situation)};
    const struct head_report *told = &plan->world->report.head;
    if (told->closed && same_node(&told->node, &order.node->id)) {
        plan->head_order = order;
        return evict_head(plan);
    }
    plan->choosing = true;
    head->inspection = INSPECTION_ROUTINE;
    wait = due ? find_work(plan, &progress->settings, order.survives) : wait;
    if (!due || wait.about) {
        if (head->pod->drain_annotated_at)
            take_head_back(plan);
        return wait;
    }

    order.close = head->pod->drain_annotated_at;
    plan->head_order = order;
    wait = find_answer(plan);
    if (wait.about == WAIT_HEAD_CLOSING && !order.close)
        write_to_head(plan, ACTION_CLOSE_HEAD);
    return wait;
}

void head_advance(struct plan *plan, struct situation *situation)
{
    const struct pod *pod = plan->head.pod;
    if (!pod || (!plan->head.replica->intent.replaces && !pod->drain_annotated_at))
        return;
    struct progress *progress = &plan->groups.items[plan->groups.count++];
    *progress = (struct progress){&heads_group, .old = 1, .wait = situation->halt};
    settings_read(&progress->settings, world_cluster(plan->world), &heads_group);
    progress->ban = find_head_ban(plan, &progress->settings);
    if (pod->deletion_timestamp)
        progress->wait = (struct remark){WAIT_DELETION, pod->object.name};
    else if (!situation->halt.about)
        progress->wait = advance(plan, situation, progress);
    situation->head_first =
        progress->wait.about == WAIT_HEAD_ASKED || progress->wait.about == WAIT_HEAD_CLOSING;
}
