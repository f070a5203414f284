/* A command, its flags, and the parser that all commands share. */
#pragma once

#include "agent/base/error.h"
#include "agent/base/time.h"

enum { EXIT_USAGE = 2 };

enum flag_type {
    FLAG_SWITCH,   /* bool */
    FLAG_TEXT,     /* const char * */
    FLAG_NAME,     /* const char *: a Kubernetes object's */
    FLAG_IMAGE,    /* const char * */
    FLAG_QUANTITY, /* const char *: of a Kubernetes resource */
    FLAG_HOST,     /* const char * */
    FLAG_URL,      /* const char * */
    FLAG_LISTEN,   /* const char * */
    FLAG_CHOICE,   /* const char *: one of the words in `value`, which "|" divides */
    FLAG_PORT,     /* int */
    FLAG_COUNT,    /* int */
    FLAG_DURATION, /* millis */
};

struct flag {
    const char *name;
    enum flag_type type;
    void *result;      /* holds the default until the flag is given */
    const char *value; /* what stands for its value in the help */
    const char *help;  /* scripts/lib/manual makes the man page and docs/reference.md of it */
    char letter;       /* its short form, if it has one */
};

struct command {
    const char *name, *summary;
    const char *operand; /* how the help shows its one optional operand; NULL if it takes none */
    const char *details; /* the help after the flags */
    int (*run)(const struct command *command, char **arguments);
    bool many_operands;
    const struct command *const *subcommands; /* for command_dispatch(); ends with NULL */
};

extern const struct command status_command, plan_command, rollout_command, replace_command,
    scale_command;
extern const struct command run_command, probe_command, drain_command, install_command,
    inject_command, attach_command, completion_command;

/* As the last argument, it has a command print the flags or subcommands that may follow. */
#define LIST_WORDS "--list-words"

/* Reads each flag from RAYWARDEN_<FLAG>, then from `arguments`. `flags` ends with a zeroed one.
 * After --help or a mistake, it exits.
 * With `many_operands`, they are all that is left in `arguments`. */
void command_parse(const struct command *command, char **arguments, const struct flag *flags,
                   const char **operand);

/* How often -f is given, of which a parse would keep only the last. */
int count_files(char **arguments);

/* Runs the subcommand that `arguments` name. Its flags may come before its name, as in kubectl. */
int command_dispatch(const struct command *command, char **arguments);

/* For `inject` and `attach`: their flags, and their output, which returns the exit code. */
/* clang-format off */
#define MANIFEST_FLAGS(options) \
    {"image", FLAG_IMAGE, &(options).image, "IMAGE", "raywarden's image"}, \
    {"cpu", FLAG_QUANTITY, &(options).cpu, "QUANTITY", "the added containers' request and limit"}, \
    {"memory", FLAG_QUANTITY, &(options).memory, "QUANTITY", "the same, of memory"}, \
    {"node-notices", FLAG_SWITCH, &(options).node_notices, \
     .help = "act on spot notices; adds a ClusterRole to read nodes"}
/* clang-format on */
int print_manifest(const struct text *manifest, const struct text *notes);

/* Prints one line to standard error, and returns `exit_code`. */
PRINTF(2, 3) int complain(int exit_code, const char *format, ...);
