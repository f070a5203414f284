/* A report as tables for a terminal. */
#pragma once

#include "agent/base/json.h"

enum colour { PLAIN, RED = 31, GREEN = 32, YELLOW = 33 };

/* Adds `string`, made safe for a terminal. */
void text_add_coloured(struct text *text, enum colour colour, const char *string);

/* `report` is from report_make(). */
void text_add_report(struct text *text, const json_t *report, bool coloured);

/* `summaries` is an array of what summary_make() gives. */
void text_add_summaries(struct text *text, const json_t *summaries, bool coloured);

/* `forecasts` is an array of what forecast_make() gives. */
void text_add_forecasts(struct text *text, const json_t *forecasts, bool coloured);

/* Adds "[#####---------------] 1/4". */
void text_add_progress_bar(struct text *text, int reached, int size);
