#include "agent/rollout/account.h"

static const struct {
    const char *words, *event;
} phrases[ACTION_KINDS] = {
    [ACTION_DRAIN] = {"draining ", "DrainStarted"},
    [ACTION_DISOWN] = {"giving back the ownership of workerGroupSpecs"},
    [ACTION_PRUNE_DELETIONS] = {"removing from workersToDelete: "},
    [ACTION_REQUEST_DELETION] = {"adding to workersToDelete: ", "WorkerListed"},
    [ACTION_EVICT] = {"evicting ", "WorkerEvicted"},
    [ACTION_RECORD] = {"recording the groups' revisions"},
    [ACTION_SCALE] = {"surge", "Surge"},
    [ACTION_CANCEL_DRAIN] = {"taking back a drain that Ray did not begin: "},
    [ACTION_BEGIN_DRAIN] = {"draining ", "DrainStarted"},
    [ACTION_ANNOTATE_REVISION] = {"stamping "},
};

void account_make(struct account *account, const struct action *action)
{
    *account = (struct account){.kind = action->kind, .event = phrases[action->kind].event};
    text_add(&account->group, action->group ? action->group->name : "");
    FOR_EACH (worker, action->workers) {
        text_separate(&account->pods, ",");
        text_add(&account->pods, (*worker)->pod->object.name);
    }
    FOR_EACH (name, action->names) {
        text_separate(&account->pods, ",");
        text_add(&account->pods, *name);
    }
    text_sanitize(&account->pods, 600);

    text_printf(&account->sentence, "%s%s", phrases[action->kind].words,
                text_string(&account->pods));
    if (*action->cause)
        text_printf(&account->sentence, ": %s", action->cause);
    if (action->record && action->group)
        text_printf(&account->sentence, ": replicas of %s becomes %d", action->group->name,
                    action->replicas);
    text_sanitize(&account->sentence, 1000);
}

void account_clear(struct account *account)
{
    text_clear(&account->group);
    text_clear(&account->pods);
    text_clear(&account->sentence);
}
