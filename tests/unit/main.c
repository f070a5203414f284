#include <signal.h>
#include <stdio.h>

#include "tests/unit/support.h"

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        int (*run)(void);
    } suites[] = {
        {"base", test_base},         {"model", test_model},       {"revision", test_revision},
        {"settings", test_settings}, {"planner", test_planner},   {"move", test_move},
        {"notices", test_notices},   {"canary", test_canary},     {"heal", test_heal},
        {"probes", test_probes},     {"status", test_status},     {"wire", test_wire},
        {"loop", test_loop},         {"commands", test_commands}, {"properties", test_properties},
        {"lease", test_lease},       {"unicode", test_unicode},   {"guard", test_guard},
        {"hook", test_hook},         {"room", test_room},         {"upgrade", test_upgrade},
        {"training", test_training}, {"head", test_head},         {"retiring", test_retiring},
        {"forecast", test_forecast},
    };
    signal(SIGPIPE, SIG_IGN);
    EACH (suite, suites)
        if (argc == 2 && same(argv[1], suite->name))
            return suite->run() ? EXIT_FAILURE : EXIT_SUCCESS;
    fprintf(stderr, "usage: unit SUITE\n");
    return 2;
}
