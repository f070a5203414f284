#include "agent/cli/command.h"

#include <ctype.h>
#include <curl/curl.h>
#include <getopt.h>
#include <stdio.h>

#include "agent/io/server.h"
#include "agent/io/system.h"
#include "agent/model/quantity.h"

#define FIRST_FLAG 256 /* what getopt_long() returns for a flag is this plus its index */

int complain(int exit_code, const char *format, ...)
{
    AUTO(text) line = {0};
    TEXT_ADD_ARGUMENTS(&line, format);
    text_sanitize(&line, 600);
    fprintf(stderr, "raywarden: %s\n", text_string(&line));
    return exit_code;
}

static bool is_name_of(const char *value, const char *characters)
{
    return *value && strlen(value) <= 253 && consists_of(value, characters);
}

static bool is_host(const char *value)
{
    struct in6_addr address;
    char bare[64];
    bool bracketed = *value == '[' && value[strlen(value) - 1] == ']';
    FORMAT(bare, "%.*s", (int)strlen(value) - 2 * bracketed, value + bracketed);
    return inet_pton(AF_INET6, bare, &address) == 1 ||
           is_name_of(value, LOWER_CASE_AND_DIGITS UPPER_CASE ".-_");
}

static bool is_url(const char *value)
{
    CURLU *url = curl_url();
    CURLUcode code = curl_url_set(url, CURLUPART_URL, value, CURLU_DISALLOW_USER);
    curl_url_cleanup(url);
    return code == CURLUE_OK && !strpbrk(value, "?#") && /* a path is appended to it */
           (after_prefix(value, "https://") || after_prefix(value, "http://"));
}

static bool is_choice(const char *value, const char *choices)
{
    AUTO(text) all = text_of("|%s|", choices);
    AUTO(text) one = text_of("|%s|", value);
    return !strchr(value, '|') && strstr(all.data, one.data);
}

/* Each returns what the value should have been, or NULL. */
static const char *check_text(const struct flag *flag, const char *value)
{
    struct sockaddr_storage address;
    AUTO(text) amount = {0};
    if (flag->type == FLAG_NAME &&
        (!is_name_of(value, LOWER_CASE_AND_DIGITS ".-") || !isalnum((unsigned char)*value)))
        return "a Kubernetes name: lower-case letters, digits, '-' and '.'";
    if (flag->type == FLAG_IMAGE && !is_word(value))
        return "a name such as REGISTRY/raywarden:TAG";
    if (flag->type == FLAG_QUANTITY && !text_add_quantity(&amount, value))
        return "a quantity such as 250m or 128Mi";
    if (flag->type == FLAG_HOST && !is_host(value))
        return "a host name or an IP address, without a port";
    if (flag->type == FLAG_URL && !is_url(value))
        return "a URL such as https://HOST:6443";
    if (flag->type == FLAG_LISTEN && !parse_listen_address(value, &address))
        return "an address such as :9265, 127.0.0.1:9265 or [::1]:9265";
    if (flag->type == FLAG_CHOICE && !is_choice(value, flag->value))
        return flag->value;
    return *value ? NULL : "given a value";
}

static const char *assign(const struct flag *flag, const char *value)
{
    if (flag->type == FLAG_SWITCH)
        return parse_boolean(value, flag->result) ? NULL : "true or false";
    if (flag->type == FLAG_PORT)
        return parse_integer(value, 0, UINT16_MAX, flag->result) ? NULL : "a port up to 65535";
    if (flag->type == FLAG_COUNT)
        return parse_integer(value, 0, INT32_MAX, flag->result) ? NULL : "a whole number from 0";
    if (flag->type == FLAG_DURATION)
        return parse_duration(value, flag->result) ? NULL : "a duration such as 90s or 1h30m";
    *(const char **)flag->result = value;
    return check_text(flag, value);
}

