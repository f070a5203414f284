/* The Lease of an attached raywarden, and a rival that takes it when it has run out. */
#include "tests/sim/sim.h"

#define DURATION (25 * SECOND)
#define RIVAL "rival"

static void let_rival_act(struct sim *sim)
{
    struct fake_lease *lease = &sim->lease;
    if (lease->rival_until && lease->rival_from > lease->renewed_at + DURATION &&
        sim->now >= lease->rival_from) {
        FORMAT(lease->holder, RIVAL);
        lease->version += sim->now < lease->rival_until || !lease->rival_came;
        lease->rival_came = true;
    }
}

void lease_tempt_rival(struct sim *sim)
{
    if (!sim->attached || sim->api_down_until < sim->now + 2 * DURATION)
        return;
    TRACE(sim, "fault: another raywarden still reaches the API server");
    sim->lease.renewed_at = sim->now;
    sim->lease.rival_from = sim->now + DURATION + SECOND;
    sim->lease.rival_until = sim->api_down_until + span(sim, 0, MINUTE);
    sim->lease.rival_came = false;
}

static int serve(struct sim *sim, const struct kube_request *request)
{
    struct fake_lease *lease = &sim->lease;
    if (sim->now < sim->api_down_until)
        return 0;
    if (!request->body)
        return 200;
    if (strtol(json_text_at(request->body, "metadata.resourceVersion"), NULL, 10) != lease->version)
        return 409;
    REQUIRE(sim, !same(lease->holder, RIVAL) || sim->now >= lease->rival_until,
            "P7: the Lease is taken from a living holder");
    FORMAT(lease->holder, "%s", json_text_at(request->body, "spec.holderIdentity"));
    lease->version++;
    lease->renewed_at = sim->now;
    lease->rival_until = lease->rival_came ? 0 : lease->rival_until;
    return 200;
}

/* The real one would have been renewing all the while that this one slept. */
void lease_catch_up(struct sim *sim)
{
    struct lease *lease = &sim->sidecar.warden.lease;
    let_rival_act(sim);
    while (lease->name && sim->now >= lease->due_at) {
        struct kube_request request = lease_next(lease, sim->now, sim->now);
        int status = serve(sim, &request);
        AUTO_JSON json_t *answer = json_pack(
            "{s{ss so} s{ss}}", "metadata", "uid", "lease", "resourceVersion",
            json_sprintf("%d", sim->lease.version), "spec", "holderIdentity", sim->lease.holder);
        json_decref(request.body);
        lease_conclude(lease, status, answer, sim->now);
    }
}

void check_lease(struct sim *sim)
{
    const struct lease *lease = &sim->sidecar.warden.lease;
    REQUIRE(sim, !lease->name || same(sim->lease.holder, lease->identity),
            "P7: raywarden acts while %s holds the Lease", sim->lease.holder);
}
