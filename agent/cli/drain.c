/* raywarden drain: for a person, and as the workers' preStop hook. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#include "agent/cli/command.h"
#include "agent/io/system.h"
#include "agent/model/hook.h"
#include "agent/ray/drain.h"

enum { EXIT_TIMED_OUT = 3 };

/* What the options point to, where it comes from the pod's environment. */
struct pod_names {
    char gcs[256], own[256];
};

/* KubeRay gives a worker RAY_ADDRESS, and its two halves as FQ_RAY_IP and RAY_PORT. Users often
 * set the first to something that is not GCS's address, such as "auto". */
static void find_gcs(struct drain_options *options, struct pod_names *names)
{
    const char *address = environment("RAY_ADDRESS");
    const char *colon = strrchr(address, ':');
    int port = 6379;
    if (colon && !strchr(address, '/') && parse_integer(colon + 1, 1, UINT16_MAX, &port)) {
        FORMAT(names->gcs, "%.*s", (int)(colon - address), address);
    } else {
        FORMAT(names->gcs, "%s", environment("FQ_RAY_IP"));
        parse_integer(environment("RAY_PORT"), 1, UINT16_MAX, &port);
    }
    if (!options->host)
        options->host = *names->gcs ? names->gcs : "localhost";
    options->gcs_port = options->gcs_port ?: port;
}

/* KubeRay sets this variable only on the workers of a cluster with GCS fault tolerance. */
static millis time_for_restart(void)
{
    int seconds = 0;
    parse_integer(environment("RAY_gcs_rpc_server_reconnect_timeout_s"), 0, INT32_MAX, &seconds);
    return seconds * SECOND;
}

static void aim_at_self(struct hook_order *order, struct pod_names *names, millis grace)
{
    gethostname(names->own, sizeof names->own - 1);
    const char *instance = environment("RAY_CLOUD_INSTANCE_ID");
    order->pod = *instance ? instance : names->own;
    order->timeout = hook_wait(grace, order->timeout);
    order->deadline = wall_clock() + order->timeout;
}

/* A long run of hex digits was meant as an id, however it has been mistyped. */
static bool aim_at_operand(struct hook_order *order, const char *operand, struct error *error)
{
    if (parse_node_id(operand, &order->id))
        return true;
    if (consists_of(operand, "0123456789abcdefABCDEF") ||
        (strlen(operand) >= 40 && !strchr(operand, '-')))
        return fail(error, "\"%.*s\" is no node id, which has exactly 56 hex digits",
                    AT_MOST(80, operand));
    if (!consists_of(operand, LOWER_CASE_AND_DIGITS ".-"))
        return fail(error, "\"%.*s\" is neither a pod's name nor a node id", AT_MOST(80, operand));
    order->pod = operand;
    return true;
}

/* For the hook, having nothing to wait for is success: the kubelet reports any other exit. */
static int conclude(const struct hook_order *order, const struct drain_options *options,
                    const char *name)
{
    struct error detail = {0};
    int unable = order->from_inside ? EXIT_SUCCESS : EXIT_FAILURE;
    switch (drain_and_wait(order, options, &detail)) {
    case DRAIN_DISMISSED:
        return complain(EXIT_SUCCESS,
                        "%s need not wait: what is left on it has been copied or given up", name);
    case DRAIN_TIMED_OUT:
        return complain(EXIT_TIMED_OUT, "%s is still held by %s after %s%s", name, detail.message,
                        format_duration(order->timeout).text,
                        order->from_inside ? "" : "; run this again to see its drain through");
    case DRAIN_NO_GCS:
        return complain(unable, "GCS at %s, port %d: %s", options->host, options->gcs_port,
                        detail.message);
    case DRAIN_NO_NODE:
        return complain(unable, "%s is not a node of this Ray cluster", name);
    case DRAIN_IS_HEAD:
        return complain(unable, "%s is the head, which is never drained", name);
    case DRAIN_HAS_DRIVER:
        return complain(
            unable, "%s runs a job's driver, which a drain ends; --force drains it anyway", name);
    case DRAIN_NO_RAYLET:
        return complain(unable, "cannot see what runs on %s: %s; --force drains it anyway", name,
                        detail.message);
    default:
        printf("Ray has released %s\n", name);
        return EXIT_SUCCESS;
    }
}

/* Ends `arguments` at "--", and returns the words after it. */
static char **cut_next_command(char **arguments)
{
    while (*arguments && !same(*arguments, "--"))
        arguments++;
    if (*arguments)
        *arguments++ = NULL;
    return arguments;
}

static int drain(const struct command *command, char **arguments)
{
    struct hook_order order = {.restart_time = time_for_restart()};
    struct drain_options options = {0};
    struct pod_names names = {0};
    millis grace = DEFAULT_HOOK_GRACE;
    const struct flag flags[] = {
        {"self", FLAG_SWITCH, &order.from_inside, .help = "drain this pod, as its preStop hook"},
        {"grace", FLAG_DURATION, &grace, "DURATION",
         "with --self: its part of the grace period (default 2m)"},
        {"timeout", FLAG_DURATION, &order.timeout, "DURATION",
         "stop waiting after this (default: never, or 2s before --grace ends)"},
        {"force", FLAG_SWITCH, &order.despite_driver,
         .help = "drain in any case; wait neither for a driver nor for owners"},
        {"ray-host", FLAG_HOST, &options.host, "HOST",
         "GCS's (default: from RAY_ADDRESS or FQ_RAY_IP, or localhost)"},
        {"gcs-port", FLAG_PORT, &options.gcs_port, "PORT",
         "GCS's (default: from RAY_ADDRESS or RAY_PORT, or 6379)"},
        {"node-ip", FLAG_HOST, &options.node_ip, "ADDRESS",
         "with --self: the Ray node's address (default: the pod's)"},
        {0},
    };
    char **next = cut_next_command(arguments);
    const char *operand = NULL;
    struct error error = {0};
    command_parse(command, arguments, flags, &operand);
    if (order.from_inside == (operand != NULL))
        return complain(EXIT_USAGE, "drain takes either a pod's name, a node id or --self");
    if (*next && !order.from_inside)
        return complain(EXIT_USAGE, "a command after -- needs --self");

    if (!operand)
        aim_at_self(&order, &names, grace);
    else if (!aim_at_operand(&order, operand, &error))
        return complain(EXIT_USAGE, "%s", error.message);
    find_gcs(&options, &names);
    options.verbose = operand;
    int exit_code = conclude(&order, &options, operand ?: order.pod);
    if (!*next)
        return exit_code;

    fflush(stdout);
    signal(SIGPIPE, SIG_DFL);
    execvp(*next, next);
    return complain(EXIT_FAILURE, "run %s: %s", *next, strerror(errno));
}

const struct command drain_command = {
    "drain", "Drain one Ray node, and wait until nothing runs on it", "POD|NODE_ID",
    "A drain cannot be undone, and does not delete the pod. With --self, a command after --\n"
    "is run once the wait is over.\n\n"
    "Exit code: 0 once Ray has released the node, 1 if it could not be drained (0 with\n"
    "--self), 2 for bad usage, 3 if the time ran out.\n\n"
    "Example:\n"
    "  kubectl exec HEAD -c raywarden -- /raywarden drain WORKER --timeout 30m\n",
    drain};
