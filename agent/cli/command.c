#include "agent/cli/command.h"

#include <ctype.h>
#include <stdio.h>

#include "agent/base/memory.h"
#include "agent/io/server.h"
#include "agent/io/system.h"

#define LOWER_CASE_AND_DIGITS "abcdefghijklmnopqrstuvwxyz0123456789"

int complain(int exit_code, const char *format, ...)
{
    AUTO(text) line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&line, format, arguments);
    va_end(arguments);
    text_sanitize(&line, 600);
    fprintf(stderr, "raywarden: %s\n", text_string(&line));
    return exit_code;
}

static bool consists_of(const char *value, const char *characters)
{
    return *value && strlen(value) <= 253 && !value[strspn(value, characters)];
}

static bool is_host(const char *value)
{
    struct in6_addr address;
    char bare[64];
    bool bracketed = *value == '[' && value[strlen(value) - 1] == ']';
    FORMAT(bare, "%.*s", (int)strlen(value) - 2 * bracketed, value + bracketed);
    return inet_pton(AF_INET6, bare, &address) == 1 ||
           consists_of(value, LOWER_CASE_AND_DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ.-_");
}

static bool is_url(const char *value)
{
    const char *rest = after_prefix(value, "https://");
    rest = rest ? rest : after_prefix(value, "http://");
    return rest && *rest && !strchr("/:", *rest) && !strpbrk(rest, " \t\n?#@");
}

static bool is_choice(const char *value, const char *choices)
{
    for (const char *word = choices; word; word = strchr(word, '|')) {
        word += *word == '|';
        if (strlen(value) == strcspn(word, "|") && after_prefix(word, value))
            return true;
    }
    return false;
}

/* Returns what the value should have been, or NULL. */
static const char *assign(const struct flag *flag, const char *value)
{
    struct sockaddr_storage address;
    if (flag->type == FLAG_SWITCH)
        return parse_boolean(value, flag->result) ? NULL : "true or false";
    if (flag->type == FLAG_PORT)
        return parse_integer(value, 0, UINT16_MAX, flag->result) ? NULL : "a port up to 65535";
    if (flag->type == FLAG_DURATION)
        return parse_duration(value, flag->result) ? NULL : "a duration such as 90s or 1h30m";

    if (flag->type == FLAG_NAME &&
        (!consists_of(value, LOWER_CASE_AND_DIGITS ".-") || !isalnum((unsigned char)*value)))
        return "a Kubernetes name: lower-case letters, digits, '-' and '.'";
    if (flag->type == FLAG_HOST && !is_host(value))
        return "a host name or an IP address, without a port";
    if (flag->type == FLAG_URL && !is_url(value))
        return "a URL such as https://HOST:6443";
    if (flag->type == FLAG_LISTEN && !parse_listen_address(value, &address))
        return "an address such as :9265, 127.0.0.1:9265 or [::1]:9265";
    if (flag->type == FLAG_CHOICE && !is_choice(value, flag->value))
        return flag->value;
    *(const char **)flag->result = value;
    return *value ? NULL : "given a value";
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
            return fail(error, "%s is \"%.80s\", but must be %s", variable, value, expected);
    }
    return true;
}

static const struct flag *find_flag(const struct flag *flags, const char *word, struct error *error)
{
    const struct flag *nearest = NULL;
    size_t least = 4;
    for (const struct flag *flag = flags; flag->name; flag++) {
        bool is_letter = flag->letter && word[1] == flag->letter && !word[2];
        if (is_letter || (word[1] == '-' && same(word + 2, flag->name)))
            return flag;
        size_t distance = edit_distance(word + strspn(word, "-"), flag->name);
        nearest = distance < least ? flag : nearest;
        least = MIN(least, distance);
    }
    fail(error, "unknown flag %s; %s%s", word, nearest ? "the nearest is --" : "see --help",
         nearest ? nearest->name : "");
    return NULL;
}

static bool read_flag(const struct flag *flags, char ***cursor, struct error *error)
{
    const char *argument = **cursor;
    const char *equals = strchr(argument, '=');
    char word[64];
    FORMAT(word, "%.*s", (int)strcspn(argument, "="), argument);
    const struct flag *flag = find_flag(flags, word, error);
    if (!flag)
        return false;

    const char *value = equals ? equals + 1 : "true";
    if (!equals && flag->type != FLAG_SWITCH) {
        value = *++*cursor;
        if (!value || after_prefix(value, "--"))
            return fail(error, "--%s needs a value", flag->name);
    }
    const char *expected = assign(flag, value);
    return !expected ||
           fail(error, "--%s is \"%.80s\", but must be %s", flag->name, value, expected);
}

static void print_help(const struct command *command, const struct flag *flags)
{
    printf("%s.\n\nusage: raywarden %s%s%s%s\n\n", command->summary, command->name,
           flags->name ? " [FLAG...]" : "", command->operand ? " " : "",
           command->operand ? command->operand : "");
    for (const struct flag *flag = flags; flag->name; flag++) {
        char form[48];
        FORMAT(form, "%s--%s %s", flag->letter ? (char[]){'-', flag->letter, ',', ' ', '\0'} : "",
               flag->name, flag->value ? flag->value : "");
        printf("  %-25s %s\n", form, flag->help);
    }
    if (flags->name)
        printf("\nEach flag is also read from RAYWARDEN_<FLAG>, in capitals and with _ for -.\n");
    printf("%s", command->details);
}

bool command_parse(const struct command *command, char **arguments, const struct flag *flags,
                   const char **operand, int *exit_code)
{
    for (char **cursor = arguments; *cursor; cursor++) {
        if (same(*cursor, "--help") || same(*cursor, "-h")) {
            print_help(command, flags);
            *exit_code = EXIT_SUCCESS;
            return false;
        }
    }

    struct error error = {0};
    bool good = read_environment(flags, &error);
    char **many = command->operand && strstr(command->operand, "...") ? arguments : NULL;
    for (char **cursor = arguments; good && *cursor; cursor++) {
        if (**cursor == '-' && (*cursor)[1])
            good = read_flag(flags, &cursor, &error);
        else if (many)
            *many++ = *cursor;
        else if (operand && !*operand)
            *operand = *cursor;
        else
            good = fail(&error, "unexpected argument \"%.80s\"; see --help", *cursor);
    }
    if (many)
        *many = NULL;
    if (!good)
        *exit_code = complain(EXIT_USAGE, "%s", error.message);
    return good;
}
