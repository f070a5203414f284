/* raywarden run: reads the flags, and fills in from the pod what they leave out. */
#include <malloc.h>
#include <unistd.h>

#include "agent/cli/command.h"
#include "agent/controller/sidecar.h"
#include "agent/io/system.h"

#define SERVICE_ACCOUNT "/var/run/secrets/kubernetes.io/serviceaccount/"

/* The strings that the options point to, where they come from the pod. */
struct pod_defaults {
    char url[300], namespace[256], hostname[256];
};

static void fill_in_from_pod(struct sidecar_options *options, struct pod_defaults *pod)
{
    AUTO(text) found = text_of("https://");
    int port = 443;
    parse_integer(environment("KUBERNETES_SERVICE_PORT"), 1, UINT16_MAX, &port);
    text_add_address(&found, environment("KUBERNETES_SERVICE_HOST"), port);
    FORMAT(pod->url, "%s", found.data);

    /* The pod's credentials go to the pod's API server only. */
    if (!options->kube_url) {
        options->kube_url = pod->url;
        options->kube_token_file =
            options->kube_token_file ? options->kube_token_file : SERVICE_ACCOUNT "token";
        options->kube_ca_file =
            options->kube_ca_file ? options->kube_ca_file : SERVICE_ACCOUNT "ca.crt";
        if (!options->pod && gethostname(pod->hostname, sizeof pod->hostname - 1) == 0)
            options->pod = pod->hostname;
    }
    /* Without the mount there is no token either. That is reported, and is no reason to exit. */
    if (!options->namespace &&
        read_small_file(SERVICE_ACCOUNT "namespace", &found, &(struct error){0})) {
        FORMAT(pod->namespace, "%s", found.data);
        options->namespace = pod->namespace;
    }
}

static int run(const struct command *command, char **arguments)
{
    struct sidecar_options options = {
        .listen = ":9265", .ray_host = "localhost", .log_format = "text"};
    const char *added_signs = NULL;
    bool on_cordon = false;
    const struct flag flags[] = {
        {"cluster", FLAG_NAME, &options.cluster, "NAME", "the RayCluster (default: the pod's)"},
        {"namespace", FLAG_NAME, &options.namespace, "NAME", "its namespace (default: the pod's)",
         'n'},
        {"pod", FLAG_NAME, &options.pod, "NAME", "raywarden's pod (default: the host name)"},
        {"lease", FLAG_NAME, &options.lease, "NAME",
         "run attached: follow the head, and act only with this Lease"},
        {"listen", FLAG_LISTEN, &options.listen, "ADDRESS",
         "for the health routes (default :9265)"},
        {"ray-host", FLAG_HOST, &options.ray_host, "HOST", "where the head is (default localhost)"},
        {"kube-url", FLAG_URL, &options.kube_url, "URL", "the API server (default: the pod's)"},
        {"kube-token-file", FLAG_TEXT, &options.kube_token_file, "FILE",
         "a bearer token for that server"},
        {"kube-ca-file", FLAG_TEXT, &options.kube_ca_file, "FILE", "the CA of its certificate"},
        {"log-format", FLAG_CHOICE, &options.log_format, "text|json",
         "text is key=value (default text)"},
        {"dry-run", FLAG_SWITCH, &options.dry_run, .help = "log each decision, and change nothing"},
        {"node-notices", FLAG_SWITCH, &options.node_notices,
         .help = "replace workers on nodes whose end is announced"},
        {"node-signs", FLAG_TEXT, &added_signs, "NAME[=TIME],...",
         "further taints and conditions that announce it"},
        {"drain-on-cordon", FLAG_SWITCH, &on_cordon,
         .help = "--node-notices with the one sign cordon"},
        {"no-state", FLAG_SWITCH, &options.no_state, .help = "never write status.state"},
        {0},
    };
    command_parse(command, arguments, flags, NULL);

    struct error error;
    AUTO(signs) signs = {0};
    options.signs = &signs;
    if (added_signs && !options.node_notices)
        return complain(EXIT_USAGE, "--node-signs needs --node-notices");
    if (!signs_make(&signs, added_signs, options.node_notices, &error))
        return complain(EXIT_USAGE, "--node-signs %s", error.message);
    options.node_notices |= on_cordon;

    struct pod_defaults pod = {0};
    if (*environment("KUBERNETES_SERVICE_HOST"))
        fill_in_from_pod(&options, &pod);
    if (!options.kube_url)
        return complain(EXIT_USAGE, "--kube-url is needed outside a pod");
    if (!options.cluster && !options.pod)
        return complain(EXIT_USAGE, "--cluster or --pod is needed outside a pod");
    if (options.lease && (!options.cluster || !options.pod || options.dry_run))
        return complain(EXIT_USAGE,
                        "--lease needs --cluster and --pod, and does not go with --dry-run");
    options.namespace = options.namespace ?: "default";

    /* Each plan makes and drops large arrays. Left to adapt, glibc would keep them in the heap. */
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    return sidecar_run(&options, &error) ? EXIT_SUCCESS
                                         : complain(EXIT_FAILURE, "%s", error.message);
}

const struct command run_command = {
    "run", "Run as the head's sidecar", .run = run,
    .details = "In a pod no flag is needed. Ray's token and TLS come from Ray's own variables.\n\n"
               "Example, outside a pod:\n"
               "  raywarden run --cluster example -n ml --ray-host 10.0.0.7 \\\n"
               "      --kube-url http://localhost:8001 --dry-run\n"};
