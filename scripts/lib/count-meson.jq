# Turns meson's testlog.json (read with --slurp) into "PASSED FAILED SKIPPED".
# Each TAP line is a case. A program counts as a case of its own when it prints
# none, or fails without blaming one, as in a crash or a leak.
def verdict: {OK: "passed", EXPECTEDFAIL: "passed", SKIP: "skipped"}[.result] // "failed";

def cases:
  [.stdout // "" | split("\n")[] | select(test("^(not )?ok\\b"))
    | if test("# SKIP"; "i") then "skipped" elif startswith("ok") then "passed" else "failed" end];

map(verdict as $verdict | cases
  | if . == [] or ($verdict == "failed" and all(. != "failed")) then .[], $verdict else .[] end)
| [("passed", "failed", "skipped") as $kind | map(select(. == $kind)) | length]
| @sh
