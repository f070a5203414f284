#include "agent/view/render.h"

#define MAX_COLUMNS 9
#define CELL_LIMIT 1100

struct column {
    const char *title, *key;
    bool judged; /* its words are good or bad news */
};

void text_add_coloured(struct text *text, enum colour colour, const char *string)
{
    AUTO(text) sanitized = text_of("%s", string);
    text_sanitize(&sanitized, CELL_LIMIT);
    if (colour)
        text_printf(text, "\033[%dm%s\033[0m", (int)colour, sanitized.data);
    else
        text_add(text, sanitized.data);
}

static enum colour judge(const char *word)
{
    if (ANY_WORD(same, word, "ok", "Ready", "AllJoined", "UpToDate", "NoDrains"))
        return GREEN;
    if (ANY_WORD(same, word, "failed", "Unhealthy", "NodeEnding", "NotJoined"))
        return RED;
    return same(word, "absent") ? PLAIN : YELLOW;
}

static void add_list(struct text *text, const json_t *words)
{
    JSON_FOR_EACH (word, words) {
        text_add(text, word_index ? "," : "");
        text_add_coloured(text, PLAIN, json_text(word));
    }
}

/* With no row, it is the column's title. */
static void add_cell(struct text *text, const json_t *row, const struct column *column,
                     bool coloured)
{
    const json_t *value = json_object_get(row, column->key);
    const char *string = row ? json_text(value) : column->title;
    if (json_is_integer(value) || json_is_boolean(value))
        text_add_json(text, value);
    else if (json_is_array(value))
        add_list(text, value);
    else
        text_add_coloured(text, coloured && row && column->judged ? judge(string) : PLAIN, string);
}

static size_t cell_width(const json_t *row, const struct column *column)
{
    AUTO(text) cell = {0};
    add_cell(&cell, row, column, false);
    return display_width(text_string(&cell));
}

static void add_row(struct text *text, const json_t *row, const struct column *columns,
                    const size_t *widths, bool coloured)
{
    for (size_t i = 0; columns[i].key; i++) {
        add_cell(text, row, &columns[i], coloured);
        text_printf(text, "%*s", (int)(widths[i] - cell_width(row, &columns[i]) + 2), "");
    }
    while (text->data[text->length - 1] == ' ')
        text_truncate(text, text->length - 1);
    text_add(text, "\n");
}

static void add_table(struct text *text, const json_t *rows, const struct column *columns,
                      bool coloured)
{
    size_t widths[MAX_COLUMNS] = {0};
    if (!json_array_size(rows))
        return;
    for (size_t i = 0; columns[i].key; i++) {
        widths[i] = strlen(columns[i].title);
        JSON_FOR_EACH (row, rows)
            widths[i] = MAX(widths[i], cell_width(row, &columns[i]));
    }
    text_add(text, text->length ? "\n" : "");
    add_row(text, NULL, columns, widths, coloured);
    JSON_FOR_EACH (row, rows)
        add_row(text, row, columns, widths, coloured);
}

static void add_field(struct text *text, const char *label, enum colour colour, const char *value)
{
    if (!*value)
        return;
    text_printf(text, "%-12s", label);
    text_add_coloured(text, colour, value);
    text_add(text, "\n");
}

static void add_summary(struct text *text, const json_t *report, bool coloured)
{
    AUTO(text) endpoints = {0};
    JSON_FOR_EACH_MEMBER (name, port, json_at(report, "endpoints"))
        text_join(&endpoints, ", ", "%s %s", name, json_text(port));
    add_field(text, "Cluster:", PLAIN, json_text_at(report, "name"));
    add_field(text, "State:", PLAIN, json_text_at(report, "state"));
    add_field(text, "Head:", PLAIN, json_text_at(report, "head"));
    add_field(text, "Endpoints:", PLAIN, text_string(&endpoints));
    add_field(text, "Stale:", coloured ? RED : PLAIN, json_text_at(report, "stale"));
    JSON_FOR_EACH (warning, json_at(report, "warnings"))
        add_field(text, "Warning:", coloured ? YELLOW : PLAIN, json_text(warning));
}

