#include "agent/cli/kubectl.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agent/io/system.h"

#define POD_NAMESPACE_FILE "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

enum { EXIT_NOT_RUN = 127 };

/* kubectl keeps our terminal and process group, because a login may ask questions. */
static pid_t spawn(const struct kubectl *kubectl, const char *const *words, int *output)
{
    const char *arguments[16] = {"kubectl"};
    const char **next = arguments + 1;
    while (*words)
        *next++ = *words++;
    if (kubectl->context) {
        *next++ = "--context";
        *next++ = kubectl->context;
    }
    if (kubectl->kubeconfig) {
        *next++ = "--kubeconfig";
        *next++ = kubectl->kubeconfig;
    }

    int ends[2] = {-1, -1};
    pid_t parent = getpid();
    pid_t child = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (getppid() == parent && dup2(ends[1], STDOUT_FILENO) >= 0)
            execvp(*arguments, (char **)arguments);
        _exit(EXIT_NOT_RUN);
    }
    close(ends[1]);
    *output = ends[0];
    return child;
}

int kubectl_time_left(const struct kubectl *kubectl)
{
    millis left = kubectl->deadline ? kubectl->deadline - monotonic_clock() : INT_MAX;
    return (int)CLAMP(left, 0, INT_MAX);
}

void kubectl_blame_kubeconfig(const struct kubectl *kubectl, struct error *error)
{
    AUTO(text)
    paths = text_of("%s", kubectl->kubeconfig ?: environment("KUBECONFIG"));
    if (!paths.length && *environment("KUBERNETES_SERVICE_HOST"))
        return;
    if (!paths.length)
        text_printf(&paths, "%s/.kube/config", environment("HOME"));
    AUTO_FREE char *copy = duplicate(paths.data);
    for (char *rest = copy; rest;)
        if (access(strsep(&rest, kubectl->kubeconfig ? "" : ":"), F_OK) == 0)
            return;
    fail_within(error, "there is no kubeconfig at %s; name one with --kubeconfig or KUBECONFIG",
                paths.data);
}

/* Returns false if the output or the time ends before the line does. */
static bool read_line(const struct kubectl *kubectl, int descriptor, struct text *line)
{
    char byte = 0;
    while (descriptor >= 0 &&
           poll(&(struct pollfd){descriptor, POLLIN}, 1, kubectl_time_left(kubectl)) == 1 &&
           read(descriptor, &byte, 1) == 1 && byte != '\n')
        text_add_bytes(line, &byte, 1);
    return byte == '\n';
}

static bool reap(const struct kubectl *kubectl, pid_t child, int output, const char *verb,
                 struct error *error)
{
    int status = 0;
    bool late = child > 0 && !kubectl_time_left(kubectl);
    if (late)
        kill(child, SIGKILL);
    close(output);
    if (child < 0 || waitpid(child, &status, 0) < 0 ||
        (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_NOT_RUN))
        return fail(error, "cannot run kubectl; this command needs it on the PATH");
    if (status == 0)
        return true;
    fail(error, "kubectl %s %s", verb, late ? "did not answer within --timeout" : "failed");
    kubectl_blame_kubeconfig(kubectl, error);
    return false;
}

bool kubectl_run(const struct kubectl *kubectl, const char *const *words, struct text *printed,
                 struct error *error)
{
    int output = -1;
    pid_t child = spawn(kubectl, words, &output);
    read_up_to(output, SIZE_MAX, printed);
    return reap(kubectl, child, output, *words, error);
}

bool kubectl_find_namespace(const struct kubectl *kubectl, struct text *namespace,
                            struct error *error)
{
    const char *words[] = {"config", "view", "--minify", "--output=jsonpath={..namespace}", NULL};
    int output = -1;
    pid_t child = spawn(kubectl, words, &output);
    read_line(kubectl, output, namespace);
    /* In a pod with no kubeconfig, kubectl uses the pod's own account and namespace. */
    if (!reap(kubectl, child, output, "config view", error))
        return !kubectl->context && !kubectl->kubeconfig &&
               *environment("KUBERNETES_SERVICE_HOST") &&
               read_small_file(POD_NAMESPACE_FILE, namespace, error);
    text_add(namespace, namespace->length ? "" : "default");
    return true;
}

bool kubectl_start_proxy(struct kubectl *kubectl, struct error *error)
{
    AUTO(text) line = {0};
    AUTO(text)
    folder =
        text_of("%s/raywarden-XXXXXX", *environment("TMPDIR") ? environment("TMPDIR") : "/tmp");
    if (!mkdtemp(folder.data))
        return fail(error, "make a folder for a socket, %s: %s", folder.data, strerror(errno));
    AUTO(text) path = text_of("%s/api", folder.data);

    const char *words[] = {"proxy", "--append-server-path", "--unix-socket", path.data, NULL};
    pid_t child = spawn(kubectl, words, &kubectl->output);
    /* It prints a line once it listens. From then on the socket needs no name: the descriptor
     * reaches it, so nobody else can use the user's login, and nothing is left to clean up. */
    kubectl->anchor = -1;
    while (kubectl->anchor < 0 && read_line(kubectl, kubectl->output, &line))
        kubectl->anchor = open(path.data, O_PATH | O_CLOEXEC);
    unlink(path.data);
    rmdir(folder.data);
    if (kubectl->anchor < 0)
        return reap(kubectl, child, kubectl->output, "proxy", error) &&
               fail(error, "kubectl proxy ended");
    kubectl->proxy = child;
    FORMAT(kubectl->socket, "/proc/self/fd/%d", kubectl->anchor);
    return true;
}

bool kubectl_proxy_has_ended(const struct kubectl *kubectl)
{
    return poll(&(struct pollfd){.fd = kubectl->output}, 1, 0) == 1; /* only a hang-up is told */
}

void kubectl_stop_proxy(struct kubectl *kubectl)
{
    if (!kubectl->proxy)
        return;
    kill(kubectl->proxy, SIGKILL);
    waitpid(kubectl->proxy, NULL, 0);
    close(kubectl->output);
    close(kubectl->anchor);
    kubectl->proxy = 0;
}
