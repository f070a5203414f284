#include "agent/apply/journal.h"

#include "agent/model/names.h"

static const struct {
    const char *name, *words, *reason;
} phrases[ACTION_KINDS] = {
    [ACTION_DRAIN] = {"drain", "draining ", "DrainStarted"},
    [ACTION_DISOWN] = {"disown", "giving back the ownership of workerGroupSpecs"},
    [ACTION_UPGRADE] = {"upgrade", "taking from the RayService", "UpgradeInPlace"},
    [ACTION_PRUNE_DELETIONS] = {"unlist", "removing from workersToDelete: "},
    [ACTION_REQUEST_DELETION] = {"list", "adding to workersToDelete: ", "WorkerListed"},
    [ACTION_CLOSE_HEAD] = {"close-head", "closing to new jobs, if it stays idle, the head ",
                           "HeadClosing"},
    [ACTION_EVICT_HEAD] = {"evict-head", "evicting the head ", "HeadEvicted"},
    [ACTION_EVICT] = {"evict", "evicting ", "WorkerEvicted"},
    [ACTION_RECORD] = {"record", "recording the groups' revisions"},
    [ACTION_SCALE] = {"scale", "surge", "Surge"},
    [ACTION_CANCEL_DRAIN] = {"unmark", "taking back a drain that Ray did not begin: "},
    [ACTION_ANNOTATE_DRAIN] = {"mark", "annotating with their drain: "},
    [ACTION_BEGIN_DRAIN] = {"begin-drain", "draining ", "DrainStarted"},
    [ACTION_SIZE_GUARD] = {"size-guard", "writing the guard's PodDisruptionBudget"},
    [ACTION_LABEL_GUARD] = {"guard", "changing the label " LABEL_GUARD ": "},
    [ACTION_ANNOTATE_REVISION] = {"stamp", "annotating with their revision: "},
};

const char *action_name(enum action_kind kind)
{
    return phrases[kind].name;
}

struct entry describe_drain(enum action_kind kind, const char *group, const char *pods,
                            const char *cause)
{
    struct entry entry = {ENTRY_DONE, kind, phrases[kind].reason, text_of("%s", group),
                          text_of("%s", pods)};
    text_sanitize(&entry.pods, 600);
    entry.message =
        text_of("%s%s%s%s", phrases[kind].words, entry.pods.data, *cause ? ": " : "", cause);
    return entry;
}

struct entry describe_action(const struct action *action)
{
    const struct group *group = action->group;
    AUTO(text) pods = {0};
    FOR_EACH (worker, action->workers)
        text_join(&pods, ",", "%s", (*worker)->pod->object.name);
    FOR_EACH (name, action->names)
        text_join(&pods, ",", "%s", *name);
    struct entry entry =
        describe_drain(action->kind, group ? group->name : "", text_string(&pods), action->cause);
    if (action->record && group)
        text_printf(&entry.message, ": replicas of %s becomes %d", group->name, action->replicas);
    if (action->record && group && action->min_replicas != group->min_replicas)
        text_printf(&entry.message, ", and minReplicas %d", action->min_replicas);
    text_sanitize(&entry.message, 1000);
    return entry;
}

void entry_clear(struct entry *entry)
{
    text_clear(&entry->group);
    text_clear(&entry->pods);
    text_clear(&entry->message);
}

void journal_add(struct journal *journal, enum entry_kind kind, const struct entry *action,
                 const char *why)
{
    const char *const reasons[] = {
        [ENTRY_DONE] = action->reason, [ENTRY_FAILED] = "ActionFailed", [ENTRY_DECLINED] = NULL};
    journal->done[action->action] += kind == ENTRY_DONE;
    journal->failed[action->action] += kind == ENTRY_FAILED;
    if (why || kind == ENTRY_DONE)
        *APPEND(journal->entries) = (struct entry){kind,
                                                   action->action,
                                                   reasons[kind],
                                                   text_of("%s", action->group.data),
                                                   text_of("%s", action->pods.data),
                                                   text_of("%s", why ?: action->message.data)};
}

void journal_moved(struct journal *journal, const struct finished_move *move, const char *pod)
{
    struct entry *entry = APPEND(journal->entries);
    *entry = (struct entry){ENTRY_MOVED, .reason = "WorkMoved", .pods = text_of("%s", pod)};
    journal->moved[move->kind] += (uint64_t)move->count;
    journal->training_cost += move->cost;
    if (move->kind == MOVE_TRAINING) {
        entry->message = text_of("the run %s has left %s and resumed; the move cost it %s",
                                 move->class_name, pod, format_duration(move->cost).text);
    } else if (move->kind == MOVE_OBJECTS) {
        entry->message =
            text_of("copied %d object%s from %s", move->count, move->count == 1 ? "" : "s", pod);
    } else if (move->kind == MOVE_SERVE) {
        entry->message = text_of("Serve has moved %s off %s", move->class_name, pod);
    } else if (move->kind == MOVE_LIBRARIES) {
        entry->message = text_of("ended Ray's unused helper actor %s on %s", move->class_name, pod);
    } else if (move->count) {
        entry->message =
            text_of("restarted an actor %s away from %s; what it had in memory is lost",
                    move->class_name, pod);
    } else {
        entry->kind = ENTRY_WARNING;
        entry->reason = "ActorNotRestarted";
        entry->message =
            text_of("an actor %s of %s did not come back from its restart; `ray list actors "
                    "--detail` says why. Only if an actor has a name can raywarden see a hard node "
                    "affinity or a lost constructor argument beforehand",
                    move->class_name, pod);
    }
}

void journal_warn(struct journal *journal, const char *reason, const char *pod, struct text message)
{
    text_sanitize(&message, 1000);
    *APPEND(journal->entries) = (struct entry){ENTRY_WARNING, .reason = reason,
                                               .pods = text_of("%s", pod), .message = message};
}

void journal_clear(struct journal *journal)
{
    FOR_EACH (entry, journal->entries)
        entry_clear(entry);
    free(journal->entries.items);
    journal->entries = (__typeof__(journal->entries)){0};
}