void text_add_report(struct text *text, const json_t *report, bool coloured)
{
    bool stale = *json_text_at(report, "stale");
    const struct column conditions[] = {{stale ? "CONDITION (STALE)" : "CONDITION", "type"},
                                        {"STATUS", "status"},
                                        {"REASON", "reason", .judged = !stale},
                                        {"MESSAGE", "message"},
                                        {0}};
    static const struct column checks[] = {{"CHECK", "name"},
                                           {"STATE", "state", .judged = true},
                                           {"GATES", "gates"},
                                           {"CAUSE", "cause"},
                                           {0}};
    static const struct column groups[MAX_COLUMNS + 1] = {
        {"GROUP", "name"},          {"DESIRED", "desired"},   {"READY", "ready"},
        {"UP-TO-DATE", "upToDate"}, {"OLD-HOOK", "oldHook"},  {"TO-REPLACE", "toReplace"},
        {"PAUSED", "paused"},       {"REVISION", "revision"}, {"LEAVING", "leaving"}};
    static const struct column waiting[] = {{"POD", "pod"}, {"WAITS FOR", "waitsFor"}, {0}};
    static const struct column guarded[] = {{"GUARDED POD", "pod"},
                                            {"EVICTION IS REFUSED FOR", "for"},
                                            {"TO LET IT GO", "wayOut"},
                                            {0}};

    add_summary(text, report, coloured);
    add_table(text, json_at(report, "conditions"), conditions, coloured);
    add_table(text, json_at(report, "checks"), checks, coloured);
    add_table(text, json_at(report, "groups"), groups, coloured);
    add_table(text, json_at(report, "waiting"), waiting, coloured);
    add_table(text, json_at(report, "guarded"), guarded, coloured);
}

void text_add_summaries(struct text *text, const json_t *summaries, bool coloured)
{
    static const struct column columns[] = {{"NAMESPACE", "namespace"},
                                            {"NAME", "name"},
                                            {"HEAD", "head", .judged = true},
                                            {"WORKERS", "workers"},
                                            {"ROLLOUT", "rollout", .judged = true},
                                            {"MESSAGE", "message"},
                                            {0}};
    add_table(text, summaries, columns, coloured);
}

static void add_details(struct text *text, const json_t *group)
{
    static const struct column details[] = {{"  Because:", "causes"},
                                            {"  Changed:", "fields"},
                                            {"  Moves:", "moves"},
                                            {"  Waits:", "waits"}};
    AUTO(text) lines = {0};
    EACH (detail, details)
        JSON_FOR_EACH (words, json_at(group, detail->key))
            add_field(&lines, detail->title, PLAIN, json_text(words));
    if (!lines.length)
        return;
    text_add(text, "\n");
    text_add_coloured(text, PLAIN, json_text_at(group, "name"));
    text_printf(text, "\n%s", lines.data);
}

void text_add_forecasts(struct text *text, const json_t *forecasts, bool coloured)
{
    static const struct column columns[] = {
        {"GROUP", "name"}, {"REPLACE", "replace"}, {"CREATE", "create"}, {"REMOVE", "remove"}, {0}};
    JSON_FOR_EACH (forecast, forecasts) {
        AUTO(text) label = text_of("%s:", json_text_at(forecast, "kind"));
        AUTO(text)
        name = text_of("%s%s", json_text_at(forecast, "name"),
                       json_true_at(forecast, "new") ? ", which would be created" : "");
        text_add(text, text->length ? "\n" : "");
        add_field(text, label.data, PLAIN, name.data);
        JSON_FOR_EACH (warning, json_at(forecast, "warnings"))
            add_field(text, "Warning:", coloured ? YELLOW : PLAIN, json_text(warning));
        add_table(text, json_at(forecast, "groups"), columns, coloured);
        JSON_FOR_EACH (group, json_at(forecast, "groups"))
            add_details(text, group);
    }
}

void text_add_progress_bar(struct text *text, int reached, int size)
{
    enum { WIDTH = 20 };
    int64_t filled = size ? (int64_t)WIDTH * reached / size : WIDTH;
    text_add(text, "[");
    for (int i = 0; i < WIDTH; i++)
        text_add(text, i < filled ? "#" : "-");
    text_printf(text, "] %d/%d", reached, size);
}
