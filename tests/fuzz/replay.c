/* Stands in for libFuzzer: gives the target each file of a folder, and reports in TAP. */
#include <dirent.h>
#include <stdio.h>

#include "tests/fuzz/fuzz.h"

/* Pairs of hexadecimal digits, and comments from "#" to the end of the line. */
static void add_from_hex(struct text *bytes, const char *hex)
{
    while (*(hex += strspn(hex, " \n"))) {
        if (*hex == '#') {
            hex += strcspn(hex, "\n");
            continue;
        }
        HOLDS(strspn(hex, "0123456789abcdef") >= 2);
        text_printf(bytes, "%c", (int)strtol((char[]){hex[0], hex[1], '\0'}, NULL, 16));
        hex += 2;
    }
}

static void replay(const char *folder, const char *name)
{
    AUTO(text) path = {0};
    AUTO(text) content = {0};
    AUTO(text) decoded = {0};
    text_printf(&path, "%s/%s", folder, name);
    FILE *file = fopen(path.data, "rbe");
    HOLDS(file);
    for (char piece[4096]; !feof(file) && !ferror(file);)
        text_add_bytes(&content, piece, fread(piece, 1, sizeof piece, file));
    HOLDS(!ferror(file));
    fclose(file);

    bool hex = strstr(name, ".hex");
    add_from_hex(&decoded, hex ? text_string(&content) : "");
    const struct text *input = hex ? &decoded : &content;
    LLVMFuzzerTestOneInput((const uint8_t *)text_string(input), input->length);
}

static int is_visible(const struct dirent *entry)
{
    return *entry->d_name != '.';
}

int main(int argc, char **argv)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = argc == 2 ? scandir(argv[1], &entries, is_visible, alphasort) : 0;
    if (count <= 0) {
        fprintf(stderr, "usage: %s FOLDER_OF_INPUTS\n", argv[0]);
        return 2;
    }
    setlinebuf(stdout);
    printf("1..%d\n", count);
    for (int i = 0; i < count; i++) {
        AUTO_FREE struct dirent *entry = entries[i];
        printf("# %s\n", entry->d_name);
        replay(argv[1], entry->d_name);
        printf("ok %d - %s\n", i + 1, entry->d_name);
    }
    return 0;
}
