/* Prints a rollout's news until it ends, for `rollout status` and `status --watch`. */
#include <stdio.h>

#include "agent/cli/session.h"
#include "agent/io/system.h"
#include "agent/view/render.h"
#include "agent/view/rollout.h"

static void add_line(struct text *line, const struct rollout_status *status, bool with_bar)
{
    bool waiting = status->state < ROLLOUT_CANARY;
    const char *label = status->state == ROLLOUT_DONE ? "Done:" : waiting ? "Waiting:" : "Canary:";
    enum colour colour = waiting ? YELLOW : GREEN;
    if (with_bar)
        text_add_progress_bar(line, status->reached, status->size);
    text_add(line, with_bar ? " " : "");
    text_add_coloured(line, wants_colour() ? colour : PLAIN, label);
    text_printf(line, " %s", status->message.data);
}

int follow_rollout(struct session *session, bool with_bar, millis timeout, millis started_at)
{
    AUTO(text) shown = {0};
    millis moved_at = monotonic_clock();
    for (;; session_wait(session)) {
        AUTO(rollout_status) status = {0};
        AUTO(text) line = {0};
        rollout_status_make(&status, &session->world, kube_now(&session->kube));
        const char *message = status.message.data;
        millis now = monotonic_clock();
        if (status.state != ROLLOUT_STALLED)
            moved_at = now;
        else if (now >= moved_at + status.patience)
            return complain(EXIT_FAILURE, "the rollout is stalled (%s): %s", status.reason,
                            message);
        add_line(&line, &status, with_bar);
        if (!same(line.data, text_string(&shown))) {
            puts(line.data);
            fflush(stdout);
            text_set(&shown, line.data);
        }
        if (status.state >= ROLLOUT_CANARY)
            return EXIT_SUCCESS;
        if (timeout && now >= started_at + timeout)
            return complain(EXIT_FAILURE, "the rollout is not done after %s: %s",
                            format_duration(timeout).text, message);
        if (kubectl_proxy_has_ended(&session->kubectl))
            return complain(EXIT_FAILURE, "kubectl proxy has ended");
    }
}
