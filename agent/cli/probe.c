/* raywarden probe: one round of checks, as a table or JSON. */
#include <stdio.h>

#include "agent/cli/command.h"
#include "agent/io/system.h"
#include "agent/ray/poller.h"
#include "agent/ray/prober.h"
#include "probes/readyz.h"

struct session {
    int ports[CHECK_COUNT]; /* from flags; -1 where none was given */
    struct http_client client;
    struct ray_access access;
    struct world world;
    struct health health;
    struct prober prober;
    struct gcs_poller poller;
};

static void on_change(void *owner, UNUSED enum check_id changed)
{
    struct session *session = owner;
    for (enum check_id id = 0; id < CHECK_KUBE_API; id++)
        if (session->health.checks[id].state == STATE_PENDING)
            return;
    uv_stop(&session->client.loop);
}

static struct target find_target(const struct session *session, enum check_id id)
{
    /* KubeRay leaves its `ray start` in the Ray container's environment. */
    const struct head_facts facts = {.command = environment("KUBERAY_GEN_RAY_START_CMD"),
                                     .node = ray_nodes_head(&session->world.ray.nodes),
                                     .tls = session->access.tls};
    int port = session->ports[id];
    if (port < 0)
        return target_of(id, &facts);
    return (struct target){port, .expected = true, .tls = facts.tls,
                           .off = port ? NULL : "its port is 0"};
}

/* GCS is asked first, and briefly, for the ports that only it knows. */
static void on_poll(void *owner)
{
    struct session *session = owner;
    struct target targets[CHECK_COUNT];
    for (enum check_id id = 0; id < CHECK_KUBE_API; id++)
        targets[id] = find_target(session, id);
    prober_aim(&session->prober, targets);
}

static bool check_head(struct session *session, const char *host, struct error *error)
{
    if (!http_client_start(&session->client, error))
        return false;
    world_init(&session->world, "");
    health_follow_world(&session->health, &session->world, 0);
    ray_access_init(&session->access, &session->client, host);
    session->access.gcs_port = find_target(session, CHECK_GCS).port;
    session->prober =
        (struct prober){&session->access, &session->world.ray, &session->health,
                        .once = true,     .owner = session,    .on_change = on_change};
    session->poller = (struct gcs_poller){&session->access, &session->world.ray, 2 * SECOND,
                                          session, .on_done = on_poll};
    prober_start(&session->prober);
    gcs_poll(&session->poller, false, wall_clock());
    uv_run(&session->client.loop, UV_RUN_DEFAULT);
    session->health.started = true;

    prober_stop(&session->prober);
    gcs_poller_clear(&session->poller);
    http_client_stop(&session->client);
    world_clear(&session->world);
    return true;
}

static void print_table(const struct health *health)
{
    printf("CHECK      STATE     PORT     TIME  CAUSE\n");
    for (enum check_id id = 0; id < CHECK_KUBE_API; id++) {
        const struct check *check = &health->checks[id];
        char port[16] = "-";
        char time[16] = "-";
        if (check->target.port) {
            FORMAT(port, "%d", check->target.port);
            FORMAT(time, "%.0fms", check->latency * 1000);
        }
        printf("%-10s %-8s %5s %8s%s%s\n", check_kinds[id].name, check_state_name(check->state),
               port, time, failed(&check->cause) ? "  " : "", check->cause.message);
    }
    printf("\nThe head is %s.\n", head_state_name(health_state(health)));
}

static void print_json(const struct health *health, bool healthy)
{
    AUTO_JSON json_t *report =
        json_pack("{ss sb so}", "state", head_state_name(health_state(health)), "healthy", healthy,
                  "checks", health_list_checks(health, CHECK_KUBE_API));
    json_dumpf(report, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(4));
    printf("\n");
}

static int probe(const struct command *command, char **arguments)
{
    AUTO_FREE struct session *session = allocate(sizeof *session);
    int *ports = memset(session->ports, -1, sizeof session->ports);
    const char *host = "localhost";
    const char *output = "table";
    const struct flag flags[] = {
        {"ray-host", FLAG_HOST, &host, "HOST", "where the head is (default localhost)"},
        {"gcs-port", FLAG_PORT, &ports[CHECK_GCS], "PORT", "GCS's (default 6379)"},
        {"dashboard-port", FLAG_PORT, &ports[CHECK_DASHBOARD], "PORT",
         "0 turns this check off, and each below (default 8265)"},
        {"agent-port", FLAG_PORT, &ports[CHECK_AGENT], "PORT",
         "the dashboard agent's (default 52365)"},
        {"client-port", FLAG_PORT, &ports[CHECK_CLIENT], "PORT",
         "Ray Client's (default 10001, if it is there)"},
        {"metrics-port", FLAG_PORT, &ports[CHECK_METRICS], "PORT",
         "Ray's metrics (default 8080, if it is there)"},
        {"serve-port", FLAG_PORT, &ports[CHECK_SERVE], "PORT",
         "Serve's proxy (default 8000, if it is there)"},
        {"output", FLAG_CHOICE, &output, "table|json", "the format (default table)", 'o'},
        {0},
    };
    command_parse(command, arguments, flags, NULL);
    if (!ports[CHECK_GCS])
        return complain(EXIT_USAGE, "--gcs-port is \"0\", but every head has a GCS");
    struct error error;
    if (!check_head(session, host, &error))
        return complain(EXIT_FAILURE, "%s", error.message);

    bool healthy = health_state(&session->health) != HEAD_UNHEALTHY;
    if (same(output, "json"))
        print_json(&session->health, healthy);
    else
        print_table(&session->health);
    return healthy ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command probe_command = {
    "probe", "Check a head once", .run = probe,
    .details = "In a KubeRay head's Ray container the ports are found without flags. Port 0 turns\n"
               "a check off. Exit code: 0 if no check that gates readiness fails, 1 if one does,\n"
               "2 for bad usage.\n\n"
               "Example:\n"
               "  kubectl exec HEAD -c raywarden -- /raywarden probe\n"};
