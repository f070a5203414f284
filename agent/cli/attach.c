/* raywarden attach: reads a running cluster, and prints what runs raywarden beside it. */
#include "agent/inject/inject.h"

#include "agent/cli/session.h"

static int run(const struct command *command, char **arguments)
{
    AUTO(session) session = {0};
    const char *name = NULL;
    struct inject_options options = {0};
    const struct flag flags[] = {SESSION_FLAGS(session), MANIFEST_FLAGS(options), {0}};
    command_parse(command, arguments, flags, &name);
    if (!options.image)
        return complain(EXIT_USAGE, "--image is needed; see --help");
    AUTO_JSON json_t *cluster =
        session_open(&session) ? session_find_cluster(&session, name) : NULL;
    if (!cluster)
        return session_complain(&session);

    /* Only the pod has what the operator adds for Ray's token and TLS. */
    session_find_head(&session);
    const struct pod *found = world_own_head(&session.world);
    if (!found && session.world.pods.synced)
        return complain(EXIT_FAILURE, "%s has no head pod; attach once it runs, or use `inject`",
                        json_name(cluster));
    AUTO_JSON json_t *head = found ? session_get(&session, &pods, found->object.name) : NULL;
    AUTO_JSON json_t *service = head ? session_find_ray_service(&session) : NULL;
    if (!head || (!service && *world_cluster(&session.world)->service))
        return session_complain(&session);

    AUTO(text) output = {0};
    AUTO(text) notes = {0};
    attach(cluster, head, service, &options, &output, &notes);
    return print_manifest(&output, &notes);
}

const struct command attach_command = {
    "attach", "Print what runs raywarden beside a running cluster", "[CLUSTER]", .run = run,
    .details = CLUSTER_HELP
    "It prints a Deployment, its RBAC and a Lease. Nothing of the cluster restarts, and\n"
    "they are deleted with it.\n\n"
    "Example:\n"
    "  raywarden attach example -n ml --image IMAGE | kubectl apply -f -\n"};
