#include "probes/targets.h"

#define LOOPBACK "localhost", "127.0.0.1", "::1"

struct head_facts head_facts_of(const struct world *world)
{
    const struct cluster *cluster = world_cluster(world);
    const struct pod *head = world_own_head(world);
    const struct service *service = world_service(world);
    return (struct head_facts){
        .command = head ? head->launch->command : NULL,
        .params = cluster ? cluster->head_params : NULL,
        .pod_ports = head ? head->launch->ports : NULL,
        .service_ports = service ? service->ports : NULL,
        .pod_ip = head ? head->ip : NULL,
        .node = ray_nodes_head(&world->ray.nodes),
        .blind = !cluster && !head,
    };
}

struct option {
    char value[64];
};

static const char *start_command(const struct head_facts *facts)
{
    return facts->command ? strstr(facts->command, "ray start") : NULL;
}

/* The value of an option of `ray start`; empty if it is not given. */
static struct option option_of(const struct head_facts *facts, const char *name)
{
    struct option option = {""};
    const char *command = start_command(facts);
    if (name && !command)
        FORMAT(option.value, "%s", json_text_of(facts->params, name));
    for (const char *flag = command; name && flag && (flag = strstr(flag, " --")); flag++) {
        const char *value = after_prefix(flag + 3, name);
        if (value && (*value == '=' || *value == ' ')) {
            value += strspn(value, "= '\"");
            FORMAT(option.value, "%.*s", (int)strcspn(value, " '\";&\n"), value);
        }
    }
    return option;
}

static int container_port(const json_t *pod_ports, const char *name)
{
    return json_int_at(json_find(pod_ports, "name", name), "containerPort", 0);
}

int service_port_target(const json_t *service_port, const json_t *pod_ports)
{
    const char *name = json_text_at(service_port, "targetPort");
    if (*name)
        return container_port(pod_ports, name);
    return json_int_at(service_port, "targetPort", json_int_at(service_port, "port", 0));
}

static int named_port(const struct head_facts *facts, const char *name)
{
    return container_port(facts->pod_ports, name)
               ?: service_port_target(json_find(facts->service_ports, "name", name),
                                      facts->pod_ports);
}

static int registered_port(enum check_id id, const struct ray_node *node)
{
    int ports[CHECK_COUNT] = {
        [CHECK_RAYLET] = node->raylet_port,
        [CHECK_AGENT] = node->agent_port,
        [CHECK_METRICS] = node->metrics_port,
    };
    return CLAMP(ports[id], 0, UINT16_MAX);
}

static void find_port(struct target *target, enum check_id id, const struct head_facts *facts)
{
    const struct check_kind *kind = &check_kinds[id];
    struct option option = option_of(facts, kind->option);
    bool given = parse_integer(option.value, 0, UINT16_MAX, &target->port);
    int registered = facts->node ? registered_port(id, facts->node) : 0;

    /* KubeRay sets the metrics port on every head, so only the client's shows an intention. */
    target->expected = id == CHECK_CLIENT && target->port;
    if (registered || !kind->default_port) {
        target->port = registered;
    } else if (given) {
        target->off = target->port ? NULL : "Ray chooses its port at random";
    } else {
        /* Where Ray's own command leaves a port out, Ray uses its default, whatever is declared. */
        bool left_out = kind->option && !*option.value && start_command(facts);
        int named = left_out ? 0 : named_port(facts, kind->endpoint);
        target->port = named ?: kind->default_port;
        target->guessed = facts->blind || *option.value;
    }
}

static void aim_from_outside(struct target *target, enum check_id id,
                             const struct head_facts *facts)
{
    struct option host = option_of(facts, "dashboard-host");
    if (id == CHECK_DASHBOARD && ANY_WORD(same, host.value, LOOPBACK))
        target->off = "it listens on the head's loopback address alone";
    if (!facts->pod_ip)
        target->missing = "there is no head pod";
    else if (!*facts->pod_ip)
        target->missing = "the head pod has no address yet";
    else
        FORMAT(target->ip, "%s", facts->pod_ip);
}

struct target target_of(enum check_id id, const struct head_facts *facts)
{
    struct target target = {.tls = facts->tls};
    find_port(&target, id, facts);
    if (id == CHECK_DASHBOARD) {
        bool included = true;
        parse_boolean(option_of(facts, "include-dashboard").value, &included);
        target.off = included ? target.off : "include-dashboard is false";
    }
    /* Ray 2.54's client server listens on the node's address alone. */
    const char *ip = facts->node && *facts->node->ip ? facts->node->ip : facts->pod_ip;
    if (ip && (id == CHECK_CLIENT ||
               (id == CHECK_DASHBOARD && !ANY_WORD(same, option_of(facts, "dashboard-host").value,
                                                   "", "0.0.0.0", "::", LOOPBACK))))
        FORMAT(target.ip, "%s", ip);
    if (facts->attached && id != CHECK_CERTS)
        aim_from_outside(&target, id, facts);
    target.port = target.off || target.missing ? 0 : target.port;
    return target;
}