static bool read_environment(const struct flag *flags, struct error *error)
{
    for (const struct flag *flag = flags; flag->name; flag++) {
        char variable[64];
        FORMAT(variable, "RAYWARDEN_%s", flag->name);
        for (char *c = variable; *c; c++)
            *c = (char)(*c == '-' ? '_' : toupper((unsigned char)*c));
        const char *value = environment(variable);
        /* Kubernetes sets RAYWARDEN_METRICS_PORT=tcp://... for a Service raywarden-metrics. */
        if (flag->type == FLAG_PORT && strstr(value, "://"))
            continue;
        const char *expected = *value ? assign(flag, value) : NULL;
        if (expected)
            return fail(error, "%s is \"%.*s\", but must be %s", variable, AT_MOST(80, value),
                        expected);
    }
    return true;
}

static bool refuse_flag(const struct flag *flags, const char *argument, struct error *error)
{
    char word[64];
    FORMAT(word, "%.*s", (int)strcspn(argument, "="), argument);
    const char *nearest = NULL;
    size_t least = 4;
    for (const struct flag *flag = flags; flag->name; flag++) {
        size_t distance = edit_distance(word + strspn(word, "-"), flag->name);
        nearest = distance < least ? flag->name : nearest;
        least = MIN(least, distance);
    }
    return fail(error, "unknown flag %s; %s%s", word, nearest ? "the nearest is --" : "see --help",
                nearest ? nearest : "");
}

/* Takes what getopt_long() has made of `argument`. */
static bool take_flag(const struct flag *flags, int code, char *const *argument,
                      struct error *error)
{
    bool is_long = after_prefix(*argument, "--");
    int wanted = code == ':' ? optopt : code;
    const struct flag *flag = flags;
    while (flag->name && wanted != (is_long ? FIRST_FLAG + (int)(flag - flags) : flag->letter))
        flag++;
    /* kubectl takes no abbreviations, and one would break as soon as a flag is added. */
    if (!flag->name || (is_long && strcspn(*argument + 2, "=") != strlen(flag->name)))
        return refuse_flag(flags, *argument, error);

    bool apart = optarg && optarg == argument[1];
    if (code == ':' || (apart && after_prefix(optarg, "--")))
        return fail(error, "--%s needs a value", flag->name);
    const char *value = optarg ? optarg + (!is_long && !apart && *optarg == '=') : "true";
    const char *expected = assign(flag, value);
    return !expected || fail(error, "--%s is \"%.*s\", but must be %s", flag->name,
                             AT_MOST(80, value), expected);
}

/* Leaves only the operands in `arguments`. */
static bool read_arguments(const struct flag *flags, char **arguments, struct error *error)
{
    LIST(struct option) options = {0};
    AUTO(text)
    letters = text_of("-:"); /* operands come in order as the code 1, a missing value as ':' */
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool is_switch = flag->type == FLAG_SWITCH;
        *APPEND(options) =
            (struct option){flag->name, is_switch ? optional_argument : required_argument,
                            .val = FIRST_FLAG + (int)(flag - flags)};
        if (flag->letter)
            text_printf(&letters, "%c%s", flag->letter, is_switch ? "" : ":");
    }
    *APPEND(options) = (struct option){0};

    char **argv = arguments - 1; /* getopt_long() skips a first word */
    int argc = 1;
    while (argv[argc])
        argc++;
    bool good = true;
    for (int at = optind = 1, code = 0;
         good && (code = getopt_long(argc, argv, letters.data, options.items, NULL)) != -1;
         at = optind) {
        if (code == 1)
            *arguments++ = optarg;
        else
            good = take_flag(flags, code, &argv[at], error);
    }
    memmove(arguments, &argv[optind], (size_t)(argc + 1 - optind) * sizeof *argv); /* after "--" */
    free(options.items);
    return good;
}

static bool is_help(const char *word)
{
    return same(word, "--help") || same(word, "-h");
}

