/* What `plan` says of an apply. */
#include "agent/view/fields.h"
#include "agent/view/forecast.h"
#include "tests/unit/scene.h"

#define GROUP(rest) "{'spec':{'workerGroupSpecs':[{'groupName':'g'," rest "}]}}"
#define IMAGE(tag) "'template':{'spec':{'containers':[{'name':'ray','image':'ray:" tag "'}]}}"
#define CHANGED GROUP("'replicas':2," IMAGE("2"))

static json_t *foresee(struct scene *s, const char *patch, const char *outlook_json)
{
    keep_books(s);
    AUTO_JSON json_t *applied = json_deep_copy(s->cluster);
    AUTO_JSON json_t *change = parse("%s", patch);
    AUTO_JSON json_t *outlook = parse("%s", outlook_json);
    json_merge_patch(applied, change);
    return forecast_make(&s->world, &(struct change){s->cluster, applied, s->cluster, outlook},
                         s->now);
}

static const json_t *row_of(const json_t *forecast)
{
    return json_find(json_at(forecast, "groups"), "name", "g");
}

static const char *last_warning(const json_t *forecast)
{
    const json_t *warnings = json_at(forecast, "warnings");
    return json_text(json_array_get(warnings, json_array_size(warnings) - 1));
}

TEST(it_names_the_pods_the_fields_and_what_would_move_or_wait)
{
    SCENE(s, 2);
    AUTO_JSON json_t *forecast = foresee(s, CHANGED, "{'g':['serve','training','tasks']}");
    assert_true(forecast_differs(forecast));
    assert_json(
        row_of(forecast),
        "{'name':'g','replace':2,'create':0,'remove':0,'pods':['w0','w1'],"
        "'fields':['template.spec.containers[ray].image'],'causes':['its template changed'],"
        "'moves':['Serve replicas'],'waits':['running tasks','training runs']}");
}

TEST(another_spelling_changes_nothing)
{
    SCENE(s, 2);
    AUTO_JSON json_t *forecast = foresee(s, GROUP("'replicas':2,'numOfHosts':1," IMAGE("1")), "{}");
    assert_false(forecast_differs(forecast));
}

TEST(it_warns_where_someone_else_would_delete_pods)
{
    static const struct {
        const char *cluster, *patch, *says;
        int replace, remove;
    } rows[] = {
        {"{}", GROUP("'replicas':1," IMAGE("1")), "raywarden scale g --replicas 1", 0, 1},
        {"{'spec':{'upgradeStrategy':{'type':'Recreate'}}}", CHANGED, "Recreate", 2, 0},
        {"{'spec':{'managedBy':'kueue.x-k8s.io/x'}}", CHANGED, "Kueue suspends", 2, 0},
        {"{}", "{'spec':{'suspend':true}}", "is suspended", 2, 0},
    };
    EACH (row, rows) {
        SCENE(s, 2);
        edit_cluster(s, "%s", row->cluster);
        AUTO_JSON json_t *forecast = foresee(s, row->patch, "{}");
        assert_contains(last_warning(forecast), row->says);
        assert_int_equal(json_int_at(row_of(forecast), "replace", -1), row->replace);
        assert_int_equal(json_int_at(row_of(forecast), "remove", -1), row->remove);
    }
}

TEST(a_list_is_followed_by_its_names_and_is_named_whole_where_it_has_none)
{
    AUTO_JSON json_t *before = parse("{'template':{'spec':{'containers':[{'name':'ray',"
                                     "'args':['a'],'env':[{'name':'A'},{'name':'B'}]}]}}}");
    AUTO_JSON json_t *after = parse("{'template':{'spec':{'containers':[{'name':'ray',"
                                    "'args':['b'],'env':[{'name':'A'},{'name':'C'}]}]}}}");
    AUTO_JSON json_t *fields = fields_that_differ(before, after);
    assert_json(fields, "['template.spec.containers[ray].args',"
                        "'template.spec.containers[ray].env[C]',"
                        "'template.spec.containers[ray].env[B]']");
}

int test_forecast(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_names_the_pods_the_fields_and_what_would_move_or_wait),
        cmocka_unit_test(another_spelling_changes_nothing),
        cmocka_unit_test(it_warns_where_someone_else_would_delete_pods),
        cmocka_unit_test(a_list_is_followed_by_its_names_and_is_named_whole_where_it_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
