#include "agent/cluster/lease.h"

#include "agent/apply/drains.h"

#define READ_PERIOD (2 * SECOND)
#define RENEW_PERIOD (5 * SECOND)
#define VALIDITY (15 * SECOND)

/* By then whatever the last holder decided has been done, or has expired. */
#define DURATION (VALIDITY + 2 * DECISION_LIFETIME)

static bool is_own(const struct lease *lease)
{
    return same(lease->holder, lease->identity);
}

struct kube_request lease_next(struct lease *lease, millis now, millis time)
{
    bool is_free = !*lease->holder || now > lease->changed_at + DURATION;
    struct kube_request request = {"get", &leases, lease->name, .timeout = RENEW_PERIOD};
    lease->sent_at = now;
    lease->writing = *lease->version && (is_own(lease) || (is_free && !lease->leaving));
    if (!lease->writing)
        return request;
    request.verb = "patch";
    request.patch_type = MERGE_PATCH;
    request.body =
        json_pack("{s{ss} s{ss? si ss}}", "metadata", "resourceVersion", lease->version, "spec",
                  "holderIdentity", lease->leaving ? NULL : lease->identity, "leaseDurationSeconds",
                  (int)(DURATION / SECOND), "renewTime", format_precise_instant(time).text);
    return request;
}

void lease_conclude(struct lease *lease, int status, const json_t *answer, millis now)
{
    const char *version = json_text_at(answer, "metadata.resourceVersion");
    lease->due_at = now + READ_PERIOD;
    if (status == 409) {
        *lease->version = '\0';
        lease->due_at = now;
    }
    if (status != 200 || !*version)
        return;
    if (!same(version, lease->version))
        lease->changed_at = now;
    FORMAT(lease->version, "%s", version);
    COPY_SANITIZED(lease->uid, json_text_at(answer, "metadata.uid"));
    FORMAT(lease->holder, "%s", json_text_at(answer, "spec.holderIdentity"));

    if (!is_own(lease))
        lease->valid_until = 0;
    if (is_own(lease) && lease->writing) {
        lease->valid_until = lease->sent_at + VALIDITY;
        lease->due_at = now + (lease->leaving ? 0 : RENEW_PERIOD);
    } else if (!lease->writing && (is_own(lease) || (!*lease->holder && !lease->leaving))) {
        lease->due_at = now;
    }
}

bool lease_resign(struct lease *lease)
{
    if (!lease->name || !is_own(lease))
        return true;
    lease->due_at = lease->leaving ? lease->due_at : 0;
    lease->leaving = true;
    return false;
}

bool lease_is_held(const struct lease *lease, millis now)
{
    return now < lease->valid_until && !lease->leaving;
}