static void print_help(const struct command *command, const struct flag *flags)
{
    printf("%s.\n\nusage: raywarden %s%s%s%s\n\n", command->summary, command->name,
           flags->name ? " [FLAG...]" : "", command->operand ? " " : "",
           command->operand ? command->operand : "");
    for (const struct flag *flag = flags; flag->name; flag++) {
        char form[48];
        FORMAT(form, "%s--%s %s", flag->letter ? (char[]){'-', flag->letter, ',', ' ', '\0'} : "",
               flag->name, flag->value ?: "");
        printf("  %-24s  %s\n", form, flag->help);
    }
    if (flags->name)
        printf("\nEach flag is also read from RAYWARDEN_<FLAG>, in capitals and with _ for -.\n");
    printf("%s", command->details);
}

static void print_flags(const struct flag *flags)
{
    for (const struct flag *flag = flags; flag->name; flag++)
        printf("--%s\n", flag->name);
    puts("--help");
}

void command_parse(const struct command *command, char **arguments, const struct flag *flags,
                   const char **operand)
{
    for (char **cursor = arguments; *cursor; cursor++) {
        if (is_help(*cursor))
            print_help(command, flags);
        else if (same(*cursor, LIST_WORDS))
            print_flags(flags);
        else
            continue;
        exit(EXIT_SUCCESS);
    }

    struct error error = {0};
    bool good = read_environment(flags, &error) && read_arguments(flags, arguments, &error);
    if (good && operand && *arguments)
        *operand = *arguments++;
    if (good && *arguments && !command->many_operands)
        good = fail(&error, "unexpected argument \"%.*s\"; see --help", AT_MOST(80, *arguments));
    if (!good)
        exit(complain(EXIT_USAGE, "%s", error.message));
}

int count_files(char **arguments)
{
    int count = 0;
    for (; *arguments; arguments++)
        count += after_prefix(*arguments, "-f") || after_prefix(*arguments, "--filename");
    return count;
}

static const char *last_word(const char *name)
{
    return strrchr(name, ' ') ? strrchr(name, ' ') + 1 : name;
}

int command_dispatch(const struct command *command, char **arguments)
{
    const char *space = *command->name ? " " : "";
    /* As in kubectl, a flag here that has no value attached is taken to have the next word. */
    char **word = arguments;
    while (*word && **word == '-' && !is_help(*word) && !same(*word, LIST_WORDS))
        word += 1 + (word[1] && !strchr(*word, '=') && (strlen(*word) == 2 || (*word)[1] == '-'));

    if (*word && (is_help(*word) || same(*word, "help"))) {
        printf("%s.\n\nusage: raywarden %s%s%s\n\n", command->summary, command->name, space,
               command->operand);
        for (const struct command *const *each = command->subcommands; *each; each++)
            printf("  %-10s %s\n", last_word((*each)->name), (*each)->summary);
        printf("\n%s", command->details);
        return EXIT_SUCCESS;
    }
    if (*word && same(*word, LIST_WORDS)) {
        for (const struct command *const *each = command->subcommands; *each; each++)
            puts(last_word((*each)->name));
        return EXIT_SUCCESS;
    }
    AUTO(text) names = {0};
    for (const struct command *const *each = command->subcommands; *each; each++) {
        if (*word && same(*word, last_word((*each)->name))) {
            memmove(arguments + 1, arguments, (size_t)(word - arguments) * sizeof *word);
            return (*each)->run(*each, arguments + 1);
        }
        text_join(&names, ", ", "%s", last_word((*each)->name));
    }
    if (*word)
        return complain(EXIT_USAGE, "unknown command \"%.*s\"; raywarden%s%s has %s",
                        AT_MOST(80, *word), space, command->name, names.data);
    return complain(EXIT_USAGE, "a command is needed%s%.*s%s: %s", *arguments ? " besides \"" : "",
                    AT_MOST(80, *arguments ? *arguments : ""), *arguments ? "\"" : "", names.data);
}
