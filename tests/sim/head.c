/* The fake mover's part in a head's departure, and the promises about that. */
#include "tests/sim/sim.h"

static bool survives(const struct sim *sim, const struct spec *spec)
{
    return sim->fault_tolerant && spec->ray_version == sim->pods[sim->head].ray_version;
}

static bool would_lose(struct sim *sim, bool only_on_head)
{
    FOR_EACH_NODE (node, sim)
        if ((!only_on_head || node->pod == sim->head) && !node->hollow && node_has_work(node))
            return true;
    return !only_on_head && (sim->waiting_replicas || sim->run.waiting || sim->restart.since);
}

json_t *head_obey(struct sim *sim, const json_t *wish)
{
    struct fake_node *node = wish ? node_named(sim, json_at(wish, "id")) : NULL;
    bool busy = wish && would_lose(sim, json_true_at(wish, "survives"));
    if (json_true_at(wish, "close") && !busy && node == node_of(sim, &sim->pods[sim->head])) {
        TRACE(sim, "mover: closes the head");
        sim->closed = node;
        sim->closed_alone = json_true_at(wish, "survives");
    }
    struct node_id id = {{(uint8_t)(sim->closed ? sim->closed - sim->nodes : 0)}};
    return json_pack("{ss* ss}", "work", wish ? (busy ? "a job" : "") : NULL, "closed",
                     sim->closed ? format_node_id(&id).text : "");
}

bool head_refuses_work(const struct sim *sim, const struct fake_node *node)
{
    return sim->closed && (!sim->closed_alone || node == sim->closed);
}

void check_head_order(struct sim *sim, const json_t *wish)
{
    const struct pod_news *seen = &sim->view.pods[node_named(sim, json_at(wish, "id"))->pod];
    REQUIRE(sim, !json_true_at(wish, "close") || seen->pod.drain_annotated_at,
            "P8: the head is closed with no annotation to tell of that");
    REQUIRE(sim, !json_true_at(wish, "survives") || sim->fault_tolerant,
            "P1: the workers' work is taken to outlive the head, with no Redis");
}

static bool is_asked_for(const struct spec *spec, const struct fake_pod *head)
{
    return head->stored.replace ||
           (setting(spec, GROUPS, HEAD)->value && (head->outdated || head->ever_noticed));
}

void check_head_annotation(struct sim *sim, const struct fake_pod *head)
{
    REQUIRE(sim, is_asked_for(&sim->decision.spec, head), "P4: the head %s is to go, unasked",
            head->name);
}

void check_head_eviction(struct sim *sim, const struct fake_pod *head)
{
    if (!head->stored.running_since) {
        check_head_annotation(sim, head);
        return;
    }
    REQUIRE(sim, sim->closed && !would_lose(sim, sim->closed_alone),
            "P1: the head %s is evicted, though it has or may get work", head->name);
    sim->reach->feats[sim->closed_alone ? FEAT_HEAD_SURVIVED : FEAT_HEAD_REPLACED]++;
}

bool head_must_wait(struct sim *sim)
{
    bool draining = false;
    FOR_EACH_NODE (node, sim) {
        const struct fake_pod *pod = &sim->pods[node->pod];
        for (int host = 0; node->alive && pod->group >= 0 && host < sim->hosts[pod->group]; host++)
            draining |= node->draining || pod->ever_pending_deletion ||
                        sim->pods[pod->replica + host].stored.drain_annotated_at;
    }
    return draining || would_lose(sim, survives(sim, &sim->spec)) || sim->no_jobs_api ||
           !moves_allowed(&sim->spec, GROUPS);
}

void check_head_is_current(struct sim *sim)
{
    const struct fake_pod *head = &sim->pods[sim->head];
    const char *recorded = strstr(sim->spec.record, "\"head\":{\"hash\":\"");
    int template = recorded ? recorded[strlen("\"head\":{\"hash\":\"")] - '0' : -1;
    REQUIRE(sim,
            !head->stored.replace &&
                (template == sim->spec.head_template || !setting(&sim->spec, GROUPS, HEAD)->value ||
                 sim->recreates || sim->under_ray_service || sim->in_place),
            "P8: the head %s was to be replaced, but is still there", head->name);
    REQUIRE(sim, !head->stored.drain_annotated_at, "P8: the head %s is left marked", head->name);
}
