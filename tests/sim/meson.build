simulator = static_library(
  'simulator', wire[1],
  files('api.c', 'autoscaler.c', 'ending.c', 'events.c', 'kubelet.c', 'main.c', 'operator.c',
        'promises.c', 'ray.c', 'requests.c', 'settings.c', 'sidecar.c', 'users.c', 'view.c'),
  dependencies: core)
sim = executable('sim', link_whole: simulator, dependencies: core)
test('simulated histories break no promise', sim, args: ['--count', '8000'], timeout: 300)

# Each bug goes into a copy of one file, which the linker then takes instead of the core's.
# [name, the promise that it breaks, file, right, wrong]
planted_bugs = [
  ['listing before release', 'P1', 'rollout/finish.c',
   'else if (!replica->draining && !replica->starting)', 'else if (!replica->starting)'],
  ['a budget off by one', 'P3', 'rollout/budget.c', 'remaining > floor', 'remaining >= floor'],
  ['forgetting a stamp', 'P2', 'rollout/planner.c',
   '(age == AGE_CURRENT && !recorded)', '(age == AGE_CURRENT || !recorded)'],
  ['picking a pod of another group', 'P4', 'rollout/roster.c',
   'if (worker->group == group && !slice.count++)',
   'if ((worker->group == group || slice.count) && !slice.count++)'],
  ['a write with no precondition', 'P7', 'rollout/steps.c',
   'add_operation(patch, "replace", json_string(cluster->version), "/metadata/resourceVersion");',
   ''],
]
plant = find_program('plant')
foreach bug : planted_bugs
  name = bug[0].underscorify()
  copy = custom_target(input: '../../agent' / bug[2], output: name + '.c',
                       command: [plant, '@INPUT@', '@OUTPUT@', bug[3], bug[4]])
  test('the simulator catches ' + bug[0],
       executable(name, copy, wire[1], link_whole: simulator, dependencies: core,
                  build_by_default: false),
       args: ['--expect', bug[1], '--count', '20000'], suite: 'planted', timeout: 300)
endforeach
