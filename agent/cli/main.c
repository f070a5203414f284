#include <fcntl.h>
#include <jansson.h>
#include <openssl/crypto.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>
#include <uv.h>

#include "agent/cli/command.h"
#include "commit.h"
#include "version.h"

static const struct command program = {
    "", "raywarden reports a KubeRay head's health, and replaces workers without losing work",
    "COMMAND [FLAG...]",
    "raywarden COMMAND --help describes one; raywarden --version prints the version.\n",
    .subcommands = (const struct command *const[]){
        &status_command, &plan_command, &rollout_command, &replace_command, &scale_command,
        &run_command, &probe_command, &drain_command, &install_command, &inject_command,
        &attach_command, &completion_command, NULL}};

/* Were standard error closed, the first socket would take its number and receive the log. */
static void fill_standard_descriptors(void)
{
    int descriptor = 0;
    while ((descriptor = open("/dev/null", O_RDWR)) >= 0 && descriptor <= STDERR_FILENO)
        continue;
    if (descriptor >= 0)
        close(descriptor);
}

static void *reallocate_at(void *memory, size_t size, UNUSED const char *file, UNUSED int line)
{
    return reallocate(memory, size);
}

static void *allocate_at(size_t size, UNUSED const char *file, UNUSED int line)
{
    return allocate_raw(size);
}

/* jansson's NULL would pass for a missing value, and make a wrong hash or patch; OpenSSL's and
 * libuv's can leave them broken for good. libcurl is given the same in http_client_start(). */
static void make_libraries_abort_without_memory(void)
{
    json_set_alloc_funcs(allocate_raw, free);
    uv_replace_allocator(allocate_raw, reallocate, allocate_array, free);
    CRYPTO_set_mem_functions(allocate_at, reallocate_at, NULL);
}

int main(int argc, char **argv)
{
    make_libraries_abort_without_memory();
    fill_standard_descriptors();
    signal(SIGPIPE, SIG_IGN);
    if (argc > 1 && (same(argv[1], "--version") || same(argv[1], "version"))) {
        printf("raywarden " RAYWARDEN_VERSION " (commit " RAYWARDEN_COMMIT ")\n");
        return EXIT_SUCCESS;
    }
    return command_dispatch(&program, argv + (argc > 0));
}
